"""``ozgym compare``."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from ozgym.cli.options import Discount, Horizon, Json, Settings, parse_settings, parse_value
from ozgym.cli.output import print_json, print_table, progress, remark

OUTPUT = Path("ozgym-output")
IMAGE = OUTPUT / "compare.png"


def compare(
    problems: Annotated[
        list[str], typer.Argument(metavar="PROBLEM...", help="Ids from `ozgym list`, or files.")
    ],
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="NAME",
            help="q-learning, sarsa, expected-sarsa, double-q or dyna-q (default: these five); ppo, a2c, dqn "
            "or maskable-ppo; or file.py:Class. May repeat, or list several with commas.",
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="Values to try for a setting of the agents, such as step_size=0.1,0.5. May repeat.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each agent on each problem.")] = 10,
    steps: Annotated[int, typer.Option(min=1, help="The length of each run.")] = 100_000,
    points: Annotated[int, typer.Option(min=1, help="How many times each run is scored.")] = 20,
    discount: Discount = None,
    horizon: Horizon = None,
    settings: Settings = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Runs at once. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster that has this scheduler.")
    ] = None,
    keep: Annotated[
        Path, typer.Option(help="The folder of finished runs, which are not done again.")
    ] = OUTPUT / "runs",
    fresh: Annotated[bool, typer.Option("--fresh", help="Neither reuse nor keep any run.")] = False,
    image: Annotated[Path, typer.Option(help="Where the plot goes: PNG, SVG or PDF.")] = IMAGE,
    csv: Annotated[Path, typer.Option(help="Where every score of every run goes.")] = OUTPUT / "compare.csv",
    json: Json = False,
) -> None:
    """Compare agents by their exact regret as they learn, over many seeds."""
    from agents.learning.rules import LEARNERS
    from ozgym.comparison.compare import compare as run_all
    from ozgym.comparison.plot import format_of
    from ozgym.sources import open_env, title_of

    format_of(image)  # a slip here should not wait for the runs
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")  # its lament after Ctrl-C
    options = {"discount": discount} | parse_settings(settings)
    opened = {title_of(problem): open_env(problem, **options) for problem in problems}
    varied: dict[str, list[Any]] = {}
    for name, values in map(_alternatives, vary or ()):
        varied.setdefault(name, []).extend(values)
    shown = 0

    def show(done: int, total: int) -> None:
        nonlocal shown
        advance(done / total - shown / total, f"{done:,} of {total:,} runs")
        shown = done

    try:
        with progress("Comparing", 1) as advance:
            result = run_all(
                opened,
                [name.strip() for listed in agents or LEARNERS for name in listed.split(",")],
                varied,
                seeds=seeds,
                steps=steps,
                points=points,
                horizon=parse_value(horizon),
                workers=workers,
                scheduler=scheduler,
                keep=None if fresh else keep,
                progress=show,
            )
    except KeyboardInterrupt:
        if not fresh:
            remark(f"Stopped. Finished runs are kept in {keep}; the same command goes on from there.")
        raise

    if json:
        entries = [vars(entry) | {"mean": entry.mean, "margin": entry.margin} for entry in result.entries]
        failures = [failure._asdict() for failure in result.failures]
        print_json(vars(result) | {"entries": entries, "failures": failures})
    elif result.entries:
        print_table(*result.table(), title=result.title)
    if result.n_reused:
        remark(f"Reused {result.n_reused:,} finished runs from {keep}")
    if result.entries:
        result.to_csv(csv)
        result.plot(image)
        remark(f"Saved {image} and {csv}")
    if result.failures:
        raise typer.Exit(1)


def _alternatives(text: str) -> tuple[str, list[Any]]:
    """``step_size=0.1,Decay(0.6, scale=10)`` as a name and its values."""
    import ast

    from agents.learning.schedules import Decay

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Call(func=ast.Name(id="Decay"), args=args, keywords=keywords):
                return Decay(
                    *map(value_of, args), **{str(word.arg): value_of(word.value) for word in keywords}
                )
            case ast.Name(id=word):
                return parse_value(word)
        return ast.literal_eval(node)

    name, _, values = text.partition("=")
    try:
        listed: Any = ast.parse(f"[{values}]", mode="eval").body
        return name.strip().replace("-", "_"), [value_of(node) for node in listed.elts]
    except (SyntaxError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"cannot read --vary {text}; write it like step_size=0.1,0.5 or 'step_size=Decay(0.6)' ({error})"
        ) from None
