"""From pygame's events to the session's commands."""

from collections.abc import Callable
from functools import partial

import pygame
from pygame.typing import Point

from envs.render.board import BoardPainter
from envs.render.canvas import Canvas
from envs.render.grid import GridPainter
from envs.render.painter import Camera, Painter
from ozgym.viewer.export import Exporter
from ozgym.viewer.keys import Binding, session_keys
from ozgym.viewer.screen import SMALLEST_SIZE, Screen
from ozgym.viewer.session import Session
from ozgym.viewer.sliders import SLIDERS
from ozgym.viewer.widgets import Button

KEY_NAMES = {
    **{pygame.K_UP: "↑", pygame.K_RIGHT: "→", pygame.K_DOWN: "↓", pygame.K_LEFT: "←"},
    **{pygame.K_SPACE: "Space", pygame.K_TAB: "Tab", pygame.K_ESCAPE: "Esc"},
    **{pygame.K_RETURN: "Enter", pygame.K_KP_ENTER: "Enter"},
}
SAME_KEYS = {"=": "+", "-": "−"}
# Held down, these would flip a switch back and forth, or write file after file.
UNREPEATED_KEYS = {"Space", "Tab", "Esc", *"AVOBSPG"}
ZOOM_STEP = 1.25
CLICK_SLACK = 4


