"""`view`: the window and its loop."""

import time
from pathlib import Path
from typing import Any

import pygame

from envs.markov.chain import MarkovChain
from envs.markov.limits import check_count
from envs.render.picture import checked_size
from envs.render.window import open_window
from ozgym.drawing import name_of
from ozgym.viewer.controls import Controls
from ozgym.viewer.offscreen import export_session
from ozgym.viewer.screen import SIZE, SIZE_WITHOUT_CONTROLS, SMALLEST_SIZE
from ozgym.viewer.session import Session

FRAMES_A_SECOND = 60


def view(
    problem: Any,
    agent: Any = None,
    *,
    mode: str | None = None,
    algorithm: str | None = None,
    show: str = "values",
    state: Any = None,
    discount: float | None = None,
    seed: int = 0,
    title: str | None = None,
    size: tuple[int, int] | None = None,
    export: str | Path | None = None,
    steps: int | None = None,
    frames: int = 40,
    controls: bool = False,
) -> None:
    """Open the viewer on an environment, a model or a chain, until it is closed.

    Args:
        agent: any policy that `evaluate` takes, to be shown in the mode "agent".
        mode: "plan", "learn", "play", "flow" or "agent".
        algorithm: "value-iteration", "policy-iteration", or a learner such as "sarsa". It implies its mode.
        show: "values", "q", "policy" or "visits".
        state: the label of a state whose equation is shown from the start.
        export: write this picture or GIF instead, which needs no display. It goes as far as ``steps``,
            in up to ``frames`` frames, and shows the ``controls`` if asked to.
    """
    if isinstance(problem, MarkovChain) and (agent is not None or discount is not None):
        raise ValueError("a chain has no actions, so it takes neither an agent nor a discount")
    if mode == "agent" and agent is None:
        raise ValueError("the mode 'agent' needs one to show: give --agent FILE (in Python, agent=)")
    if steps is not None:
        check_count(steps, "steps", least=0)
    session = Session(problem, agent, title or name_of(problem) or "problem", seed, discount)
    session.open_in(mode, algorithm)
    session.set_view(show)
    session.pinned = None if state is None else session.mdp.state_index(state)
    size = checked_size(size or (SIZE_WITHOUT_CONTROLS if export and not controls else SIZE), SMALLEST_SIZE)
    if export is not None:
        export_session(session, Path(export), size, steps, frames, controls)
        return

    advice = "write a picture or an animation instead, with --export out.png or out.gif (in Python, export=)"
    window = open_window(f"ozgym: {session.name}", size, advice)
    window.minimum_size = SMALLEST_SIZE
    if steps:
        session.step(steps)
    run(window, Controls(session))


def run(window: pygame.Window, controls: Controls) -> None:
    """However the loop ends, by Ctrl-C or by a fault too, edits that were not discarded are saved."""
    session, clock = controls.session, pygame.Clock()
    pygame.key.set_repeat(350, 60)
    changed = True
    try:
        while not session.closed:
            started = time.perf_counter()
            if changed:
                controls.paint_window(window.get_surface())
                window.flip()
            # Quick work shows in the very frame that asked for it, if drawing leaves time to wait for it.
            patience = max(0.0, 1 / FRAMES_A_SECOND - (time.perf_counter() - started)) / 2
            seconds = clock.tick(FRAMES_A_SECOND) / 1000
            events = pygame.event.get()
            for event in events:
                controls.handle(event)
            news = session.tick(seconds, patience), controls.exporter.tick()
            changed = bool(events) or any(news) or session.mode_name == "flow"
    finally:
        pygame.key.set_repeat()
        window.destroy()
        if session.unsaved:
            session.save()
        if session.unsaved:
            print(session.notice, session.draft.text(), sep="\n")
        controls.exporter.finish()
        for path in filter(None, [session.map_path, *controls.exporter.written]):
            print(f"saved {path}")
