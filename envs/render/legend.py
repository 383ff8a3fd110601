"""The line under a picture that explains its colours."""

import numpy as np
import pygame
from pygame import Rect

from envs.render.canvas import Canvas, text_width
from envs.render.painter import Painter, Scene
from envs.render.palette import MISTAKE, MUTED, SHADES, Heat


def paint_legend(
    canvas: Canvas, area: Rect, painter: Painter, scene: Scene, quantity: str, size: int
) -> None:
    """The scale of ``quantity`` and then the painter's key, centred; what does not fit is left out."""
    entries = painter.key(scene)
    if scene.mistakes is not None and scene.mistakes.any():
        entries = [("not optimal", MISTAKE), *entries]
    heat, bar = scene.heat, 8 * size
    before, after = f"{quantity}   {heat.label(heat.low)}", heat.label(heat.high)
    scale = 0 if scene.values is None else text_width(before, size) + bar + text_width(after, size) + 3 * size
    widths = np.cumsum([scale, *(text_width(name, size) + int(2.6 * size) for name, _ in entries)])
    widths = widths[widths - size <= area.width].tolist()
    if not widths:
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
        canvas.box((left + offset, area.centery - size // 2, size, size), colour, size / 4)
        write(name, left + offset + int(1.4 * size))


def _paint_scale(canvas: Canvas, strip: Rect, heat: Heat) -> None:
    values = np.linspace(heat.low, heat.high, strip.width)
    if heat.logarithmic:
        values = np.geomspace(1 + heat.low, 1 + heat.high, strip.width) - 1
    row = pygame.surfarray.make_surface(np.array(SHADES)[heat.shades(values)][:, None])
    canvas.surface.blit(pygame.transform.scale(row, strip.size), strip)
