"""The live curves under the panels."""

import math
from typing import Any

import numpy as np
import pygame
from pygame import Rect

from envs.render.canvas import Canvas, text_width
from envs.render.palette import ACTION_COLOURS, MUTED, PLAIN, RULE, number
from ozgym.viewer.activities.base import Chart

LOWEST_POWER = -12
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Ticks = dict[float, str]


def _power(exponent: int) -> str:
    return f"{10.0**exponent:,g}" if -2 <= exponent <= 3 else "10" + str(exponent).translate(SUPERSCRIPTS)


def _log_ticks(lowest: float, highest: float, most: int) -> Ticks:
    """Powers of ten around two logarithms."""
    low = min(math.floor(lowest), math.ceil(highest) - 1)
    step = max(1, math.ceil((highest - low) / most))
    return {power: _power(power) for power in range(low, math.ceil(highest) + step, step)}


def _linear_ticks(highest: float, most: int) -> Ticks:
    """Round numbers from 0 to past ``highest``."""
    unit = 10.0 ** math.floor(math.log10(highest / most))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * most >= highest)
    return {count * step: number(count * step, ",g") for count in range(math.ceil(highest / step) + 1)}


def paint_chart(canvas: Canvas, area: Rect, chart: Chart, size: int) -> None:
    """An infinite height gets a line of its own; the key gives the latest height in figures."""
    line = int(size * 1.45)
    curves = {name: np.array(points, dtype=float) for name, points in chart.curves.items()}
    if not curves:
        canvas.box(area, PLAIN, size / 2, 1)
        canvas.text("There is no curve yet.", area.inflate(-size, 0), size, MUTED)
        return
    for row, (name, points) in enumerate(curves.items()):
        latest = "undefined" if np.isnan(points[-1, 1]) else number(points[-1, 1], ".3g")
        box = Rect(area.left, area.top + row * line, area.width, line)
        canvas.text(f"{name}: {latest}", box, size, ACTION_COLOURS[row], "midleft", bold=True, cut=True)
        if chart.log_counts:
            points[:, 0] = np.log10(points[:, 0])
        else:
            points[:, 1] = np.log10(np.maximum(points[:, 1], 10.0**LOWEST_POWER))

    xs, ys = np.concatenate(list(curves.values())).T
    endless = bool(np.isposinf(ys).any())
    ys = ys[np.isfinite(ys)] if np.isfinite(ys).any() else np.zeros(1)
    top = area.top + len(curves) * line + size * 3 // 4
    plot = Rect(area.left + size * 3.6, top, area.width - size * 5.2, area.bottom - top - line - size // 4)
    rows = max(1, min(4, plot.height // line - 1 - endless))
    if chart.log_counts:
        x_ticks, y_ticks = _log_ticks(0, max(xs.max(), 2), 6), _linear_ticks(max(ys.max(), 0) or 1.0, rows)
    else:
        x_ticks, y_ticks = _linear_ticks(max(xs.max(), 5), 5), _log_ticks(ys.min(), ys.max(), rows)
    if endless:
        *_, below, highest = y_ticks
        y_ticks[2 * highest - below] = "∞"

    def across(x: np.ndarray | float) -> Any:
        return np.interp(x, [min(x_ticks), max(x_ticks)], [plot.left, plot.right])

    def up(y: np.ndarray | float) -> Any:
        return np.interp(y, [min(y_ticks), max(y_ticks)], [plot.bottom, plot.top])

    for y, label in y_ticks.items():
        canvas.fill((plot.left, float(up(y)), plot.width, 1), RULE if y == min(y_ticks) else PLAIN)
        box = Rect(area.left, float(up(y)) - line // 2, size * 3.3, line)
        canvas.text(label, box, size - 2, MUTED, "midright")
    unit = Rect(0, area.top, text_width(chart.counted, size - 2), line)
    unit.bottomleft = area.left, area.bottom + size // 4
    taken = canvas.text(chart.counted, unit, size - 2, MUTED) or unit
    for x, label in x_ticks.items():
        box = Rect(0, unit.top, text_width(label, size - 2), line)
        box.centerx = int(across(x))
        if box.left > taken.right + size // 2:
            taken = canvas.text(label, box.clamp(area.inflate(0, size)), size - 2, MUTED) or taken
    for colour, points in zip(ACTION_COLOURS, curves.values(), strict=False):
        path = np.column_stack([across(points[:, 0]), up(points[:, 1])])[~np.isnan(points[:, 1])]
        if len(path) > 1:
            for offset in np.linspace(-1, 1, size // 8 + 2) * size / 26:  # smooth lines are one pixel wide
                for shift in (offset, 0), (0, offset):
                    pygame.draw.aalines(canvas.surface, colour, False, (path + shift).tolist())
        if len(path):
            canvas.disc(path[-1].tolist(), size / 4, colour)
