"""A grid as a heat map with values and arrows, or with a wedge for each Q-value."""

import itertools
import math

import numpy as np
from pygame import Rect

from envs.markov.layout import CLIFF, DOWN, EXIT, FLOOR, GOAL, HOLE, LEFT, RIGHT, START, UP, WALL, GridLayout
from envs.markov.mdp import MDP
from envs.render.canvas import SMALLEST_TEXT, Canvas, text_width
from envs.render.lattice import COLOURS, Lattice, View, code_of
from envs.render.painter import RARELY, Camera, Key, Scene
from envs.render.palette import (
    ACCENT,
    GOLD,
    INK,
    MUTED,
    PAPER,
    PLAIN,
    RULE,
    RUST,
    SHADES,
    STONE,
    Heat,
    ink_on,
    number,
)

TILE_COLOURS = {WALL: STONE, GOAL: GOLD, HOLE: INK, CLIFF: RUST}
TILE_NAMES = {WALL: "wall", GOAL: "goal", HOLE: "hole", CLIFF: "cliff", EXIT: "exit"}
SMALLEST_NUMBERED_CELL = 40
SMALLEST_NUMBERED_WEDGES = 66

# Shapes that point right, in cells, about the middle of one.
POINTER = np.array([[0.455, 0], [0.31, 0.1], [0.345, 0], [0.31, -0.1]])
ARROW = np.array(
    [[-0.27, 0.04], [0.08, 0.04], [0.08, 0.16], [0.31, 0], [0.08, -0.16], [0.08, -0.04], [-0.27, -0.04]]
)
SPOKE = np.array(
    [[-0.03, 0.03], [0.2, 0.03], [0.2, 0.12], [0.38, 0], [0.2, -0.12], [0.2, -0.03], [-0.03, -0.03]]
)
WEDGE = np.array([[0.012, 0], [0.5, 0.488], [0.5, -0.488]])
DOT = np.array([[0.07, 0], [0, 0.07], [-0.07, 0], [0, -0.07]])


def _turned(shape: np.ndarray, move: tuple[int, int]) -> np.ndarray:
    """``shape`` pointing along ``move``; a dot if that goes nowhere."""
    down, right = move
    if not (length := math.hypot(down, right)):
        return DOT + ((0.36, -0.36) if shape is POINTER else 0)
    return shape @ np.array([[right, down], [-down, right]]) / length


