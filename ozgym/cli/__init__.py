"""The ``ozgym`` command. A command imports what it needs when it runs, so that ``--help`` is quick."""

import sys
import warnings

import typer

from ozgym.cli import chains, comparing, fitting, planning, training

app = typer.Typer(
    help="Solve, learn, score and draw finite decision problems.",
    add_completion=False,
    context_settings={"max_content_width": 120, "help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(training.demo)
app.command("list")(planning.list_problems)
app.command()(planning.solve)
app.command()(training.train)
app.command()(training.evaluate)
app.command()(comparing.compare)
app.command()(chains.chain)
app.command()(chains.pagerank)
app.command()(chains.babble)
app.command()(fitting.fit)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A fault in the user's input ends in one line, without a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, prog_name="ozgym")
        except (ValueError, OSError, ImportError, MemoryError) as error:
            sys.exit("error: " + " ".join(str(error).split()))
