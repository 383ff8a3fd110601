"""A session as a picture: two panels, a chart and an equation, and around them the controls."""

from dataclasses import replace
from functools import partial

from pygame import BLEND_RGB_MULT, Rect

from envs.render.canvas import Canvas, text_width
from envs.render.legend import paint_legend
from envs.render.painter import Painter
from envs.render.painters import painter_for
from envs.render.palette import ACCENT, INK, MUTED, PAPER, RULE, STONE
from ozgym.viewer.activities.base import Sheet
from ozgym.viewer.chart import paint_chart
from ozgym.viewer.equations import Equation, balance, bellman
from ozgym.viewer.keys import Binding
from ozgym.viewer.notes import paint_notes
from ozgym.viewer.session import Session
from ozgym.viewer.sidebar import paint_sidebar
from ozgym.viewer.widgets import Button, Widgets

SIZE, SMALLEST_SIZE = (1280, 800), (832, 520)
SIZE_WITHOUT_CONTROLS = 1040, 660
HEADER, FOOTER, SIDEBAR, STRIP = 52, 52, 272, 160
WIDE = 900


class Screen:
    """Only reads the session. ``painters`` and ``widgets`` tell what the last frame put where."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.painters: list[Painter] = []
        self.widgets = Widgets(Canvas.blank((1, 1)), 1.0)
        self._stock: list[Painter] = []

    def paint(
        self, canvas: Canvas, keys: list[Binding] | None = None, exports: list[Button] | None = None
    ) -> None:
        """Without ``keys`` there are no controls, as for a slide."""
        page = canvas.surface.get_rect()
        full = SIZE if keys else SIZE_WITHOUT_CONTROLS
        self.canvas, self.scale = canvas, min(page.width / full[0], page.height / full[1])
        self.widgets, scale = Widgets(canvas, self.scale), self.scale
        canvas.fill(page, PAPER)

        header = Rect(0, 0, page.width, HEADER * scale)
        body = Rect(0, header.bottom, page.width, page.height - header.bottom)
        self._paint_header(header, tabs=bool(keys))
        if keys:
            body.height -= round(FOOTER * scale)
            body.width -= round(SIDEBAR * scale)
            paint_sidebar(
                self.widgets,
                Rect(body.topright, (page.right - body.right, body.height)),
                self.session,
                exports or [],
            )
            self._paint_keys(Rect(0, body.bottom, page.width, page.bottom - body.bottom), keys)
        body.inflate_ip(-36 * scale, -20 * scale)

        chart, sheets, equation = self.session.answer.report.chart, self._sheets(), self._equation()
        self._restock(len(sheets))
        strip = round(STRIP * scale) if keys or chart or equation else 0
        boxes = self._split(Rect(body.topleft, (body.width, body.height - strip - 6 * scale)))
        spare = self._spare_height(boxes)
        taller = min(spare, strip // 3)
        for sheet, painter, box in zip(sheets, self.painters, boxes, strict=True):
            box = Rect(box.left, box.top + (spare - taller) // 2, box.width, box.height - spare)
            self._paint_panel(box, sheet, painter)

        notes = Rect(body.left, body.bottom - strip - taller, body.width, strip + taller)
        if chart is not None:
            width = round(notes.width * 0.33) if keys or equation else notes.width
            plot = Rect(notes.topleft, (width - 16 * scale, notes.height))
            paint_chart(canvas, plot, chart, self._size(13 if keys or equation else 15))
            notes = Rect(notes.left + width, notes.top, notes.width - width, notes.height)
        if keys or equation:
            paint_notes(canvas, notes, self.session, equation, scale)
        if self.session.quitting and keys:
            self._paint_question(page, keys)

    def _size(self, points: float) -> int:
        return max(9, int(points * self.scale))

    def _paint_header(self, area: Rect, tabs: bool) -> None:
        session, canvas, scale = self.session, self.canvas, self.scale
        inside = area.inflate(-36 * scale, -18 * scale)
        if not tabs:
            canvas.text(session.name, inside.move(0, 6 * scale), self._size(24), bold=True, cut=True)
            return
        canvas.fill((area.left, area.bottom - 1, area.width, 1), RULE)
        name = canvas.text(
            session.name,
            (inside.topleft, (300 * scale, inside.height)),
            self._size(21),
            INK,
            "midleft",
            bold=True,
            cut=True,
        )
        row = Rect(
            (name or inside).right + 24 * scale, inside.top, 84 * scale * len(session.modes), inside.height
        )
        buttons = [
            Button(m.capitalize(), partial(session.set_mode, m), m == session.mode_name)
            for m in session.modes
        ]
        self.widgets.row(row, buttons)
        if session.status:
            rest = Rect(row.right + 16, inside.top, inside.right - row.right - 16, inside.height)
            canvas.text(session.status, rest, self._size(14), ACCENT, "midright")

    def _paint_keys(self, area: Rect, keys: list[Binding]) -> None:
        """The keys flow over two lines, in the largest type that holds them all."""
        self.canvas.fill(area, STONE)
        inside = area.inflate(-36 * self.scale, -8 * self.scale)
        for size in range(self._size(14), 8, -1):
            places, left, row = [], 0, 0
            for binding in keys:
                key = text_width(binding.shown, size, True) + size // 2
                words = text_width(binding.meaning, size)
                if left + key + words > inside.width:
                    left, row = 0, row + 1
                places.append((inside.left + left, row, key, words))
                left += key + words + size * 3 // 2
            if row < 2:
                break
        height = inside.height // (row + 1)
        for binding, (left, row, key, words) in zip(keys, places, strict=True):
            top = inside.top + row * height
            self.canvas.text(binding.shown, (left, top, key, height), size, PAPER, "midleft", bold=True)
            self.canvas.text(binding.meaning, (left + key, top, words, height), size, RULE)

    def _sheets(self) -> list[Sheet]:
        """The panels as the user wants them. Both boards show the position that is in play or was clicked."""
        session, report = self.session, self.session.answer.report
        own = report.sheet.scene
        in_play = own.agent is not None and (session.mode_name != "learn" or session.pinned is None)
        focus = own.agent if in_play else session.pinned
        sheets = []
        for sheet in (
            [report.sheet, report.reference] if session.compare and report.reference else [report.sheet]
        ):
            sheet = sheet.seen_as(session.view)
            scene = replace(sheet.scene, focus=focus, move=own.move)
            if scene.flow is not None:
                scene = replace(scene, flow=session.clock * 0.75 % 1)
            if session.on_board and not in_play:
                scene = replace(scene, agent=None)
            sheets.append(replace(sheet, scene=scene))
        return sheets

    def _restock(self, count: int) -> None:
        mdp = self.session.mdp
        if not self._stock or self._stock[0].mdp.dynamics is not mdp.dynamics:
            self._stock = [painter_for(mdp), painter_for(mdp)]
        self.painters = self._stock[:count]

    def _trim(self, box: Rect) -> tuple[int, int]:
        """The heights above and below a panel's picture. A wide panel has all its words on one line."""
        above, below = (34, 4) if box.width > WIDE * self.scale else (54, 28)
        return round(above * self.scale), round(below * self.scale)

    def _split(self, area: Rect) -> list[Rect]:
        """Side by side, unless one above the other shows the picture clearly larger."""
        if len(self.painters) == 1:
            return [area]
        width, height = self.painters[0].size

        def enlargement(box: Rect) -> float:
            return min(box.width / width, (box.height - sum(self._trim(box))) / height)

        beside = Rect(area.topleft, ((area.width - 24 * self.scale) // 2, area.height))
        above = Rect(area.topleft, (area.width, area.height // 2))
        first = above if enlargement(above) > 1.1 * enlargement(beside) else beside
        return [first, first.move_to(bottomright=area.bottomright)]

    def _spare_height(self, boxes: list[Rect]) -> int:
        """What a row of panels leaves empty, and the strip below can use."""
        box, painter = boxes[0], self.painters[0]
        if box.top != boxes[-1].top or not painter.rigid:
            return 0
        needed = max(box.width * painter.size[1] / max(painter.size[0], 1), 120 * self.scale)
        return max(0, int(box.height - sum(self._trim(box)) - needed))

    def _paint_panel(self, box: Rect, sheet: Sheet, painter: Painter) -> None:
        session, canvas, (above, below) = self.session, self.canvas, self._trim(box)
        picture = Rect(box.left, box.top + above, box.width, box.height - above - below)
        painter.paint(canvas, picture, sheet.scene, session.camera)
        with canvas.clipped(painter.area):
            for state in {session.pinned, session.hovered and session.hovered[1]} - {None}:
                painter.outline(canvas, state, INK)  # type: ignore[arg-type]

        line = Rect(box.topleft, (box.width, 26 * self.scale))
        if box.width > WIDE * self.scale:
            words = Rect(line.topleft, (line.width * 0.62, line.height))
            legend = Rect(words.topright, (line.width - words.width, line.height))
            title = (
                canvas.text(sheet.title, words, self._size(18), INK, "midleft", bold=True, cut=True) or words
            )
            left = title.right + 14 * self.scale
            facts = Rect(left, line.top, max(0, words.right - left), line.height)
            canvas.text(sheet.facts, facts, self._size(15), MUTED, "midleft", cut=True)
        else:
            legend = Rect(box.left, picture.bottom + 4, box.width, below - 4)
            canvas.text(sheet.title, line, self._size(18), bold=True, cut=True)
            canvas.text(sheet.facts, line.move(0, line.height), self._size(15), MUTED, cut=True)
        paint_legend(canvas, legend, painter, sheet.scene, sheet.quantity, self._size(13))

    def _equation(self) -> Equation | None:
        session, report = self.session, self.session.answer.report
        panel, state = session.hovered or (0, session.pinned)
        sheet = report.reference if panel and report.reference else report.sheet
        scene = (report.sheet if sheet.quantity == "visits" else sheet).scene
        if state is None or scene.values is None:
            return None
        if report.chain is not None:
            return balance(session.mdp, report.chain, scene.values, state)
        return bellman(session.mdp, scene.values, state)

    def _paint_question(self, page: Rect, answers: list[Binding]) -> None:
        """Its buttons are the only ones, until it is answered."""
        canvas, scale = self.canvas, self.scale
        canvas.surface.fill((150, 155, 165), special_flags=BLEND_RGB_MULT)
        canvas.written.clear()
        box = Rect(0, 0, 520 * scale, 150 * scale).move_to(center=page.center)
        canvas.box(box, PAPER, 12 * scale)
        inside = box.inflate(-48 * scale, -44 * scale)
        question = "The map has changes that are not saved."
        canvas.text(question, (inside.topleft, (inside.width, 40 * scale)), self._size(19), bold=True)
        self.widgets = Widgets(canvas, scale)
        buttons = [
            Button(f"{answer.meaning.capitalize()} ({key})", command, lit=answer is answers[0])
            for answer in answers
            for key, command in answer.commands.items()
        ]
        self.widgets.row(Rect(inside.left, inside.bottom - 38 * scale, inside.width, 38 * scale), buttons)
