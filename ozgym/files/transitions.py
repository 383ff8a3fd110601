"""Models from tables: a list of transitions, or a square matrix."""

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from envs.markov.chain import MarkovChain
from envs.markov.labels import Labels
from envs.markov.limits import check_size
from envs.markov.mdp import MDP
from envs.markov.outcomes import Dynamics
from envs.markov.rows import ROW_SUM_TOLERANCE, offsets_of, reduce_rows
from ozgym.files.cells import key_of
from ozgym.files.table import Table

# Each column's name, then what else it may be called.
STATE = "state", "from", "from_state", "current_state"
ACTION = "action", "actions"
NEXT_STATE = "next_state", "to", "to_state", "next"
PROBABILITY = "probability", "prob", "p", "chance"
REWARD = "reward", "rewards"
TERMINATED = "terminated", "terminal", "done"
LABEL_NAMES = STATE + ACTION + NEXT_STATE
COLUMNS = STATE, ACTION, NEXT_STATE, PROBABILITY, REWARD, TERMINATED
NAMES = [name for names in COLUMNS for name in names]


def is_matrix(table: Table) -> bool:
    """Whether the names that head the columns head the rows too. The only other kind is a list."""
    columns = [table.find(*names) for names in (NEXT_STATE, PROBABILITY)]
    if None not in columns:
        return False
    if set(map(str.casefold, table.texts(0)[1])) & set(map(str.casefold, filter(None, table.header[1:]))):
        return True
    if columns == [None, None]:
        raise ValueError(
            f"{table.source}, row {len(table.preamble) + 1}: the header needs the columns state, action, "
            "next_state, probability and reward; or, for a square matrix, the labels of the first column"
        )
    return False


def has_actions(table: Table) -> bool:
    return _optional(table, ACTION) is not None


def process_from(table: Table, **options: Any) -> MDP:
    """The decision process that ``table`` lists. ``options`` are those of `MDP`."""
    table.column(*REWARD)
    (chosen,), actions = table.labels(table.column(*ACTION))
    states, dynamics = _dynamics(table, chosen, actions)
    _check_start(table, states, options["start"])
    legal = np.diff(dynamics.offsets).reshape(len(states), -1) > 0
    return MDP(states, Labels(actions, "action"), dynamics, legal, terminal=~legal.any(axis=1), **options)


def chain_from(table: Table, **options: Any) -> MarkovChain:
    """The chain that ``table`` lists. A state with no rows, where the chain ends, absorbs."""
    states, (offsets, chances, targets, rewards, ends) = _dynamics(table, np.zeros(len(table), int), [""])
    _check_start(table, states, options["start"])
    matrix = sparse.csr_array((chances, targets, offsets), shape=(len(states), len(states)))
    matrix += sparse.diags_array((np.diff(offsets) == 0).astype(float))
    pay = reduce_rows(chances * rewards, offsets)
    goes_on = (matrix.diagonal() < 1 - ROW_SUM_TOLERANCE) | (pay != 0)
    if (unended := targets[ends & goes_on[targets]]).size:
        raise ValueError(
            f"{table.source}: a row terminates in {states[unended[0]]!r}, but the chain goes on from there; "
            "end in a state that has no rows of its own"
        )
    return MarkovChain(matrix, states=states, rewards=None if table.find(*REWARD) is None else pay, **options)


def chain_from_matrix(table: Table, **options: Any) -> MarkovChain:
    """A row is today's state and a column is tomorrow's. An empty cell is 0; notes may stand beside."""
    (codes,), states = table.labels(0)
    table.refuse(codes != np.arange(len(table)), 0, "state '{}' has a row already; give each state one")
    spellings = {state.casefold(): state for state in states} | {state: state for state in states}
    named = {
        column: spellings.get(name) or spellings.get(name.casefold(), name)
        for column, name in enumerate(table.header[1:], 1)
        if name.casefold() in spellings or np.isfinite(table.values(column)).any()
    }
    headings = list(named.values())
    if sorted(headings) != sorted(states):
        odd = sorted(set(headings) ^ set(states)) or [name for name in states if headings.count(name) > 1]
        raise ValueError(
            f"{table.source}: {odd[0]!r} must head one row and one column of the square matrix, "
            "whose labels go in its first row and first column"
        )
    column_of = {name: column for column, name in named.items()}
    matrix = np.column_stack([_chances(table, column_of[state], empty=0.0) for state in states])
    wrong = np.abs(matrix.sum(axis=1) - 1) > ROW_SUM_TOLERANCE
    if wrong.any():
        row, transposed = wrong.argmax(), np.allclose(matrix.sum(axis=0), 1)
        advice = "the columns do, so swap rows and columns" if transposed else _advice(matrix[row].sum())
        raise ValueError(
            f"{table.place(row)}: the probabilities from {states[row]!r} sum to {matrix[row].sum():.10g}, "
            f"not 1; {advice}"
        )
    _check_start(table, Labels(states), options["start"])
    return MarkovChain(matrix, states=states, **options)


