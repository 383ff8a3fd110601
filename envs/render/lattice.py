"""States as rectangular cells, at any size: the part that grids and tables share.

The colours are one small image, scaled up, and only the cells in view get more than that. So the time
that a frame takes follows the window, not the model.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import pygame
from pygame import Rect
from pygame.typing import Point

from envs.markov.mdp import MDP
from envs.render import palette
from envs.render.canvas import Canvas
from envs.render.painter import Camera, Key, Painter, Scene
from envs.render.palette import ACTION_COLOURS, INK, MISTAKE, PAPER, PLAIN, SHADES, Colour, mix

ACTION_TINTS = [mix(colour, PAPER, 0.55) for colour in ACTION_COLOURS]
RAMP_TINTS = [mix(PAPER, palette.ACCENT, 0.1 + 0.04 * step) for step in range(16)]
COLOURS = [
    *SHADES,
    PAPER,
    PLAIN,
    INK,
    palette.STONE,
    palette.GOLD,
    palette.RUST,
    MISTAKE,
    *ACTION_TINTS,
    *RAMP_TINTS,
]
LARGEST_CELL = 220
SMALLEST_DRAWN_CELL = 13
SMALLEST_STRIP = 13


def code_of(colour: Colour) -> int:
    return COLOURS.index(colour)


class View(NamedTuple):
    """The cells in view: their state (-1 for none), their place in `COLOURS`, and their top left pixel."""

    rows: slice
    columns: slice
    states: np.ndarray
    codes: np.ndarray
    corners: np.ndarray


class Lattice(Painter):
    """State ``s`` lies in row and column ``cells[s]``, or nowhere if that is negative.

    Attributes:
        fixed: for each cell, the code of a colour that no scene changes, or 0.
        stretch: the least and the greatest ratio of a cell's width to its height.
        labelled: whether each cell names its state.
    """

    stretch = 1.0, 1.0
    labelled = False

    def __init__(self, mdp: MDP, cells: np.ndarray, shape: tuple[int, ...]) -> None:
        super().__init__(mdp)
        self.cells = cells
        self.n_rows, self.n_columns = shape
        shown = np.flatnonzero(cells[:, 0] >= 0)
        self.states = np.full(shape, -1, dtype=np.int32)
        self.states[cells[shown, 0], cells[shown, 1]] = shown
        self.fixed = np.where(self.states < 0, code_of(PAPER), 0).astype(np.uint8)
        self.width = self.height = 1.0

    @abstractmethod
    def paint_cells(self, canvas: Canvas, view: View, scene: Scene) -> None:
        """Draw on cells that are large enough for more than a colour."""

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        self.place(area, camera)
        with canvas.clipped(area):
            view = self._paint_colours(canvas, scene)
            if view is not None:
                self.paint_cells(canvas, view, scene)
                if scene.mistakes is not None:
                    self._paint_mistakes(
                        canvas, view.corners[scene.mistakes[view.states] & (view.states >= 0)]
                    )

    def place(self, area: Rect, camera: Camera) -> None:
        width, height = max(area.width, 1) / self.n_columns, max(area.height, 1) / self.n_rows
        width, height = min(width, height * self.stretch[1]), min(height, width / self.stretch[0])
        self.max_zoom = max(1.0, LARGEST_CELL / max(width, height))
        zoom = self.zoom = min(camera.zoom, self.max_zoom)
        # Whole pixels keep the cells equal, where that can be seen.
        self.width, self.height = (side if side < 8 else int(side) for side in (width * zoom, height * zoom))
        self.area = area
        self.frame = camera.frame(area, (self.width * self.n_columns, self.height * self.n_rows))

    def _paint_colours(self, canvas: Canvas, scene: Scene) -> View | None:
        seen = self.area.clip(self.frame).move(-self.frame.left, -self.frame.top)
        rows = _span(seen.top, seen.bottom, self.height, self.n_rows)
        columns = _span(seen.left, seen.right, self.width, self.n_columns)
        states, fixed = self.states[rows, columns], self.fixed[rows, columns]
        if not states.size:
            return None
        codes = np.where(fixed, fixed, self.codes(scene, states)).astype(np.uint8)
        small = min(self.width, self.height) < SMALLEST_DRAWN_CELL
        if small and scene.mistakes is not None:
            codes[scene.mistakes[states] & (states >= 0)] = code_of(MISTAKE)

        image = pygame.image.frombuffer(codes.tobytes(), codes.shape[::-1], "P")
        image.set_palette(COLOURS)
        first = self.cell(rows.start, columns.start)
        size = (columns.stop - columns.start) * self.width, (rows.stop - rows.start) * self.height
        canvas.surface.blit(pygame.transform.scale(image, size), first)
        if small:
            return None
        down, across = np.indices(states.shape)
        corners = np.stack([first.left + across * first.width, first.top + down * first.height], axis=-1)
        return View(rows, columns, states, codes, corners)

    def codes(self, scene: Scene, states: np.ndarray) -> np.ndarray | int:
        """The colours of ``states``: by value if there are values, else by action."""
        if scene.values is not None:
            return scene.heat.shades(scene.values[states])
        if scene.chosen is None:
            return code_of(PLAIN)
        chosen = scene.chosen[states]
        actions, n_actions = chosen.argmax(axis=-1), self.mdp.n_actions
        if n_actions <= len(ACTION_TINTS):
            codes = code_of(ACTION_TINTS[0]) + actions
        else:
            codes = code_of(RAMP_TINTS[0]) + actions * (len(RAMP_TINTS) - 1) // (n_actions - 1)
        return np.where(self.mdp.terminal[states] | ~chosen.any(axis=-1), code_of(PLAIN), codes)

    def key(self, scene: Scene) -> Key:
        if scene.values is not None or scene.chosen is None or self.mdp.n_actions > len(ACTION_TINTS):
            return []
        return list(zip(map(str, self.mdp.actions), ACTION_TINTS, strict=False))

    def separate(self, canvas: Canvas, view: View) -> None:
        """Part the cells with lines of paper, and round the large ones."""
        side = min(self.width, self.height)
        if side >= 30:
            canvas.round_off(self.boxes(view.corners), side / 14, 2 if side < 90 else 4)
            return
        seen = self.area.clip(self.frame)
        for left in view.corners[0, 1:, 0].tolist():
            canvas.fill((left, seen.top, 1, seen.height), PAPER)
        for top in view.corners[1:, 0, 1].tolist():
            canvas.fill((seen.left, top, seen.width, 1), PAPER)

    def paint_strips(self, canvas: Canvas, box: Rect, scene: Scene, state: int) -> None:
        """A state's Q-values: a strip for each legal action, or for as many of the best as can be read."""
        assert scene.q_values is not None
        actions = np.flatnonzero(self.mdp.legal[state])
        if (room := (box.height - 6) // SMALLEST_STRIP) >= 2:
            actions = np.sort(actions[np.argsort(-scene.q_values[state, actions], kind="stable")[:room]])
        q_values, chosen = scene.q_values[state, actions], self.chosen_in(scene, state)
        tops = np.linspace(box.top + 3, box.bottom - 3, actions.size + 1).astype(int).tolist()
        for i, (action, colour) in enumerate(
            zip(actions.tolist(), scene.heat.colours(q_values), strict=True)
        ):
            strip = Rect(box.left, tops[i], box.width, tops[i + 1] - tops[i])
            canvas.fill(strip, colour)
            text, size = scene.heat.brief.label(q_values[i]), min(box.width / 4, 18)
            if box.width >= 64:
                size = min(box.width / 7, 18)
                text = f"{self.name_actions([action], box.width * 0.4, size).removeprefix('▸ ')}:  {text}"
            canvas.text(text, strip.inflate(-4, 0), size, bold=action in chosen)

    def _paint_mistakes(self, canvas: Canvas, corners: np.ndarray) -> None:
        side = min(self.width, self.height)
        for box in self.boxes(corners):
            canvas.box(box.inflate(-2, -2), MISTAKE, side / 14, min(max(2, side // 18), 4))
        flag = np.array([[0.97, 1.0], [1.0, 0.97], [1.0, 0.74], [0.74, 1.0]]) * side + (
            self.width - side,
            self.height - side,
        )
        canvas.polygon(flag - 2, MISTAKE, corners.tolist())

    def paint_agent(self, canvas: Canvas, state: int, action: int | None, alone: bool) -> None:
        row, column = self.cells[state].tolist()
        if row >= 0:
            box = self.cell(row, column)
            box.inflate_ip(max(6, 14 - box.width), max(6, 14 - box.height))
            canvas.box(box.inflate(4, 4), PAPER, 8, 3)
            canvas.box(box, palette.ACCENT, 6, 0 if alone and not self.labelled else 4)

    def outline(self, canvas: Canvas, state: int, colour: Colour = INK) -> None:
        row, column = self.cells[state].tolist()
        if row >= 0:
            box = self.cell(row, column)
            box.inflate_ip(max(0, 12 - box.width), max(0, 12 - box.height))
            side = min(box.size)
            canvas.box(box, colour, side / 11, min(max(2, side // 14), 5))

    def cell(self, row: int, column: int) -> Rect:
        left, top = self.frame.left + column * self.width, self.frame.top + row * self.height
        return Rect(left, top, self.width, self.height)

    def boxes(self, corners: np.ndarray) -> list[Rect]:
        return [Rect(corner, (self.width, self.height)) for corner in corners.reshape(-1, 2).tolist()]

    def cell_at(self, point: Point) -> tuple[int, int] | None:
        if not self.area.clip(self.frame).collidepoint(point):
            return None
        row, column = (point[1] - self.frame.top) / self.height, (point[0] - self.frame.left) / self.width
        return min(int(row), self.n_rows - 1), min(int(column), self.n_columns - 1)

    def state_at(self, point: Point) -> int | None:
        cell = self.cell_at(point)
        return None if cell is None or self.states[cell] < 0 else int(self.states[cell])


def _span(first_pixel: int, end_pixel: int, side: float, count: int) -> slice:
    """The rows or columns between two pixels, but no more than one for each pixel."""
    return slice(int(first_pixel / side), min(count, int(np.ceil(end_pixel / side))), max(1, int(1 / side)))
