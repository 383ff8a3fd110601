"""States as the cells of tables with headings; and as labelled cards, for a model without a layout."""

import math

import numpy as np
from pygame import Rect

from envs.markov.layout import TableLayout
from envs.markov.mdp import MDP
from envs.render.canvas import Canvas, text_width
from envs.render.lattice import SMALLEST_DRAWN_CELL, Lattice, View
from envs.render.painter import Camera, Key, Scene
from envs.render.palette import INK, MUTED, STONE, Heat, mix


class Cards(Lattice):
    """Cells that hold words: a state's value and its chosen actions, as far as they fit."""

    stretch = 0.8, 2.2
    rigid = False

    def paint_cells(self, canvas: Canvas, view: View, scene: Scene) -> None:
        used = view.states >= 0
        cells = list(zip(self.boxes(view.corners[used]), view.states[used].tolist(), strict=True))
        if scene.wedges:
            for box, state in cells:
                if not self.mdp.terminal[state]:
                    self.paint_strips(canvas, box, scene, state)
        self.separate(canvas, view)
        heat = self._fitting(scene.heat)
        for box, state in cells:
            if not scene.wedges or self.mdp.terminal[state]:
                self._write(canvas, box, scene, state, heat)

    def key(self, scene: Scene) -> Key:
        """Narrow cells give an action by its initial."""
        colours = super().key(scene)
        narrow = self.width >= SMALLEST_DRAWN_CELL and self.by_initials(self._room)
        if colours or scene.chosen is None or scene.wedges or not narrow or self.mdp.n_actions == 1:
            return colours
        return [
            (f"{letter} {self.action_names[action]}", None) for action, letter in enumerate(self.initials)
        ]

    @property
    def _room(self) -> int:
        """The width that a cell has for text."""
        return int(self.width) - 2 - int(self.width) // 14 * 2

    def _fitting(self, heat: Heat) -> Heat | None:
        """The scale, with fewer decimals if need be; None if its numbers cannot fit."""
        for option in heat, heat.brief:
            if all(text_width(option.label(end), 10) <= self._room for end in (heat.low, heat.high)):
                return option
        return None

    def _write(self, canvas: Canvas, box: Rect, scene: Scene, state: int, heat: Heat | None) -> None:
        inside = box.inflate(self._room - box.width, -2)
        # Where only some of the three lines fit, the action goes before the value, and that before the label.
        wanted = [
            scene.chosen is not None and self.mdp.n_actions > 1,
            scene.values is not None and heat is not None,
            self.labelled and box.width >= 22,
        ]
        n_lines = max(1, min(sum(wanted), inside.height // 12))
        acts, worth, named = (want and sum(wanted[:rank]) < n_lines for rank, want in enumerate(wanted))
        size = min(max(box.width / 4.6, 0 if worth or named else 12), inside.height / (1.4 * n_lines), 22)
        line = Rect(inside.left, 0, inside.width, min(inside.height, max(12, int(size * 1.3))))
        line.top = box.centery - line.height * n_lines // 2
        if named:
            canvas.text(self.state_names[state], line, size * 0.9, mix(INK, STONE, 0.5), cut=True)
            line.top += line.height
        if worth and heat and scene.values is not None:
            canvas.text(heat.label(scene.values[state]), line, size)
            line.top += line.height
        if acts:
            names = self.name_actions(self.chosen_in(scene, state), line.width, size * 0.9)
            canvas.text(names, line, size * 0.9, bold=True, cut=True)


class CardPainter(Cards):
    """Any model: its states in reading order, each under its label."""

    labelled = True

    def __init__(self, mdp: MDP) -> None:
        n_columns = math.ceil(math.sqrt(mdp.n_states * 1.1))
        n_columns = math.ceil(n_columns / 5) * 5 if n_columns > 5 else n_columns
        cells = np.column_stack(np.divmod(np.arange(mdp.n_states), n_columns))
        super().__init__(mdp, cells, (int(cells[-1, 0]) + 1, n_columns))
        self.size = min(1500, 110 * self.n_columns), min(940, 76 * self.n_rows)

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        """Where the cards are too small for their labels, a margin names the first state of a row."""
        self.place(area, camera)
        if self.height >= 38 and self.width >= 22:
            super().paint_states(canvas, area, scene, camera)
            return
        margin = min(area.width // 5, text_width(self.state_names[self.states[-1, 0]], 12) + 16)
        super().paint_states(
            canvas, Rect(area.left + margin, area.top, area.width - margin, area.height), scene, camera
        )
        left = max(self.frame.left, self.area.left) - margin
        for row in _headed(self.n_rows, self.height, 22):
            box = left, self.cell(row, 0).centery - 8 + (8 if self.height < 16 else 0), margin - 6, 16
            canvas.text(self.state_names[self.states[row, 0]], box, 12, MUTED, "midright", cut=True)


class TablePainter(Cards):
    """The panels of a `TableLayout` side by side, an empty column apart."""

    def __init__(self, mdp: MDP, layout: TableLayout) -> None:
        self.layout = layout
        self.pitch = len(layout.columns) + 1
        panels, rows, columns = np.asarray(layout.cells).T
        shape = len(layout.rows), self.pitch * len(layout.panels) - 1
        super().__init__(mdp, np.column_stack([rows, panels * self.pitch + columns]), shape)
        width, height = (
            min(1400, 100 * self.n_columns),
            min(860, (64 if self.n_columns < 14 else 50) * self.n_rows),
        )
        left, top = self._margins(15)
        self.size = width + left, height + top

    def _margins(self, size: int) -> tuple[int, int]:
        layout, line = self.layout, int(size * 1.6)
        words = [*layout.rows[:: max(1, self.n_rows // 50)], layout.rows[-1], *layout.row_title.split()]
        left = min(max(text_width(word, size) for word in words), size * 10) + size
        above = 1 + bool(layout.column_title) + any(layout.panels)
        return left, line * max(above, min(len(layout.row_title.split()), 2))

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        size = int(min(max(min(area.width / 55, area.height / 12), 10), 15))
        left, top = self._margins(size)
        body = Rect(area.left + left, area.top + top, max(1, area.width - left), max(1, area.height - top))
        super().paint_states(canvas, body, scene, camera)
        self._paint_headings(canvas, size, left, top)

    def _paint_headings(self, canvas: Canvas, size: int, left: int, top: int) -> None:
        """Headings stay at the edge of the view, however the table is moved."""
        layout, seen, line = self.layout, self.area.clip(self.frame), int(size * 1.6)
        with canvas.clipped(Rect(seen.left - left, seen.top, left, seen.height)):
            for row in _headed(self.n_rows, self.height, size * 1.25):
                box = seen.left - left, self.cell(row, 0).centery - line // 2, left - size // 2, line
                canvas.text(layout.rows[row], box, size, INK, "midright", cut=True)
        words = layout.row_title.split()
        for above, text in enumerate(
            reversed([" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])]), 1
        ):
            box = seen.left - left, seen.top - above * line, left - size // 2, line
            canvas.text(text, box, size, MUTED, "midright", cut=True)

        widest = min(max(text_width(text, size) for text in layout.columns[-50:]) + 6, size * 4)
        with canvas.clipped(Rect(seen.left, seen.top - top, seen.width, top)):
            for panel, name in enumerate(layout.panels):
                first = panel * self.pitch
                for column in _headed(self.pitch - 1, self.width, widest):
                    heading = Rect(0, seen.top - line, max(self.width, widest), line)
                    heading.centerx = self.cell(0, first + column).centerx
                    canvas.text(layout.columns[column], heading, size, cut=True)
                span = (
                    self.cell(0, first)
                    .union(self.cell(0, first + self.pitch - 2))
                    .clip(seen.left, self.frame.top, seen.width, 1)
                )
                canvas.text(
                    layout.column_title, (span.left, seen.top - 2 * line, span.width, line), size, MUTED
                )
                canvas.text(
                    name, (span.left, seen.top - top, span.width, line), size + 2, bold=True, cut=True
                )

    def paint_cells(self, canvas: Canvas, view: View, scene: Scene) -> None:
        super().paint_cells(canvas, view, scene)
        if scene.chosen is None or self.mdp.n_actions != 2:
            return
        # With two actions, the frontier between them is the whole policy.
        chosen = scene.chosen[view.states]
        deciding = (view.states >= 0) & ~self.mdp.terminal[view.states] & chosen.any(axis=-1)
        sides = np.where(deciding, chosen.argmax(axis=-1) + 1, 0)
        half = 2 if min(self.width, self.height) >= 30 else 1
        for box in self.boxes(view.corners[:, 1:][sides[:, 1:] + sides[:, :-1] == 3]):
            canvas.fill((box.left - half, box.top - half, 2 * half, box.height + 2 * half), INK)
        for box in self.boxes(view.corners[1:][sides[1:] + sides[:-1] == 3]):
            canvas.fill((box.left - half, box.top - half, box.width + 2 * half, 2 * half), INK)


def _headed(count: int, side: float, room: float) -> range:
    """The rows or columns that get a heading, if each needs ``room`` pixels."""
    step = math.ceil(room / side)
    return range(0, count, step if step <= 2 else math.ceil(step / 5) * 5)
