"""What every painter is given and can do: a scene, a camera, and the way from a pixel back to a state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pygame import Rect
from pygame.typing import Point

from envs.markov.mdp import MDP
from envs.render.canvas import SMALLEST_TEXT, Canvas, text_width
from envs.render.names import ShortNames, initials_of, written
from envs.render.palette import Colour, Heat

RARELY = 0.05

# Words for the legend, each with the colour that it explains, if any.
Key = Sequence[tuple[str, Colour | None]]


@dataclass(frozen=True, eq=False)
class Scene:
    """What to show on a model. Whatever is None is left out.

    Attributes:
        values: (S,), shown as numbers and in the colours of ``heat``.
        chosen: (S, A), bool or chances: the policy.
        q_values: (S, A). With ``wedges`` they take the place of the values.
        mistakes: bool (S,), states to mark.
        agent, action: where the agent is, and what it did last.
        focus: the state that a board shows when there is no agent.
        move: a square that was just marked on that board, and awaits its reply.
        flow: from 0 to 1, how far the probability in ``values`` has moved along a graph's edges.
    """

    values: np.ndarray | None = None
    chosen: np.ndarray | None = None
    heat: Heat = field(default_factory=Heat)
    q_values: np.ndarray | None = None
    wedges: bool = False
    mistakes: np.ndarray | None = None
    agent: int | None = None
    action: int | None = None
    focus: int | None = None
    move: int | None = None
    flow: float | None = None


@dataclass(frozen=True)
class Camera:
    """How much the picture is enlarged, and the point of it, from (0, 0) to (1, 1), that is in the middle."""

    zoom: float = 1.0
    centre: tuple[float, float] = (0.5, 0.5)

    def frame(self, area: Rect, size: Point) -> Rect:
        """Where a picture of ``size`` lies: centred if it fits in ``area``, else covering it."""
        frame = Rect((0, 0), size)
        frame.topleft = (
            round(area.centerx - self.centre[0] * frame.width),
            round(area.centery - self.centre[1] * frame.height),
        )
        if frame.width <= area.width:
            frame.centerx = area.centerx
        else:
            frame.left = min(area.left, max(frame.left, area.right - frame.width))
        if frame.height <= area.height:
            frame.centery = area.centery
        else:
            frame.top = min(area.top, max(frame.top, area.bottom - frame.height))
        return frame


class Painter(ABC):
    """Draws scenes of one model, and remembers where it drew the last.

    Attributes:
        size: the pixels in which everything is comfortable to read, as far as a screen allows.
        rigid: whether the picture keeps that shape in any area.
        area, frame: the window on the picture, and the whole picture behind it.
        zoom, max_zoom: how far in that was, and the closest that is of any use.
    """

    size: tuple[int, int]
    rigid = True

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.state_names, self.action_names = ShortNames(mdp.states), ShortNames(mdp.actions)
        self.initials = initials_of(mdp.actions)
        self.area = self.frame = Rect(0, 0, 1, 1)
        self.zoom = self.max_zoom = 1.0

    def paint(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera | None = None) -> None:
        with canvas.clipped(area):
            self.paint_states(canvas, area, scene, camera or Camera())
        if scene.agent is not None:
            with canvas.clipped(self.area):
                self.paint_agent(
                    canvas, scene.agent, scene.action, alone=scene.values is scene.chosen is None
                )

    @abstractmethod
    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        """Draw all but the agent, and set ``area`` and ``frame``."""

    @abstractmethod
    def paint_agent(self, canvas: Canvas, state: int, action: int | None, alone: bool) -> None:
        """Add the agent to the last picture, which shows numbers or a policy unless it is ``alone``."""

    @abstractmethod
    def state_at(self, point: Point) -> int | None:
        """The state under a pixel of the last picture."""

    @abstractmethod
    def outline(self, canvas: Canvas, state: int, colour: Colour) -> None:
        """Ring a state of the last picture."""

    def key(self, scene: Scene) -> Key:
        """The colours that need explaining, besides the heat."""
        return []

    def zoomed(self, camera: Camera, factor: float, point: Point) -> Camera:
        """``camera`` moved in by ``factor``, with what lies under ``point`` kept there."""
        zoom = min(max(camera.zoom * factor, 1.0), self.max_zoom)
        shift = (np.array(point) - self.area.center) * (camera.zoom / zoom - 1)
        return Camera(zoom, self._shifted(camera, zoom, shift.tolist()))

    def panned(self, camera: Camera, shift: Point) -> Camera:
        """``camera`` with the picture dragged by ``shift`` pixels."""
        return Camera(camera.zoom, self._shifted(camera, camera.zoom, shift))

    def _shifted(self, camera: Camera, zoom: float, shift: Point) -> tuple[float, float]:
        """The centre after a ``shift``, kept where the picture still fills the view at ``zoom``."""
        whole = np.maximum(self.frame.size, 1) / self.zoom
        margin = np.minimum(np.array(self.area.size) / 2 / (whole * zoom), 0.5)
        x, y = np.clip(camera.centre - np.array(shift) / (whole * camera.zoom), margin, 1 - margin).tolist()
        return x, y

    def chosen_in(self, scene: Scene, state: int) -> list[int]:
        """The actions that the policy takes in ``state``, bar rare ones; none where the episode is over."""
        if scene.chosen is None or self.mdp.terminal[state]:
            return []
        chances = scene.chosen[state]
        return np.flatnonzero(chances > RARELY * chances.max()).tolist()

    def name_actions(self, actions: list[int], width: float, size: float) -> str:
        """The names, if they fit in ``width`` at about ``size``; else their initials, or the first few."""

        def fits(text: str) -> bool:
            return text_width(text, size * 0.65, bold=True) <= width

        if not actions:
            return ""
        names = [self.action_names[action] for action in actions[:6]]
        if self.initials and (self.by_initials(width) or not fits(", ".join(names))):
            letters = "".join(self.initials[action] for action in actions)
            return next(filter(fits, [", ".join(letters), letters]), letters[0])
        pointer = "▸ " if names[0][:1] in "-.0123456789" else ""  # or a number would pass for a value
        texts = [
            pointer + ", ".join(names[:count]) + "…" * (count < len(actions))
            for count in range(len(names), 0, -1)
        ]
        return next(filter(fits, texts), texts[-1])

    def by_initials(self, width: float) -> bool:
        """Whether some action's name is too long for ``width``, so that all go by their initials."""
        return bool(self.initials) and self._widest_action > width

    @cached_property
    def _widest_action(self) -> int:
        return max(text_width(self.action_names[i], SMALLEST_TEXT, True) for i in range(self.mdp.n_actions))


def name_state(mdp: MDP, state: int) -> str:
    return written(mdp.states[state])