class Controls:
    """The keyboard and the mouse, over a screen that shows a session."""

    def __init__(self, session: Session) -> None:
        self.session, self.screen, self.exporter = session, Screen(session), Exporter(session)
        self.pointer: Point = (-1, -1)
        self._pressed_at: Point = (-1, -1)
        self._drag: Callable[[Point], object] | None = None
        self._click: Callable[[], object] | None = None
        self._held_keys: set[int] = set()
        self._close_clicked = False
        self._enlargement = 1.0
        self._painted_for: tuple[str, bool] | None = None

    def paint(self, canvas: Canvas) -> None:
        exporter, self._painted_for = self.exporter, (self.session.mode_name, self.session.quitting)
        exporter.size = canvas.surface.size
        record = Button(
            "Stop" if exporter.recording else "Record GIF", exporter.toggle_recording, exporter.recording
        )
        self.screen.paint(canvas, self.keys(), [Button("Save PNG", exporter.save_picture), record])

    def paint_window(self, surface: pygame.Surface) -> None:
        """A tiling window manager may ignore the least size. The picture is then drawn larger, and shrunk."""
        self._enlargement = max(1, SMALLEST_SIZE[0] / surface.width, SMALLEST_SIZE[1] / surface.height)
        if self._enlargement == 1:
            self.paint(Canvas(surface))
            return
        canvas = Canvas.blank(self._enlarged(surface.size))
        self.paint(canvas)
        surface.blit(pygame.transform.smoothscale(canvas.surface, surface.size))

    def _enlarged(self, point: Point) -> Point:
        return round(point[0] * self._enlargement), round(point[1] * self._enlargement)

    def keys(self) -> list[Binding]:
        session = self.session
        if session.quitting:
            return session_keys(session)
        return [
            *session_keys(session),
            Binding("zoom", {"+": partial(self._zoom, ZOOM_STEP), "−": partial(self._zoom, 1 / ZOOM_STEP)}),
            Binding("fit", {"F": lambda: setattr(session, "camera", Camera())}),
            Binding("PNG", {"P": self.exporter.save_picture}),
            Binding("GIF", {"G": self.exporter.toggle_recording}),
            Binding("quit", {"Esc": session.quit}),
        ]

    def handle(self, event: pygame.Event) -> None:
        session, point = self.session, self._enlarged(event.dict.get("pos", (0, 0)))
        match event.type:
            case pygame.WINDOWCLOSE:
                session.quit()
                self._close_clicked = True
            case pygame.QUIT:
                # This follows a click on the close button. Alone it comes from the system, which cannot be
                # kept waiting for an answer, so the loop ends and saves any edits.
                session.closed |= not self._close_clicked
                self._close_clicked = False
            case pygame.KEYDOWN:
                self._press_key(event)
                self._held_keys.add(event.key)
            case pygame.KEYUP:
                self._held_keys.discard(event.key)
            case pygame.MOUSEBUTTONDOWN if event.button <= pygame.BUTTON_RIGHT:
                self.pointer = self._pressed_at = point
                self._press(point, event.button == pygame.BUTTON_LEFT)
            case pygame.MOUSEMOTION:
                if self._drag is not None:
                    self._drag(point)
                if pygame.Vector2(point).distance_to(self._pressed_at) > CLICK_SLACK:
                    self._click = None
                self.pointer = point
                session.hovered = self._state_under(point)
            case pygame.MOUSEBUTTONUP if event.button <= pygame.BUTTON_RIGHT:
                if self._click is not None:
                    self._click()
                self._drag = self._click = None
            case pygame.MOUSEWHEEL if not session.quitting:
                if slider := self._slider_under(self.pointer):
                    session.nudge(slider, event.y)
                elif self._painter_under(self.pointer):
                    self._zoom(ZOOM_STEP**event.y)
            case pygame.WINDOWLEAVE:
                session.hovered = None

    def _press_key(self, event: pygame.Event) -> None:
        """By the character where there is one, so that any keyboard layout works; Ctrl-S is S."""
        typed = event.unicode if event.unicode.isprintable() else ""
        name = KEY_NAMES.get(event.key) or (typed or (chr(event.key) if event.key < 128 else "")).upper()
        if name in UNREPEATED_KEYS and event.key in self._held_keys:
            return
        for binding in self.keys():
            if command := binding.commands.get(SAME_KEYS.get(name, name)):
                command()
                return

    def _press(self, point: Point, main_button: bool) -> None:
        session, painter = self.session, self._painter_under(point)
        if self._painted_for != (session.mode_name, session.quitting):
            return  # the last frame's buttons are gone
        buttons = [button for box, button in self.screen.widgets.buttons if box.collidepoint(point)]
        if buttons and main_button:
            buttons[0].press()
        elif (slider := self._slider_under(point)) and main_button:
            session.begin_edit()
            self._drag = partial(self._slide, slider)
            self._drag(point)
        elif painter is None or session.quitting:
            return
        elif session.brush and main_button and isinstance(painter, GridPainter):
            self._start_stroke(painter, session.brush, point)
        else:
            self._drag = self._pan
            self._click = partial(self._pick, painter, point) if main_button else None

    def _start_stroke(self, painter: GridPainter, brush: str, point: Point) -> None:
        """A stroke that starts on what the brush would paint clears it instead."""
        session = self.session
        if (first := painter.cell_at(point)) is None:
            return
        if brush != "start" and session.draft.shows(first, brush, session.value_of("amount")):
            brush = "floor"

        def paint(point: Point) -> None:
            """A quick hand jumps over cells, so all those on the way from the last point are painted."""
            last = pygame.Vector2(self.pointer)
            steps = int(last.distance_to(point)) + 1
            way = (last.lerp(point, step / steps) for step in range(1, steps + 1))
            session.paint(list(dict.fromkeys(filter(None, map(painter.cell_at, way)))), brush)

        session.begin_edit()
        self._drag = paint
        paint(point)

    def _slide(self, slider: str, point: Point) -> None:
        if track := self.screen.widgets.tracks.get(slider):
            stops, share = SLIDERS[slider].stops, min(max((point[0] - track.left) / track.width, 0), 1)
            self.session.set_value(slider, stops[round(share * (len(stops) - 1))])

    def _pan(self, point: Point) -> None:
        shift = point[0] - self.pointer[0], point[1] - self.pointer[1]
        self.session.camera = self.screen.painters[0].panned(self.session.camera, shift)

    def _zoom(self, factor: float) -> None:
        under = self._painter_under(self.pointer)
        for painter in [under] if under else self.screen.painters[:1]:
            point = self.pointer if under else painter.area.center
            self.session.camera = painter.zoomed(self.session.camera, factor, point)

    def _pick(self, painter: Painter, point: Point) -> None:
        session = self.session
        if painter.mdp.states is not session.mdp.states:
            return
        state = painter.state_at(point)
        if session.mode_name == "play" and isinstance(painter, BoardPainter):
            if (square := painter.square_at(point)) is not None:
                session.choose(square)
        elif session.mode_name == "flow" and state is not None:
            session.choose(state)
        else:
            session.pinned = None if state == session.pinned else state

    def _painter_under(self, point: Point) -> Painter | None:
        return next((painter for painter in self.screen.painters if painter.area.collidepoint(point)), None)

    def _state_under(self, point: Point) -> tuple[int, int] | None:
        painter = self._painter_under(point)
        if painter is None or painter.mdp.states is not self.session.mdp.states:
            return None
        state = painter.state_at(point)
        return None if state is None else (self.screen.painters.index(painter), state)

    def _slider_under(self, point: Point) -> str | None:
        tracks = self.screen.widgets.tracks.items()
        return next((name for name, track in tracks if track.inflate(24, 8).collidepoint(point)), None)
