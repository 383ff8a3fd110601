"""The column of controls."""

from collections.abc import Callable
from functools import partial

from pygame import Rect

from envs.render.palette import MUTED
from ozgym.viewer.activities.base import TITLES
from ozgym.viewer.draft import BRUSHES
from ozgym.viewer.modes import VIEWS
from ozgym.viewer.session import Session
from ozgym.viewer.widgets import SHELF, Button, Widgets


def paint_sidebar(widgets: Widgets, area: Rect, session: Session, exports: list[Button]) -> None:
    scale, mode = widgets.scale, session.mode
    widgets.canvas.fill(area, SHELF)
    take = _stacker(area.inflate(-28 * scale, -16 * scale), scale)

    def heading(text: str) -> None:
        widgets.canvas.text(text, take(22, 2), 12 * scale, MUTED, "midleft", bold=True)

    if len(mode.methods) > 1:
        name = TITLES[session.method]
        back, on = partial(session.next_method, -1), session.next_method
        widgets.row(take(32), [Button("‹", back), Button(name, on), Button("›", on)], [1, 5.5, 1])
    running = [
        Button("Pause" if session.running else "Run", session.toggle_running, lit=True),
        Button("Step", session.step),
    ]
    widgets.row(take(32), [*(running if mode.speed else []), Button("Restart", session.restart)])

    heading("SHOW")
    if len(mode.views) > 1:
        widgets.row(
            take(28), [Button(VIEWS[v], partial(session.set_view, v), v == session.view) for v in mode.views]
        )
    beside = "The exact answer beside it" if session.mode_name == "flow" else "The optimum beside it"
    widgets.row(take(28), [Button(beside, session.toggle_compare, session.compare)])

    heading("CHANGE")
    for slider in session.sliders():
        widgets.slider(take(40, 2), slider, session.value_of(slider))

    if session.draft.grid is not None:
        heading("A CLICK ON THE MAP SETS")
        brushes = [
            Button(b or "nothing", partial(session.set_brush, b), b == session.brush)
            for b in (None, *BRUSHES)
        ]
        widgets.row(take(28), brushes[:4], [1.25, 1, 1, 1])
        widgets.row(take(28), brushes[4:], [1, 1.25, 1, 1])
        if session.brush_pays:
            widgets.slider(take(40), "amount", session.value_of("amount"))
        widgets.row(
            take(28), [Button("Undo", session.undo), Button("Save map", session.save, session.unsaved)]
        )

    bottom = take(28)
    bottom.bottom = area.bottom - round(10 * scale)
    widgets.row(bottom, exports)


def _stacker(area: Rect, scale: float) -> Callable[..., Rect]:
    """A function that hands out the next strip of ``area``, from the top down."""
    top = float(area.top)

    def take(height: float, gap: float = 6) -> Rect:
        nonlocal top
        strip = Rect(area.left, top, area.width, height * scale)
        top += (height + gap) * scale
        return strip

    return take
