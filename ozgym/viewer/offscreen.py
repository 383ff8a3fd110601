"""Run a session without a window, into a picture or an animation."""

from pathlib import Path

import numpy as np

from envs.markov.limits import check_count
from envs.render.canvas import Canvas
from envs.render.picture import Picture
from ozgym.viewer.controls import Controls
from ozgym.viewer.film import MOST_FRAMES, Film
from ozgym.viewer.session import Session

# A planner stops sooner, once it has converged.
DEFAULT_STEPS = {"plan": 100_000, "learn": 100_000, "flow": 8, "agent": 30}
FRAME_SECONDS = {"plan": 0.35, "learn": 0.15, "flow": 0.1, "agent": 0.35}


def export_session(
    session: Session, path: Path, size: tuple[int, int], steps: int | None, frames: int, with_controls: bool
) -> None:
    """A GIF shows the way to ``steps``; any other format shows the end."""
    mode, controls = session.mode_name, Controls(session)
    if mode not in DEFAULT_STEPS:
        raise ValueError(
            f"the mode {mode!r} needs a player, so it can only be recorded in the window, with G"
        )
    steps = DEFAULT_STEPS[mode] if steps is None else steps
    if check_count(frames, "frames", least=2) > MOST_FRAMES:
        raise ValueError(f"a GIF has at most {MOST_FRAMES} frames, not {frames:,}")

    def frame_at(count: int) -> Canvas:
        session.step(count - session.answer.steps)
        session.settle()
        if session.answer.trouble:
            raise ValueError(session.answer.trouble)
        canvas = Canvas.blank(size)
        (controls.paint if with_controls else controls.screen.paint)(canvas)
        return canvas

    if path.suffix.lower() != ".gif":
        Picture.format_of(path)  # a wrong name should not wait for the work
        Picture(frame_at(steps).array()).save(path)
        return
    if mode == "plan":  # a first run tells how many sweeps there are to spread the frames over
        frame_at(steps)
        steps = session.answer.steps
        session.restart()
        session.settle()
    film = Film(size)
    for count in _schedule(mode, steps, frames):
        film.add(frame_at(count), FRAME_SECONDS[mode])
        session.clock += FRAME_SECONDS[mode]
    film.save(path)


def _schedule(mode: str, steps: int, frames: int) -> list[int]:
    """The step that each frame shows. Planners and learners change fastest at first, so they start slowly."""
    if mode in ("plan", "learn") and steps >= frames:
        return [
            0,
            *np.maximum(np.geomspace(1, steps, frames - 1).round(), np.arange(1, frames))
            .astype(int)
            .tolist()[:-1],
            steps,
        ]
    count = frames if mode == "flow" else min(frames, steps + 1)
    return np.linspace(0, steps, count).round().astype(int).tolist()
