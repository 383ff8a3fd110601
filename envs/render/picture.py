"""Still pictures of a policy or a chain."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pygame
from PIL import Image
from pygame import Rect

from envs.atomic import atomic_write
from envs.markov.mdp import MDP
from envs.render.canvas import Canvas
from envs.render.legend import paint_legend
from envs.render.painter import Scene
from envs.render.painters import as_model, painter_for
from envs.render.palette import MUTED, Heat
from envs.render.window import open_window, present

if TYPE_CHECKING:
    from envs.markov.chain import MarkovChain

SMALLEST_SIDE, LARGEST_SIDE = 120, 8_192
MARGIN, TITLE, SUBTITLE, LEGEND = 24, 38, 28, 40


class Picture:
    """A finished image. A notebook shows it as it is.

    Attributes:
        array: uint8 (height, width, 3).
    """

    def __init__(self, array: np.ndarray, title: str = "") -> None:
        self.array = array
        self.title = title

    @staticmethod
    def format_of(path: str | Path) -> str:
        kind = Image.registered_extensions().get(Path(path).suffix.lower())
        if kind is None or kind not in Image.SAVE:
            raise ValueError(f"{path}: a picture's name must end in a format such as .png, .jpg or .pdf")
        return kind

    def save(self, path: str | Path) -> None:
        """Write the format that the name ends in, such as .png, .jpg or .pdf."""
        kind = self.format_of(path)
        with atomic_write(path) as file:
            Image.fromarray(self.array).save(file, kind)

    def show(self) -> None:
        """Open a window, until it is closed or Escape is pressed."""
        surface = pygame.surfarray.make_surface(self.array.swapaxes(0, 1))
        window = open_window(self.title or "ozgym", surface.size, "use save('picture.png') instead")
        try:
            while True:
                present(window, surface)
                event = pygame.event.wait(250)
                if (
                    event.type in (pygame.QUIT, pygame.WINDOWCLOSE)
                    or event.dict.get("key") == pygame.K_ESCAPE
                ):
                    return
        finally:
            window.destroy()

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        Image.fromarray(self.array).save(file, "PNG")
        return file.getvalue()

    def __repr__(self) -> str:
        return f"Picture({self.array.shape[1]} x {self.array.shape[0]})"


def draw_policy(
    mdp: MDP,
    values: np.ndarray | None = None,
    chosen: np.ndarray | None = None,
    title: str = "",
    size: tuple[int, int] | None = None,
    *,
    q_values: np.ndarray | None = None,
    mistakes: np.ndarray | None = None,
    wedges: bool = False,
) -> Picture:
    """Draw ``values`` (S,) and the ``chosen`` actions (S, A: bool or chances) on the model's layout.

    A second line of ``title`` is set smaller. ``mistakes`` (S,) marks states. ``q_values`` (S, A) fill a
    board's squares, and with ``wedges`` they take the place of the values on any layout.
    """
    values = _shaped(values, (mdp.n_states,), "values")
    q_values = _shaped(q_values, mdp.legal.shape, "q_values")
    if wedges and q_values is None:
        raise ValueError("wedges show Q-values, so they need q_values")
    coloured = q_values if wedges else values
    scene = Scene(
        values,
        _shaped(chosen, mdp.legal.shape, "chosen"),
        Heat() if coloured is None else Heat.of(coloured, mdp.terminal),
        q_values,
        wedges,
        _shaped(mistakes, (mdp.n_states,), "mistakes"),
    )
    return _compose(mdp, scene, title, "Q-value" if wedges else "value", size)


def draw_chain(chain: MarkovChain, title: str = "", size: tuple[int, int] | None = None) -> Picture:
    """Draw a chain, with the share of time that it spends in each state, in the long run from its start."""
    shares = chain.long_run_distribution()
    return _compose(
        as_model(chain), Scene(shares, heat=chance_heat(shares)), title, "share of time in the long run", size
    )


def chance_heat(chances: np.ndarray) -> Heat:
    highest = float(chances.max())
    return Heat(0.0, highest, ".3f" if highest >= 0.02 else ".2g")


def checked_size(size: Any, smallest: tuple[int, int] = (SMALLEST_SIDE, SMALLEST_SIDE)) -> tuple[int, int]:
    sides = np.asarray(size)
    if (
        sides.shape != (2,)
        or sides.dtype.kind not in "iu"
        or (sides < smallest).any()
        or sides.max() > LARGEST_SIDE
    ):
        raise ValueError(
            f"a size is a width and a height in pixels, from {smallest[0]}x{smallest[1]} "
            f"to {LARGEST_SIDE}x{LARGEST_SIDE}, not {size!r}"
        )
    return int(sides[0]), int(sides[1])


def _shaped(array: Any, shape: tuple[int, ...], name: str) -> np.ndarray | None:
    if array is not None and np.shape(array) != shape:
        raise ValueError(f"{name} needs shape {shape}, not {np.shape(array)}")
    return None if array is None else np.asarray(array)


def _compose(mdp: MDP, scene: Scene, title: str, quantity: str, size: tuple[int, int] | None) -> Picture:
    painter = painter_for(mdp)
    heading, _, subheading = title.partition("\n")
    above = TITLE * bool(heading) + SUBTITLE * bool(subheading) + MARGIN // 3 * bool(title)
    natural = (
        max(painter.size[0], 560) + 2 * MARGIN,
        max(painter.size[1], 40) + above + LEGEND + 3 * MARGIN // 2,
    )
    width, height = natural if size is None else checked_size(size)
    scale = min(width / natural[0], height / natural[1]) ** 0.5 if size else 1.0

    canvas = Canvas.blank((width, height))
    page = Rect(0, 0, width, height).inflate(-2 * MARGIN * scale, -1.5 * MARGIN * scale)
    canvas.text(heading, (page.left, page.top, page.width, TITLE * scale), 24 * scale, bold=True, cut=True)
    line = page.left, page.top + TITLE * scale * bool(heading), page.width, SUBTITLE * scale
    canvas.text(subheading, line, 16 * scale, MUTED, cut=True)
    body = Rect(page.left, page.top + above * scale, page.width, page.height - (above + LEGEND) * scale)
    painter.paint(canvas, body, scene)
    footer = Rect(page.left, body.bottom + 8 * scale, page.width, (LEGEND - 8) * scale)
    paint_legend(canvas, footer, painter, scene, quantity, max(9, int(14 * scale)))
    return Picture(canvas.array(), heading)
