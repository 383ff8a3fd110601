"""Buttons and sliders. They are drawn afresh each frame, and leave behind where they can be clicked."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pygame import Rect

from envs.render.canvas import Canvas
from envs.render.palette import ACCENT, INK, MUTED, PAPER, PLAIN, RULE, mix
from ozgym.viewer.sliders import SLIDERS

SHELF = mix(PLAIN, PAPER, 0.45)


class Button(NamedTuple):
    label: str
    press: Callable[[], object]
    lit: bool = False


class Widgets:
    """Lengths are in units of ``scale`` pixels, so that everything grows with the window."""

    def __init__(self, canvas: Canvas, scale: float) -> None:
        self.canvas, self.scale = canvas, scale
        self.buttons: list[tuple[Rect, Button]] = []
        self.tracks: dict[str, Rect] = {}

    def row(self, box: Rect, buttons: Sequence[Button], shares: Sequence[float] | None = None) -> None:
        """Buttons side by side, of equal width or by ``shares``."""
        shares, gap = shares or [1] * len(buttons), round(5 * self.scale)
        left = float(box.left)
        for button, share in zip(buttons, shares, strict=True):
            width = (box.width + gap) * share / sum(shares)
            face = Rect(left, box.top, width - gap, box.height)
            left += width
            self.canvas.box(face, ACCENT if button.lit else PAPER, 6 * self.scale)
            self.canvas.box(face, ACCENT if button.lit else RULE, 6 * self.scale, 1)
            ink = PAPER if button.lit else INK
            self.canvas.text(button.label, face.inflate(-4, 0), 14 * self.scale, ink, cut=True)
            self.buttons.append((face, button))

    def slider(self, box: Rect, name: str, value: Any) -> None:
        canvas, slider, knob = self.canvas, SLIDERS[name], 8 * self.scale
        words = Rect(box.topleft, (box.width, box.height // 2))
        label = canvas.text(slider.label, words, 14 * self.scale, MUTED, "midleft") or words
        rest = Rect(label.right + 6, words.top, words.right - label.right - 6, words.height)
        canvas.text(slider.reading(value), rest, 14 * self.scale, INK, "midright", bold=value is not None)

        track = Rect(box.left + knob, words.bottom, box.width - 2 * knob, box.height - words.height)
        rail = Rect(track.left, track.centery - 2 * self.scale, track.width, max(3, 4 * self.scale))
        centre = track.left + track.width * slider.place_of(value) / (len(slider.stops) - 1), rail.centery
        canvas.box(rail, RULE, 2)
        canvas.box((rail.topleft, (centre[0] - rail.left, rail.height)), ACCENT, 2)
        canvas.disc(centre, knob, ACCENT)
        canvas.disc(centre, knob * 0.55, PAPER)
        self.tracks[name] = track
