"""The line under a picture that explains its colours."""

import numpy as np
import pygame
from pygame import Rect

from envs.render.canvas import SMALLEST_TEXT, Canvas, text_width
from envs.render.painter import Painter, Scene
from envs.render.palette import MISTAKE, MUTED, SHADES, Heat


def paint_legend(
    canvas: Canvas, area: Rect, painter: Painter, scene: Scene, quantity: str, size: int
) -> None:
    """The scale of ``quantity`` and then the painter's key, centred, in type of at most ``size``."""
    marks = [("not optimal", MISTAKE)] if scene.mistakes is not None and scene.mistakes.any() else []
    entries = [*marks, *painter.key(scene)]
    heat, bar = scene.heat, 8 * size
    before, after = f"{quantity}   {heat.label(heat.low)}", heat.label(heat.high)
    scale = 0 if scene.values is None else text_width(before, size) + bar + text_width(after, size) + 3 * size
    spans = (text_width(name, size) + int((2.6 if colour else 1.2) * size) for name, colour in entries)
    widths = np.cumsum([scale, *spans]).tolist()
    if widths[-1] - size > area.width:
        if size > SMALLEST_TEXT:
            paint_legend(canvas, area, painter, scene, quantity, size - 1)
            return
        if not (widths := [width for width in widths if width - size <= area.width]):
            return
    left = area.centerx - (widths[-1] - 3 * size // 2) // 2

    def write(text: str, x: int) -> int:
        width = text_width(text, size)
        canvas.text(text, (x, area.top, width, area.height), size, MUTED)
        return x + width

    if scale:
        strip = Rect(write(before, left) + size // 2, area.centery - size * 0.4, bar, size * 0.8)
        _paint_scale(canvas, strip, heat)
        write(after, strip.right + size // 2)
    for (name, colour), offset in zip(entries, widths[:-1], strict=False):
        if colour:
            canvas.box((left + offset, area.centery - size // 2, size, size), colour, size / 4)
        write(name, left + offset + (int(1.4 * size) if colour else 0))


def _paint_scale(canvas: Canvas, strip: Rect, heat: Heat) -> None:
    values = np.linspace(heat.low, heat.high, strip.width)
    if heat.logarithmic:
        values = np.geomspace(1 + heat.low, 1 + heat.high, strip.width) - 1
    row = pygame.surfarray.make_surface(np.array(SHADES)[heat.shades(values)][:, None])
    canvas.surface.blit(pygame.transform.scale(row, strip.size), strip)
