"""The command that opens the viewer, or exports from it."""

import re
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ozgym.cli.options import Discount, Seed, Settings, parse_settings, parse_value
from ozgym.cli.output import remark


def view(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM",
            help="An id from `ozgym list`, a ready-made chain, or a file that holds a problem or a chain.",
        ),
    ],
    mode: Annotated[str | None, typer.Option(help="plan, learn, play, flow or agent.")] = None,
    algorithm: Annotated[
        str | None, typer.Option(help="value-iteration, policy-iteration, or a learner such as sarsa.")
    ] = None,
    show: Annotated[str, typer.Option(help="values, q, policy or visits.")] = "values",
    state: Annotated[str | None, typer.Option(help="Show the equation of this state, such as 1,2.")] = None,
    agent: Annotated[
        Path | None, typer.Option(help="A saved agent, solution or stable-baselines3 model to show.")
    ] = None,
    chain: Annotated[
        bool, typer.Option("--chain", help="Take the chain of that name, where a problem has it too.")
    ] = False,
    export: Annotated[
        Path | None, typer.Option(help="Write this PNG or GIF file instead. It needs no display.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="How many sweeps or steps to run first.")] = None,
    frames: Annotated[int, typer.Option(help="The most frames in a GIF.")] = 40,
    controls: Annotated[bool, typer.Option("--controls", help="Show the controls in an export.")] = False,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels, such as 1920x1080.")] = None,
    discount: Discount = None,
    settings: Settings = None,
    seed: Seed = 0,
) -> None:
    """Watch planners and learners beside the exact optimum; play, and change the problem."""
    from envs.inspection import model_of
    from envs.markov.chain import MarkovChain
    from ozgym.sources import open_agent, open_chain, open_problem, title_of
    from ozgym.viewer import app

    given = parse_settings(settings)
    problem = open_chain(source, **given) if chain else open_problem(source, **given)
    labels = (problem if isinstance(problem, MarkovChain) else model_of(problem)).states
    if export is None and sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        # Closing the terminal then ends the viewer as Ctrl-C does, with any edits saved.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    app.view(
        problem,
        agent if agent is None or isinstance(problem, MarkovChain) else open_agent(agent, problem),
        mode=mode,
        algorithm=algorithm,
        show=show,
        state=state if state in labels else parse_value(state),
        discount=discount,
        seed=seed,
        title=re.sub(r"-v\d+$", "", Path(title_of(source)).stem),
        size=_parse_size(size),
        export=export,
        steps=steps,
        frames=frames,
        controls=controls,
    )
    if export is not None:
        remark(f"Saved {export}")


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d{1,6})[x×](\d{1,6})", text.lower())):
        raise ValueError(f"a size is written like 1920x1080, not {text!r}")
    return int(sides[1]), int(sides[2])
