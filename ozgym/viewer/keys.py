"""The keys. One table serves both the keyboard and the list on the screen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from envs.markov.layout import DOWN, LEFT, RIGHT, UP, BoardLayout, GridLayout
from ozgym.viewer.session import Session

ARROWS = {"↑": UP, "→": RIGHT, "↓": DOWN, "←": LEFT}


class Binding(NamedTuple):
    """Keys that belong together, each with its command."""

    meaning: str
    commands: dict[str, Callable[[], object]]

    @property
    def shown(self) -> str:
        keys = list(self.commands)
        return f"{keys[0]}–{keys[-1]}" if len(keys) > 4 else " ".join(keys)


def session_keys(session: Session) -> list[Binding]:
    """The keys that apply just now."""
    if session.quitting:
        return [
            Binding("save and quit", {"S": session.save_and_quit}),
            Binding("discard", {"D": session.discard_and_quit}),
            Binding("go back", {"Esc": session.stay}),
        ]

    def slide(slider: str, down: str, up: str) -> Binding:
        return Binding(
            slider, {down: partial(session.nudge, slider, -1), up: partial(session.nudge, slider, 1)}
        )

    mode, editable = session.mode, session.draft.grid is not None
    offered = [
        (mode.speed, Binding("run", {"Space": session.toggle_running})),
        (mode.speed, Binding("step", {"N": session.step})),
        (True, Binding("restart", {"R": session.restart})),
        (len(session.modes) > 1, Binding("mode", {"Tab": session.next_mode})),
        (len(mode.methods) > 1, Binding("algorithm", {"A": session.next_method})),
        (len(mode.views) > 1, Binding("view", {"V": session.next_view})),
        (True, Binding("one panel or two", {"O": session.toggle_compare})),
        (mode.speed, slide("speed", "[", "]")),
        ("discount" in session.sliders(), slide("discount", ",", ".")),
        (editable, Binding("brush", {"B": session.next_brush})),
        (editable, Binding("undo", {"Z": session.undo})),
        (editable, Binding("save map", {"S": session.save})),
    ]
    moves = _moves(session) if session.mode_name == "play" else []
    return moves + [binding for applies, binding in offered if applies]


def _moves(session: Session) -> list[Binding]:
    """Arrows on a grid and digits on a board; else digits for a few named actions, or a selection."""
    mdp = session.mdp
    acts = [partial(session.choose, action) for action in range(min(mdp.n_actions, 9))]
    match mdp.layout:
        case GridLayout(moves=moves) if sorted(moves) == sorted(ARROWS.values()) and mdp.n_actions == 4:
            return [Binding("move", {key: acts[moves.index(move)] for key, move in ARROWS.items()})]
        case BoardLayout():
            return [Binding("mark a square, or click it", {str(i): act for i, act in enumerate(acts, 1)})]
    if mdp.n_actions <= 4 and all(isinstance(name, str) for name in mdp.actions):
        return [Binding(mdp.actions[i][:16], {str(i + 1): act}) for i, act in enumerate(acts)]
    return [
        Binding("select", {"←": partial(session.select_action, -1), "→": partial(session.select_action, 1)}),
        Binding(
            f"take action {mdp.actions[session.selected_action]}"[:30],
            {"Enter": partial(session.choose, session.selected_action)},
        ),
    ]
