"""The box under the panels: a state's equation, or else what is going on and what to do."""

from pygame import Rect

from envs.render.canvas import SMALLEST_TEXT, Canvas, text_width, wrap
from envs.render.palette import ACCENT, INK, MUTED, RULE, number
from ozgym.viewer.equations import Equation, Line
from ozgym.viewer.session import Session

ROWS = 7
_TOWARDS = "Each step moves Q(s, a) towards\nreward + discount × "
EXPLANATIONS = {
    "value-iteration": "Each sweep sets every V(s) to the maximum over actions of\n"
    "Σ chance × (reward + discount × V(next)).",
    "policy-iteration": "Each round values the policy exactly, then gives each state its best action.",
    "q-learning": f"{_TOWARDS}max Q(next, ·).",
    "sarsa": f"{_TOWARDS}Q(next, next action).",
    "expected-sarsa": f"{_TOWARDS}the mean of Q(next, ·) under its own ε-greedy policy.",
    "double-q": "One of two tables picks the best next action, and the other says what it is worth.",
    "dyna-q": "Q-learning, which after each step also replays steps that it remembers.",
    "teach-q-learning": f"You choose the actions. {_TOWARDS}max Q(next, ·).",
}


def paint_notes(
    canvas: Canvas, area: Rect, session: Session, equation: Equation | None, scale: float
) -> None:
    """A notice takes the last rows."""
    canvas.box(area, RULE, 8 * scale, 1)
    inside = area.inflate(-24 * scale, -12 * scale)
    height = inside.height // ROWS
    rows = [Rect(inside.left, inside.top + i * height, inside.width, height) for i in range(ROWS)]
    size = max(SMALLEST_TEXT, int(min(height / 1.35, 16 * scale)))
    for text in reversed(wrap(session.notice, inside.width * 0.86, size)[:3] if session.notice else []):
        canvas.text(text, rows.pop(), size, ACCENT, "midleft", bold=True, cut=True)
    if equation is not None:
        _paint_equation(canvas, rows, equation, size)
        return
    note = session.answer.report.note
    parts = (
        (note, INK),
        (EXPLANATIONS.get(session.method, ""), MUTED if note else INK),
        (_hint(session), MUTED),
    )
    lines = [
        (line, colour)
        for text, colour in parts
        for paragraph in text.splitlines()
        for line in wrap(paragraph, inside.width, size)
    ]
    for row, (text, colour) in zip(rows, lines, strict=False):
        canvas.text(text, row, size, colour, "midleft", cut=True)


def _hint(session: Session) -> str:
    if session.brush:
        return f"Click or drag on the map to set: {session.brush}. Z undoes it."
    closer = (
        " The wheel zooms, and dragging pans." if session.mdp.n_states > 24 and not session.on_board else ""
    )
    return f"Point at a state to see its equation.{closer}"


def _paint_equation(canvas: Canvas, rows: list[Rect], equation: Equation, largest: int) -> None:
    """All lines are in one size: the largest that shows every term, within reason."""
    for size in range(largest, max(SMALLEST_TEXT, largest * 5 // 6) - 1, -1):
        names = max((text_width(line.name, size, True) for line in equation.lines), default=0)
        names = min(names, rows[0].width // 3)
        room = rows[0].width - names - size
        if all(text_width(_written_out(line, len(line.terms)), size) <= room for line in equation.lines):
            break
    canvas.text(equation.heading, rows[0], largest, INK, "midleft", bold=True, cut=True)
    for row, line in zip(rows[1:], equation.lines, strict=False):
        colour, name = INK if line.stressed else MUTED, Rect(row.topleft, (names, row.height))
        canvas.text(line.name, name, size, colour, "midright", bold=line.stressed, cut=True)
        texts = (_written_out(line, shown) for shown in range(len(line.terms), 0, -1))
        text = next((text for text in texts if text_width(text, size) <= room), number(line.total))
        canvas.text(text, (name.right + size, row.top, room, row.height), size, colour, "midleft")
    for row in rows[1 + len(equation.lines) :][:1]:
        canvas.text(equation.conclusion, row, size, INK, "midleft", cut=True)


def _written_out(line: Line, shown: int) -> str:
    """The first terms, a count of the others, and the total."""
    rest = [f"{line.n_terms - shown} more"] if shown < line.n_terms else []
    return f"{' + '.join([*line.terms[:shown], *rest])} = {number(line.total)}"
