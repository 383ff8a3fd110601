"""The ``ozgym`` command. A command imports what it needs when it runs, so that ``--help`` is quick."""

import sys
import warnings
from collections.abc import Callable

import typer

from ozgym.cli import chains, comparing, fitting, planning, training, viewing
from ozgym.cli.guards import keeping_files, repeat_lost_interrupt

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": training.demo,
    "list": planning.list_problems,
    "solve": planning.solve,
    "train": training.train,
    "evaluate": training.evaluate,
    "view": viewing.view,
    "compare": comparing.compare,
    "chain": chains.chain,
    "pagerank": chains.pagerank,
    "babble": chains.babble,
    "fit": fitting.fit,
}

app = typer.Typer(
    help="Solve, learn, score and draw finite decision problems.",
    add_completion=False,
    context_settings={"max_content_width": 120, "help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in COMMANDS.items():
    # A summary that is given is wrapped; one left to typer would be cut short.
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(keeping_files(command))


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A fault in the user's input ends in one line, without a traceback."""
    sys.unraisablehook = repeat_lost_interrupt
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, prog_name="ozgym")
        except (ValueError, OSError, ImportError, MemoryError) as error:
            sys.exit("error: " + " ".join(str(error).split()))
