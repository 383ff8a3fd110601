"""The viewer's modes, and which of them a problem has."""

from typing import NamedTuple

from agents.learning.rules import LEARNERS
from envs.markov.layout import BoardLayout
from envs.markov.mdp import MDP
from ozgym.viewer.activities.base import Activity, Subject
from ozgym.viewer.activities.flowing import Flowing
from ozgym.viewer.activities.learning import Learning
from ozgym.viewer.activities.planning import PLANNERS, Planning
from ozgym.viewer.activities.playing import Driving, Duel, Watching

VIEWS = {"values": "Values", "q": "Q", "policy": "Policy", "visits": "Visits"}


class Mode(NamedTuple):
    """``speed`` is in steps a second at first; at 0, only the user moves things on."""

    methods: dict[str, type[Activity]]
    speed: int
    views: tuple[str, ...] = tuple(VIEWS)
    sliders: tuple[str, ...] = ()


def modes_for(mdp: MDP, subject: Subject) -> dict[str, Mode]:
    """The first is the one to open in."""
    flow = Mode({"flow": Flowing}, 1, ("values",))
    if subject.chain is not None:
        return {"flow": flow}
    on_board = isinstance(mdp.layout, BoardLayout)
    games: dict[str, type[Activity]] = {"against-the-optimum": Duel} if on_board else {}
    modes = {
        "plan": Mode(dict.fromkeys(PLANNERS, Planning), 2, ("values", "q", "policy")),
        "learn": Mode(dict.fromkeys(LEARNERS, Learning), 100, sliders=("exploration", "step_size")),
        "play": Mode(games | {"teach-q-learning": Driving}, 0, sliders=("step_size",)),
    }
    if not on_board:  # which shows too few of its states to see anything flow
        modes["flow"] = flow
    return modes if subject.policy is None else {"agent": Mode({"agent": Watching}, 2)} | modes
