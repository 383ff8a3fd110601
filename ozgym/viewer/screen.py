"""A session as a picture: two panels, a chart and an equation, and around them the controls."""

from dataclasses import replace
from functools import partial

from pygame import BLEND_RGB_MULT, Rect

from envs.markov.layout import BoardLayout
from envs.markov.mdp import MDP
from envs.render.canvas import Canvas, text_width, wrap
from envs.render.legend import paint_legend
from envs.render.painter import Painter
from envs.render.painters import painter_for
from envs.render.palette import ACCENT, INK, MUTED, PAPER, RULE, STONE, number
from ozgym.viewer.activities.base import Sheet
from ozgym.viewer.chart import paint_chart
from ozgym.viewer.equations import Equation, Line, balance, bellman
from ozgym.viewer.keys import Binding
from ozgym.viewer.session import Session
from ozgym.viewer.sidebar import paint_sidebar
from ozgym.viewer.widgets import Button, Widgets

SIZE, SMALLEST_SIZE = (1280, 800), (832, 520)
SIZE_WITHOUT_CONTROLS = 1040, 660
HEADER, FOOTER, SIDEBAR, STRIP = 52, 52, 272, 160
SLOW_SECONDS = 0.4


class Screen:
    """Only reads the session. ``painters`` and ``widgets`` tell what the last frame put where."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.painters: list[Painter] = []
        self.widgets = Widgets(Canvas.blank((1, 1)), 1.0)
        self._stock: list[Painter] = []
        self._stocked_for: MDP | None = None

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

        report, sheets = self.session.answer.report, self._sheets()
        equation = self._equation()
        strip = Rect(body.left, 0, body.width, STRIP * scale if keys or report.chart or equation else 0)
        strip.bottom = body.bottom
        self._paint_panels(Rect(body.topleft, (body.width, body.height - strip.height - 6 * scale)), sheets)
        words = self._words() if keys else ""
        if report.chart is not None:
            share = 0.33 if keys or equation else 1.0
            paint_chart(
                canvas,
                Rect(strip.topleft, (strip.width * share - 16 * scale, strip.height)),
                report.chart,
                self._size(13),
            )
            strip = Rect(strip.left + strip.width * share, strip.top, strip.width * (1 - share), strip.height)
        if keys or equation:
            self._paint_notes(strip, equation, words)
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
        if session.waited > SLOW_SECONDS:
            rest = Rect(row.right + 16, inside.top, inside.right - row.right - 16, inside.height)
            canvas.text(f"working… {session.waited:.0f} s", rest, self._size(14), ACCENT, "midright")

    def _paint_keys(self, area: Rect, keys: list[Binding]) -> None:
        """The keys flow over two lines, in the largest type that holds them all."""
        self.canvas.fill(area, STONE)
        inside = area.inflate(-36 * self.scale, -8 * self.scale)
        for size in range(self._size(13), 8, -1):
            places, left, row = [], 0, 0
            for binding in keys:
                key, width = (
                    text_width(binding.shown, size, True) + size // 2,
                    text_width(binding.meaning, size),
                )
                if left + key + width > inside.width:
                    left, row = 0, row + 1
                places.append(
                    (
                        Rect(
                            inside.left + left, inside.top + row * inside.height // 2, key, inside.height // 2
                        ),
                        width,
                    )
                )
                left += key + width + size * 3 // 2
            if row < 2:
                break
        for binding, (box, width) in zip(keys, places, strict=True):
            self.canvas.text(binding.shown, box, size, PAPER, "midleft", bold=True)
            self.canvas.text(binding.meaning, (box.topright, (width, box.height)), size, RULE)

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
            if isinstance(session.mdp.layout, BoardLayout) and not in_play:
                scene = replace(scene, agent=None)
            sheets.append(replace(sheet, scene=scene))
        return sheets

    def _paint_panels(self, area: Rect, sheets: list[Sheet]) -> None:
        session, canvas, mdp, scale = self.session, self.canvas, self.session.mdp, self.scale
        if self._stocked_for is None or self._stocked_for.dynamics is not mdp.dynamics:
            self._stock, self._stocked_for = [painter_for(mdp), painter_for(mdp)], mdp
        self.painters = self._stock[: len(sheets)]
        for sheet, painter, box in zip(sheets, self.painters, self._split(area, len(sheets)), strict=False):
            heading, legend = self._paint_heading(box, sheet), round(26 * scale)
            picture = Rect(box.left, box.top + heading, box.width, box.height - heading - legend)
            painter.paint(canvas, picture, sheet.scene, session.camera)
            with canvas.clipped(painter.area):
                for state in {session.pinned, session.hovered and session.hovered[1]} - {None}:
                    painter.outline(canvas, state, INK)  # type: ignore[arg-type]
            under = Rect(box.left, picture.bottom + 2, box.width, legend - 2)
            paint_legend(canvas, under, painter, sheet.scene, sheet.quantity, self._size(12))

    def _split(self, area: Rect, count: int) -> list[Rect]:
        """Side by side or one above the other, whichever shows the picture larger."""
        if count == 1:
            return [area]
        (width, height), gap, trim = self.painters[0].size, round(20 * self.scale), 56 * self.scale
        beside = Rect(area.topleft, ((area.width - gap) // 2, area.height))
        above = Rect(area.topleft, (area.width, area.height // 2))
        first = max(beside, above, key=lambda box: min(box.width / width, (box.height - trim) / height))
        return [first, first.move_to(bottomright=area.bottomright)]

    def _paint_heading(self, box: Rect, sheet: Sheet) -> int:
        """The title and the facts, on one line in a wide panel and else on two. Return the height taken."""
        canvas, line = self.canvas, Rect(box.topleft, (box.width, 26 * self.scale))
        if box.width > 800 * self.scale:
            title = (
                canvas.text(sheet.title, line, self._size(18), INK, "midleft", bold=True, cut=True) or line
            )
            rest = Rect(title.right + 20, line.top, line.right - title.right - 20, line.height)
            canvas.text(sheet.facts, rest, self._size(15), MUTED, "midleft", cut=True)
            return round(30 * self.scale)
        canvas.text(sheet.title, line, self._size(18), bold=True, cut=True)
        canvas.text(
            sheet.facts, (line.bottomleft, (box.width, 22 * self.scale)), self._size(15), MUTED, cut=True
        )
        return round(54 * self.scale)

    def _equation(self) -> Equation | None:
        session, report = self.session, self.session.answer.report
        panel, state = session.hovered or (0, session.pinned)
        scene = (report.reference if panel and report.reference else report.sheet).scene
        if state is None or scene.values is None:
            return None
        if scene.flow is not None:
            return balance(session.mdp, scene.chosen, scene.values, state)
        return bellman(session.mdp, scene.values, state)

    def _words(self) -> str:
        session = self.session
        hint = "Point at a state to see its equation; click to keep it. The wheel zooms, and dragging pans."
        return "\n".join(filter(None, [session.answer.report.note, hint]))

    def _paint_notes(self, area: Rect, equation: Equation | None, words: str) -> None:
        """A notice takes the last line, under the equation or the words."""
        canvas, size, notice = self.canvas, self._size(13), self.session.notice
        canvas.box(area, RULE, 8 * self.scale, 1)
        inside = area.inflate(-24 * self.scale, -12 * self.scale)
        rows = [
            Rect(inside.left, inside.top + i * inside.height // 7, inside.width, inside.height // 7)
            for i in range(7)
        ]
        for text in reversed(wrap(notice, inside.width * 0.86, size)[:3] if notice else []):
            canvas.text(text, rows.pop(), size, ACCENT, "midleft", bold=True, cut=True)
        if equation is None:
            *notes, hint = words.split("\n")
            lines = [(line, INK) for note in notes for line in wrap(note, inside.width, size + 1)]
            lines += [(line, MUTED) for line in wrap(hint, inside.width, size + 1)]
            for row, (text, colour) in zip(rows, lines, strict=False):
                canvas.text(text, row, size + 1, colour, "midleft", cut=True)
            return
        canvas.text(equation.heading, rows[0], size, INK, "midleft", bold=True, cut=True)
        name_width = min(
            inside.width // 4, max((text_width(line.name, size, True) for line in equation.lines), default=0)
        )
        for row, line in zip(rows[1:], equation.lines, strict=False):
            colour = INK if line.stressed else MUTED
            canvas.text(
                line.name,
                (row.topleft, (name_width, row.height)),
                size,
                colour,
                "midright",
                bold=line.stressed,
                cut=True,
            )
            rest = Rect(row.left + name_width + size, row.top, row.width - name_width - size, row.height)
            canvas.text(_written_out(line, rest.width, size), rest, size, colour, "midleft", cut=True)
        for row in rows[1 + len(equation.lines) :][:1]:
            canvas.text(equation.conclusion, row, size, INK, "midleft", cut=True)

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
            Button(
                f"{answer.meaning.capitalize()} ({answer.shown})", *answer.commands.values(), lit=index == 0
            )
            for index, answer in enumerate(answers)
        ]
        self.widgets.row(Rect(inside.left, inside.bottom - 38 * scale, inside.width, 38 * scale), buttons)


def _written_out(line: Line, width: int, size: int) -> str:
    """As many terms as fit, a count of the others, and always the total."""
    for shown in range(len(line.terms), 0, -1):
        rest = [f"{line.n_terms - shown} more"] if shown < line.n_terms else []
        text = f"{' + '.join([*line.terms[:shown], *rest])} = {number(line.total)}"
        if text_width(text, size * 0.85) <= width:
            return text
    return number(line.total)
