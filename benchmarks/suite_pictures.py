"""Drawing: an `rgb_array` frame beside Gymnasium's own, and a frame of the viewer beside 1/30 s.

Both sides render FrozenLake at 512 x 512 pixels through `gym.make`, after each step of one random walk.
A viewer frame is the whole window at 1280 x 800 (two panels, the chart, a state's equation and the
controls), drawn in memory while the view is dragged, so that no frame is like the last.
"""

from collections.abc import Iterator

import gymnasium as gym
import numpy as np

import ozgym
from benchmarks.harness import Row, best_time
from envs.render.canvas import Canvas
from envs.render.painter import Camera
from ozgym.viewer.controls import Controls
from ozgym.viewer.screen import SIZE
from ozgym.viewer.session import Session

FRAME_BUDGET = 1 / 30


def per_render(env: gym.Env) -> float:
    actions = np.random.default_rng(0).integers(4, size=100).tolist()

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
            assert np.shape(env.render()) == (512, 512, 3)  # type: ignore[arg-type]

    return best_time(play) / len(actions)


def per_viewer_frame(session: Session, zoom: float) -> float:
    controls, canvas, places = Controls(session), Canvas.blank(SIZE), np.linspace(0.3, 0.7, 10).tolist()

    def drag() -> None:
        for place in places:
            session.camera = Camera(zoom, (place, place))
            controls.paint(Canvas(canvas.surface))

    return best_time(drag) / len(places)


def run() -> Iterator[Row]:
    lake = "FrozenLake8x8-v1"
    model = ozgym.MDP.from_env(gym.make(lake), discount=0.99)
    gym.register("DrawnLake-v0", lambda **options: ozgym.MDPEnv(model, **options), max_episode_steps=200)
    ours = per_render(gym.make("DrawnLake-v0", render_mode="rgb_array"))
    theirs = per_render(gym.make(lake, render_mode="rgb_array"))
    yield Row("`rgb_array` frame, 512 x 512", ours, "Gymnasium's FrozenLake", theirs, 2)

    session = Session(gym.make("ozgym/GridWorld-v0", size=500, discount=0.95))
    session.set_mode("learn")
    session.step(200_000)
    session.settle()
    session.pinned = 0
    for view, zoom, seen in [
        ("values", 1, "whole"),
        ("values", 16, "zoomed to arrows"),
        ("values", 52, "zoomed to numbers"),
        ("q", 30, "zoomed to Q wedges"),
    ]:
        session.set_view(view)
        frame = per_viewer_frame(session, zoom)
        yield Row(f"viewer frame, 500 x 500 grid, {seen}", frame, "1/30 s", FRAME_BUDGET, 1)