def _dynamics(table: Table, chosen: np.ndarray, actions: Sequence[str]) -> tuple[Labels, Dynamics]:
    """The states, in the order first seen, and the rows sorted by state and by the ``chosen`` action."""
    (sources, targets), states = table.labels(table.column(*STATE), table.column(*NEXT_STATE))
    chances = _chances(table, table.column(*PROBABILITY))
    reward, flag = _optional(table, REWARD), _optional(table, TERMINATED)
    rewards = np.zeros(len(table)) if reward is None else table.numbers(reward)
    ends = np.zeros(len(table), dtype=bool) if flag is None else table.flags(flag)
    for labels in states, actions:
        table.warn_of_lookalikes(labels)
    table.warn_of_unread(*(table.find(*names) for names in COLUMNS))

    has_rows = np.bincount(sources, minlength=len(states)) > 0
    if (lost := ~has_rows[targets] & ~ends & (chances > 0)).any():
        state = states[targets[lost.argmax()]]
        nearest = difflib.get_close_matches(state, states[: min(has_rows.sum(), 10_000)], n=1)
        raise ValueError(
            f"{table.place(lost.argmax())}: state {state!r} is reached but has no rows of its own; give it "
            "some, or write true under 'terminated' in every row that leads to it"
            + (f" (or did you mean {nearest[0]!r}?)" if nearest else "")
        )

    check_size(n_pairs := len(states) * len(actions), "pairs of a state and an action")
    pairs = sources * len(actions) + chosen
    sums = np.bincount(pairs, chances)
    if (wrong := (np.abs(sums - 1) > ROW_SUM_TOLERANCE)[pairs]).any():
        row = wrong.argmax()
        action = f", action {actions[chosen[row]]!r}" if actions[0] else ""
        total = sums[pairs[row]]
        hint = ", or name a column 'action'" if total > 1.5 and not action else ""
        raise ValueError(
            f"{table.place(row)}: the probabilities of state {states[sources[row]]!r}{action} sum to "
            f"{total:.10g}, not 1; {_advice(total)}{hint}"
        )
    order = np.argsort(pairs, kind="stable")
    offsets = offsets_of(np.bincount(pairs, minlength=n_pairs))
    return Labels(states), Dynamics(offsets, chances[order], targets[order], rewards[order], ends[order])


def _check_start(table: Table, states: Labels, start: Any) -> None:
    if isinstance(start, str) and start not in states:
        raise ValueError(f"{table.source}: the start {start!r} is none of the states, which are {states}")


def _chances(table: Table, column: int, empty: float | None = None) -> np.ndarray:
    chances = table.numbers(column, empty)
    outside = (chances < 0) | (chances > 1 + ROW_SUM_TOLERANCE)
    table.refuse(outside, column, "{} is not a probability; write one from 0 to 1, or a percentage with %")
    return chances


def _advice(total: float) -> str:
    if abs(total - 1) < 0.011:
        return "if they are rounded, write fractions such as 1/3"
    return "look for an outcome that is " + ("missing or misspelt" if total < 1 else "listed twice")


def _optional(table: Table, names: Sequence[str]) -> int | None:
    """A column that may be absent. A near miss is refused, since ignoring it would change the problem."""
    column = table.find(*names)
    if column is None:
        for name in table.header:
            if difflib.get_close_matches(key_of(name), names[:1], cutoff=0.75):
                raise ValueError(
                    f"{table.source}: rename column {name!r} to {names[0]!r}, or to something unlike it"
                )
    return column
