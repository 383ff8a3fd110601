"""A state's equation, with the numbers filled in."""

from typing import NamedTuple

import numpy as np

from envs.markov.chain import MarkovChain
from envs.markov.mdp import MDP
from envs.render.painter import name_state
from envs.render.palette import number

MOST_LINES, MOST_TERMS = 5, 12
LONGEST_ARGUMENT = 18


class Line(NamedTuple):
    """``name`` = the sum of ``n_terms`` terms, of which ``terms`` are the first, = ``total``."""

    name: str
    terms: list[str]
    n_terms: int
    total: float
    stressed: bool = False


class Equation(NamedTuple):
    heading: str
    lines: list[Line]
    conclusion: str


def _figure(value: float) -> str:
    text = number(value, ".3g" if abs(value) < 10 else ".5g")
    return f"({text})" if value < 0 else text


def _argument(mdp: MDP, state: int) -> str:
    name = name_state(mdp, state)
    if len(name) > LONGEST_ARGUMENT:
        return "(s)"
    return name if isinstance(mdp.states[state], tuple) else f"({name})"


def bellman(mdp: MDP, values: np.ndarray, state: int, most_actions: int = MOST_LINES) -> Equation:
    """One backup of ``values`` at ``state``, with a line for each of its best actions."""
    offsets, chances, next_states, rewards, terminated = mdp.dynamics
    actions = np.flatnonzero(mdp.legal[state])
    rows = [slice(*offsets[pair : pair + 2]) for pair in state * mdp.n_actions + actions]
    totals = []
    for row in rows:
        ahead = np.where(terminated[row] | (mdp.discount == 0), 0.0, values[next_states[row]])
        with np.errstate(invalid="ignore"):
            totals.append(float(chances[row] @ (rewards[row] + mdp.discount * ahead)))
    best = max(totals)

    lines = []
    for index in sorted(np.argsort(np.negative(totals), kind="stable")[:most_actions]):
        action = mdp.actions[actions[index]]
        outcomes = sorted(mdp.outcomes(mdp.states[state], action), key=lambda outcome: -outcome.probability)
        terms = []
        for chance, target, reward, ends in outcomes[:MOST_TERMS]:
            later = f"({number(reward)} + {mdp.discount:g}×{_figure(values[mdp.state_index(target)])})"
            terms.append(f"{number(chance, '.3g')}×{_figure(reward) if ends else later}")
        lines.append(
            Line(str(action), terms, len(outcomes), totals[index], bool(np.isclose(totals[index], best)))
        )

    among = f" of all {len(actions):,} actions" if len(actions) > len(lines) else ""
    shown = f"{name_state(mdp, state)} shows {number(values[state])}"
    conclusion = f"The best{among} gives {number(best)}; state {shown}."
    return Equation(
        f"V{_argument(mdp, state)} = max over actions of Σ chance × (reward + discount × V(next))",
        lines,
        conclusion,
    )


def balance(mdp: MDP, chain: MarkovChain, chances: np.ndarray, state: int) -> Equation:
    """Where the probability of being in ``state`` one step later comes from, in a ``chain`` on the model."""
    arriving = np.flatnonzero(chain.matrix.indices == state)
    sources = np.searchsorted(chain.matrix.indptr, arriving, side="right") - 1
    moves = chain.matrix.data[arriving]
    flows = chances[sources] * moves
    lines = [
        Line(
            f"from {name_state(mdp, sources[i])}",
            [f"{_figure(chances[sources[i]])}×{_figure(moves[i])}"],
            1,
            flows[i],
        )
        for i in np.argsort(-flows, kind="stable")[:MOST_LINES]
    ]
    heading = f"next p{_argument(mdp, state)} = Σ p(from) × chance of the move"
    among = f", from {sources.size:,} states" if sources.size > len(lines) else ""
    return Equation(
        heading, lines, f"In all {number(flows.sum())}{among}; now it is {number(chances[state])}."
    )
