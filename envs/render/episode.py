"""An environment's render modes: the problem, with the agent where it is now."""

import numpy as np
import pygame
from pygame import Rect

from envs.markov.layout import BoardLayout, GridLayout
from envs.markov.mdp import MDP
from envs.render.canvas import Canvas
from envs.render.painter import Scene, name_state
from envs.render.painters import painter_for
from envs.render.window import open_window, present

CAPTION = 32
MOST_LISTED_STATES = 12


class EpisodeRenderer:
    """Draws the problem once; a frame is a copy of that with the agent added."""

    def __init__(self, mdp: MDP, mode: str, fps: float) -> None:
        self.mdp, self.mode, self.fps = mdp, mode, fps
        self._window: pygame.Window | None = None
        if mode == "ansi":
            return
        self._clock = pygame.Clock()
        self._painter = painter_for(mdp)
        self._captioned = not isinstance(mdp.layout, GridLayout | BoardLayout)
        width, height = self._size()
        canvas = Canvas.blank((width, height + CAPTION * self._captioned))
        self._painter.paint(canvas, Rect(0, 0, width, height), Scene())
        self._background = canvas.array()

    def _size(self) -> tuple[int, int]:
        """Multiples of 16, which video encoders want."""
        size = np.array(self._painter.size, dtype=float)
        match self.mdp.layout:
            case GridLayout(tiles):
                size *= min(max(512, 64 * max(tiles.shape)), 896) / size.max()
            case BoardLayout():
                size[:] = 384
            case _:
                size *= min(1, 1024 / size.max())
        width, height = (np.ceil(size.round() / 16).clip(1) * 16).astype(int).tolist()
        return width, height

    def render(self, state: int | None, last_action: int | None) -> np.ndarray | str | None:
        if self.mode == "ansi":
            return as_text(self.mdp, state, last_action)
        frame = self._background.copy()
        height, width, _ = frame.shape
        canvas = Canvas(pygame.image.frombuffer(frame.data, (width, height), "RGB"))
        if state is not None:
            self._painter.paint_agent(canvas, state, last_action, alone=True)
            if self._captioned:
                canvas.text(
                    _caption(self.mdp, state, last_action),
                    (0, height - CAPTION, width, CAPTION),
                    16,
                    cut=True,
                )
        if self.mode == "rgb_array":
            return frame
        if self._window is None or not pygame.display.get_init():
            self._window = open_window(
                "ozgym", (width, height), "use render_mode='rgb_array' or 'ansi' instead"
            )
        pygame.event.pump()
        present(self._window, canvas.surface)
        self._clock.tick(self.fps)
        return None

    def close(self) -> None:
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window = None


def as_text(mdp: MDP, state: int | None, last_action: int | None) -> str:
    """The map with @ for the agent, the board, or the states with one in brackets; then a caption."""
    rows: list[list[str]] = []
    match mdp.layout:
        case GridLayout(tiles, cells):
            rows = tiles.tolist()
            if state is not None:
                rows[cells[state][0]][cells[state][1]] = "@"
        case BoardLayout(shape) if state is not None:
            rows = np.reshape(list(mdp.states[state]), shape).tolist()
        case _ if mdp.n_states <= MOST_LISTED_STATES:
            rows = [
                [("[{}]" if s == state else " {} ").format(name_state(mdp, s)) for s in range(mdp.n_states)]
            ]
    caption = "not started" if state is None else _caption(mdp, state, last_action)
    return "\n".join([*map(" ".join, rows), caption, ""])


def _caption(mdp: MDP, state: int, last_action: int | None) -> str:
    after = "" if last_action is None else f", after action {mdp.actions[last_action]}"
    return f"state {name_state(mdp, state)}{after}"
