"""Crisp text that stays inside its box, and shapes with smooth edges.

pygame fills polygons without smoothing, so each shape is drawn large, shrunk and kept as a sprite.
"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pygame
from pygame import Rect, Surface
from pygame.typing import Point, RectLike

from envs.render.palette import INK, PAPER, Colour

# matplotlib brings DejaVu Sans; finding it without the import saves a third of a second.
FONTS = Path(importlib.util.find_spec("matplotlib").origin).parent / "mpl-data/fonts/ttf"  # type: ignore[arg-type, union-attr]
SMALLEST_TEXT = 9
LONGEST_TEXT = 400
LINE_HEIGHT = 1.2
OVERSAMPLING = 4

Align = Literal["midleft", "center", "midright"]


@lru_cache(256)
def _font(size: int, bold: bool) -> pygame.Font:
    pygame.font.init()
    pygame.register_quit(_font.cache_clear)  # fonts die in `pygame.quit`, which other environments call
    return pygame.Font(FONTS / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"), size)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:LONGEST_TEXT])


@lru_cache(8192)
def text_width(text: str, size: float, bold: bool = False) -> int:
    return _font(max(int(size), SMALLEST_TEXT), bold).size(_printable(text))[0]


def wrap(text: str, width: float, size: float) -> list[str]:
    """``text`` in lines of at most ``width`` pixels, broken at ordinary spaces."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


@lru_cache(8192)
def _lettering(
    text: str, room: tuple[int, int], size: int, colour: Colour, bold: bool, cut: bool
) -> Surface | None:
    """``text`` at the largest size up to ``size`` that fits in ``room``."""
    text = _printable(text)
    size = min(max(size, SMALLEST_TEXT), int((room[1] - 1) / LINE_HEIGHT + 0.5))
    while size > SMALLEST_TEXT and (width := text_width(text, size, bold)) > room[0]:
        size = max(SMALLEST_TEXT, min(size - 1, size * room[0] // width + 1))
    if size < SMALLEST_TEXT:
        return None
    while cut and len(text) > 3 and text_width(text, size, bold) > room[0]:
        text = text[: min(len(text) - 2, room[0] // 3)] + "…"
    fits = 0 < text_width(text, size, bold) <= room[0]
    return _font(size, bold).render(text, True, colour) if fits else None


def _shrunk(large: Surface, factor: int = OVERSAMPLING) -> Surface:
    return pygame.transform.smoothscale(large, (large.width // factor, large.height // factor))


def _blank(width: int, height: int, colour: Colour) -> Surface:
    """Clear, but of ``colour``, so that shrinking leaves no dark fringe."""
    surface = Surface((width, height), pygame.SRCALPHA)
    surface.fill((*colour, 0))
    return surface


@lru_cache(512)
def _polygon(corners: bytes, colour: Colour) -> Surface:
    points = np.frombuffer(corners).reshape(-1, 2)
    width, height = (points.max(axis=0).astype(int) + 2).tolist()
    factor = OVERSAMPLING if width * height < 100_000 else 2
    large = _blank(width * factor, height * factor, colour)
    pygame.draw.polygon(large, colour, (points * factor).tolist())
    return _shrunk(large, factor)


@lru_cache(512)
def _rounded(size: tuple[int, int], radius: int, colour: Colour, line: int, inverse: bool = False) -> Surface:
    large = _blank(size[0] * OVERSAMPLING, size[1] * OVERSAMPLING, colour)
    if inverse:
        large.fill(colour)
        hole = large.get_rect().inflate(-line * OVERSAMPLING, -line * OVERSAMPLING)
        pygame.draw.rect(large, (*colour, 0), hole, border_radius=radius * OVERSAMPLING)
    else:
        pygame.draw.rect(large, colour, large.get_rect(), line * OVERSAMPLING, radius * OVERSAMPLING)
    return _shrunk(large)


def ribbon(path: np.ndarray, width: float) -> np.ndarray:
    """The outline of a line of ``width`` along ``path`` (n, 2)."""
    tangents = np.gradient(path, axis=0)
    normals = tangents[:, ::-1] * (1, -1) * (width / 2 / np.maximum(np.hypot(*tangents.T), 1e-9))[:, None]
    return np.concatenate([path + normals, (path - normals)[::-1]])


class Canvas:
    """A surface to draw on. ``written`` keeps each text and where it went."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.written: list[tuple[str, Rect]] = []

    @classmethod
    def blank(cls, size: Point) -> "Canvas":
        surface = Surface(size, depth=32)
        surface.fill(PAPER)
        return cls(surface)

    def array(self) -> np.ndarray:
        """A copy of the pixels: uint8 (height, width, 3)."""
        pixels = bytearray(pygame.image.tobytes(self.surface, "RGB"))
        return np.frombuffer(pixels, np.uint8).reshape(self.surface.height, self.surface.width, 3)

    @contextmanager
    def clipped(self, area: Rect) -> Iterator[None]:
        before = self.surface.get_clip()
        self.surface.set_clip(area.clip(before))
        try:
            yield
        finally:
            self.surface.set_clip(before)

    def text(
        self,
        text: str,
        box: RectLike,
        size: float,
        colour: Colour = INK,
        align: Align = "center",
        *,
        bold: bool = False,
        cut: bool = False,
    ) -> Rect | None:
        """Write one line in ``box``, smaller if need be. If it still will not fit, ``cut`` or drop it."""
        box = Rect(box)
        lettering = _lettering(text, box.size, int(size), colour, bold, cut)
        if lettering is None:
            return None
        place = lettering.get_rect(**{align: getattr(box, align)})
        if not self.surface.get_clip().contains(place):
            return None
        self.surface.blit(lettering, place)
        self.written.append((text, place))
        return place

    def fill(self, box: RectLike, colour: Colour) -> None:
        self.surface.fill(colour, Rect(box).clip(self.surface.get_clip()))

    def box(self, box: RectLike, colour: Colour, radius: float, line: float = 0) -> None:
        """A rounded rectangle: filled, or an outline ``line`` thick."""
        box = Rect(box)
        if box.width > 0 and box.height > 0:
            self.surface.blit(_rounded(box.size, round(radius), colour, int(np.ceil(line))), box)

    def round_off(self, boxes: list[Rect], radius: float, gap: int) -> None:
        """Turn equal, touching rectangles into rounded tiles with a ``gap`` of paper between them."""
        if boxes:
            mask = _rounded(boxes[0].size, round(radius), PAPER, gap, inverse=True)
            self.surface.fblits([(mask, box) for box in boxes])

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        pygame.draw.aacircle(self.surface, colour, centre, radius)

    def polygon(self, corners: np.ndarray, colour: Colour, at: list[Point] | None = None) -> None:
        """Fill ``corners`` (n, 2); with ``at``, once for each of those origins."""
        origin = np.floor(corners.min(axis=0))
        sprite = _polygon((corners - origin).round(1).tobytes(), colour)
        left, top = origin.tolist()
        origins = [(0, 0)] if at is None else at
        self.surface.fblits([(sprite, (left + place[0], top + place[1])) for place in origins])

    def stroke(self, path: np.ndarray, colour: Colour, width: float) -> None:
        self.polygon(ribbon(path, width), colour)