class GridPainter(Lattice):
    def __init__(self, mdp: MDP, layout: GridLayout) -> None:
        super().__init__(mdp, np.asarray(layout.cells), layout.tiles.shape)
        self.layout, self._wedged = layout, False
        self.payoffs = np.full(layout.tiles.shape, np.nan) if layout.payoffs is None else layout.payoffs
        self.tiles_used = []
        for tile, colour in TILE_COLOURS.items():
            if (found := layout.tiles == tile).any():
                self.fixed[found] = code_of(colour)
                self.tiles_used.append(tile)
        named = (self.fixed > 0) | (layout.tiles == EXIT)
        self.resting = mdp.terminal | named[self.cells[:, 0], self.cells[:, 1]]
        self.compass = sorted(layout.moves) == sorted([UP, RIGHT, DOWN, LEFT])
        side = min(170, 1300 / self.n_columns, 900 / self.n_rows)
        side = side if side < 8 else int(side)
        self.size = int(side * self.n_columns), int(side * self.n_rows) + (34 if layout.wind else 0)

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        footer = min(34, area.height // 8) if self.layout.wind else 0
        super().paint_states(canvas, Rect(area.topleft, (area.width, area.height - footer)), scene, camera)
        with canvas.clipped(self.area):
            self._paint_fences(canvas)
        if footer and self.width >= 20:
            top = min(self.frame.bottom, self.area.bottom)
            for column, strength in enumerate(self.layout.wind):
                if strength:
                    text = f"{'↑' if strength > 0 else '↓'}{abs(strength)}"
                    box = self.cell(0, column).left, top, self.width, footer
                    canvas.text(f"wind {text}" if self.width > 76 else text, box, 16, MUTED)

    def codes(self, scene: Scene, states: np.ndarray) -> np.ndarray | int:
        """Without values, arrows tell the policy if they can be seen, and rewards tint their cells."""
        if scene.values is not None or self._policy_by_colour(scene):
            return super().codes(scene, states)
        payoffs = self.payoffs[self.cells[states, 0], self.cells[states, 1]]
        return np.select([payoffs > 0, payoffs < 0], [len(SHADES) * 3 // 4, len(SHADES) // 4], code_of(PLAIN))

    def _policy_by_colour(self, scene: Scene) -> bool:
        return scene.chosen is not None and self.width < 13

    def key(self, scene: Scene) -> Key:
        actions = super().key(scene) if self._policy_by_colour(scene) else []
        unnamed = self.tiles_used if self.width < SMALLEST_NUMBERED_CELL else []
        return [*actions, *((TILE_NAMES[tile], TILE_COLOURS[tile]) for tile in unnamed)]

    def paint_cells(self, canvas: Canvas, view: View, scene: Scene) -> None:
        moving = (view.states >= 0) & ~self.resting[view.states]
        wedges = self._wedged = scene.wedges and self.width >= 24
        if wedges:
            self._paint_q_values(canvas, view.states[moving], view.corners[moving], scene)
        self.separate(canvas, view)
        if not wedges:
            numbered = self._paint_values(canvas, view, moving, scene)
            if scene.chosen is not None:
                self._paint_arrows(canvas, view, moving, scene.chosen, numbered)
        elif self.compass and self.width < SMALLEST_NUMBERED_WEDGES and scene.chosen is not None:
            self._paint_arrows(canvas, view, moving, scene.chosen, numbered=True)
        self._paint_tiles(canvas, view, scene)

    def _paint_values(self, canvas: Canvas, view: View, moving: np.ndarray, scene: Scene) -> bool:
        """Write every value in one size, or none if they would not all fit. Return whether they do."""
        if scene.values is None or self.width < SMALLEST_NUMBERED_CELL:
            return False
        heat, values = self._heat(scene), scene.values[view.states[moving]].tolist()
        texts = [heat.label(value) if value or scene.flow is None else "" for value in values]
        widest = max([*texts, heat.label(heat.low), heat.label(heat.high)], key=len)
        size = min(self._type_size, self.width * 0.54 * 40 / text_width(widest, 40))
        if text_width(widest, max(size, SMALLEST_TEXT)) > int(self.width * 0.66):
            return False
        for box, text in zip(self.boxes(view.corners[moving]), texts, strict=True):
            canvas.text(text, box.scale_by(0.66, 0.36), size)
        return True

    def _heat(self, scene: Scene) -> Heat:
        return scene.heat if self.width >= 140 else scene.heat.brief

    @property
    def _type_size(self) -> float:
        return min(self.width * 0.25, 6 + self.width * 0.15)

    def _paint_arrows(
        self, canvas: Canvas, view: View, moving: np.ndarray, chosen: np.ndarray, numbered: bool
    ) -> None:
        """Every chosen action gets an arrow, smaller the less often it is taken."""
        chances = chosen[view.states[moving]].astype(float)
        shares = chances / np.maximum(chances.max(axis=1, keepdims=True), 1e-300)
        sizes = np.where(shares > RARELY, np.ceil(np.sqrt(shares) * 4) / 4, 0.0)
        several = np.count_nonzero(sizes, axis=1) > 1
        corners = view.corners[moving]
        # Arrows that look alike are stamped together.
        for action, move in enumerate(self.layout.moves[: chances.shape[1]]):
            for size, tied in itertools.product((0.25, 0.5, 0.75, 1.0), (False, True)):
                if (alike := (sizes[:, action] == size) & (several == tied)).any():
                    outline = _turned(POINTER if numbered else SPOKE if tied else ARROW, move)
                    anchor = outline.mean(axis=0) if numbered else 0
                    outline = (anchor + (outline - anchor) * size + 0.5) * self.width
                    canvas.polygon(outline, INK, corners[alike].tolist())

    def _paint_q_values(self, canvas: Canvas, states: np.ndarray, corners: np.ndarray, scene: Scene) -> None:
        assert scene.q_values is not None
        boxes, side = self.boxes(corners), self.width
        if not self.compass:
            for box, state in zip(boxes, states.tolist(), strict=True):
                self.paint_strips(canvas, box, scene, state)
            return
        for box in boxes:
            canvas.fill(box, RULE)
        for action, (down, right) in enumerate(self.layout.moves):
            q_values = scene.q_values[states, action]
            shades = scene.heat.shades(q_values) // 4 * 4  # fewer shades, fewer sprites
            wedge = (_turned(WEDGE, (down, right)) + 0.5) * side
            for shade in np.unique(shades).tolist():
                canvas.polygon(wedge, SHADES[shade], corners[shades == shade].tolist())
            if side >= SMALLEST_NUMBERED_WEDGES:
                for box, state, value in zip(boxes, states, q_values, strict=True):
                    place = box.scale_by(0.38, 0.2).move(right * side * 0.265, down * side * 0.35)
                    best = action in self.chosen_in(scene, state)
                    canvas.text(scene.heat.brief.label(value), place, side * 0.125, bold=best)

    def _paint_tiles(self, canvas: Canvas, view: View, scene: Scene) -> None:
        """Name the special cells and say what they pay."""
        tiles, payoffs = self.layout.tiles[view.rows, view.columns], self.payoffs[view.rows, view.columns]
        special = (tiles != WALL) & ((tiles != FLOOR) | ~np.isnan(payoffs))
        side, roomy = self.width, self.width >= SMALLEST_NUMBERED_CELL
        for place in map(tuple, np.argwhere(special)):
            tile, payoff, state = tiles[place], payoffs[place], view.states[place]
            box, ink = Rect(view.corners[place].tolist(), (side, side)), ink_on(COLOURS[view.codes[place]])
            pay = "" if math.isnan(payoff) else number(payoff, "+.3g")
            if tile == EXIT:
                canvas.box(box.scale_by(0.86), ink, side / 20, max(1, side // 70))
            if tile in TILE_NAMES and roomy:
                name, main = TILE_NAMES[tile], pay
                if scene.values is not None and state >= 0 and (tile == EXIT or scene.flow is not None):
                    name, main = f"{name} {pay}".strip(), self._heat(scene).label(scene.values[state])
                if main:
                    canvas.text(name, box.scale_by(0.8, 0.22).move(0, -side * 0.29), side * 0.125, ink)
                canvas.text(main or name, box.scale_by(0.74, 0.34), self._type_size, ink, bold=True)
            elif tile == EXIT:
                canvas.text(pay, box.scale_by(0.8), side * 0.4, ink)
            elif tile == START and (not roomy or scene.wedges):
                canvas.box(box.inflate(-2, -2), ACCENT, side / 14, 2)
            elif roomy and not scene.wedges:
                corner = Rect(box.left + side * 0.07, box.top + side * 0.03, side * 0.31, max(13, side * 0.2))
                if tile == START:
                    canvas.text(
                        "start" if side > 80 else "S",
                        corner,
                        max(11, side * 0.115),
                        ink,
                        "midleft",
                        bold=True,
                    )
                canvas.text(pay, corner.move(side * 0.54, 0), side * 0.125, ink, "midright", bold=True)

    def _paint_fences(self, canvas: Canvas) -> None:
        thickness = max(min(3, self.width // 3), self.width // 14, 1)
        for one, other in self.layout.fences:
            edge = self.cell(*max(one, other))
            edge.size = (0, edge.height) if one[0] == other[0] else (edge.width, 0)
            if fence := edge.inflate(thickness, thickness).clip(self.frame):
                canvas.box(fence, INK, thickness / 2)

    def paint_agent(self, canvas: Canvas, state: int, action: int | None, alone: bool) -> None:
        box, side = self.cell(*self.cells[state].tolist()), self.width
        if alone or side < SMALLEST_NUMBERED_CELL:
            radius, centre = max(5.0, side * 0.3), box.center
        else:
            self.outline(canvas, state, ACCENT)
            corner = box.move(-side * 0.29, side * 0.29).center
            radius, centre = (side * 0.09, box.center) if self._wedged else (side * 0.115, corner)
        canvas.disc(centre, radius + max(1.5, side / 50), PAPER)
        canvas.disc(centre, radius, ACCENT)
        if action is not None and action < len(self.layout.moves) and radius >= 8:
            canvas.polygon(_turned(ARROW, self.layout.moves[action]) * radius * 2.1, PAPER, [centre])
