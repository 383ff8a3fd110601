"""Turn a problem written as Python functions or tables into a model's arrays."""

from array import array
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from envs.markov.labels import Labels, in_fixed_order
from envs.markov.limits import check_size
from envs.markov.outcomes import Dynamics, Outcome
from envs.markov.rows import offsets_of

Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]
Parts = tuple[Labels, Labels, Dynamics, np.ndarray, np.ndarray | float]

SIZE_CHECK_INTERVAL = 1 << 16
MAX_YIELDED = 2_000_000


class Recorder:
    """Collects the outcomes of one (state, action) after another, in any order."""

    def __init__(self, state_indices: dict[Hashable, int], actions: Iterable[Hashable] = ()) -> None:
        self.state_indices = state_indices
        self.action_indices = {action: index for index, action in enumerate(actions)}
        self.listed = bool(self.action_indices)
        self.row_states, self.row_actions, self.row_ends = array("q"), array("q"), array("q")
        self.probabilities, self.rewards = array("d"), array("d")
        self.next_states, self.terminated = array("i"), array("b")
        columns = self.probabilities, self.next_states, self.rewards, self.terminated
        self._appenders: list[Callable[[Any], None]] = [column.append for column in columns]
        self._next_size_check = 0

    def record(self, state: Hashable, action: Hashable, outcomes: Iterable[Any]) -> None:
        """Add one row. Each outcome is ``(probability, next state, reward, terminated)``."""
        indices = self.state_indices
        add_probability, add_next_state, add_reward, add_terminated = self._appenders
        for outcome in outcomes:
            try:
                probability, next_state, reward, terminated = outcome
                if probability != 0:
                    add_probability(probability)
                    add_next_state(indices[next_state])
                    add_reward(reward)
                    add_terminated(1 if terminated else 0)
            except KeyError:
                raise _fault(state, action, f"there is no next state {next_state!r}") from None
            except (TypeError, ValueError) as error:
                expected = "(probability, next state, reward, terminated)"
                raise _fault(state, action, f"{outcome!r} is not {expected}: {error}") from None
        if (size := len(self.rewards)) > self._next_size_check:
            check_size(size, "outcomes so far")
            self._next_size_check = size + SIZE_CHECK_INTERVAL
        self.row_states.append(indices[state])
        self.row_actions.append(self.action_indices.setdefault(action, len(self.action_indices)))
        self.row_ends.append(size)

    def parts(self, states: Labels, exit_rewards: np.ndarray | float = 0.0) -> Parts:
        """The arguments of `MDP`, with the rows sorted by state and action."""
        found = list(self.action_indices)
        actions = Labels(self._in_order(found), "action")
        check_size(len(states) * len(actions), "pairs of a state and an action")
        ranks = np.array([actions.index(action) for action in found])
        pairs = np.asarray(self.row_states) * len(actions) + ranks[np.asarray(self.row_actions)]
        rows_per_pair = np.bincount(pairs, minlength=len(states) * len(actions))
        if rows_per_pair.max() > 1:
            state, action = divmod(int(rows_per_pair.argmax()), len(actions))
            raise _fault(states[state], actions[action], "defined twice")

        outcome_pairs = pairs.repeat(np.diff(self.row_ends, prepend=0))
        order = np.argsort(outcome_pairs, kind="stable")
        dynamics = Dynamics(
            offsets_of(np.bincount(outcome_pairs, minlength=rows_per_pair.size)),
            np.asarray(self.probabilities)[order],
            np.asarray(self.next_states)[order],
            np.asarray(self.rewards)[order],
            np.asarray(self.terminated, dtype=bool)[order],
        )
        return states, actions, dynamics, (rows_per_pair > 0).reshape(len(states), -1), exit_rewards

    def _in_order(self, actions: list[Any]) -> list[Any]:
        """Actions as they were listed or found; but numbers that were found go in rising order."""
        found_numbers = not self.listed and all(isinstance(action, int | np.integer) for action in actions)
        return sorted(actions) if found_numbers else actions


def _fault(state: Hashable, action: Hashable, cause: str) -> ValueError:
    return ValueError(f"state {state!r}, action {action!r}: {cause}")


def _listed(state: Hashable, action: Hashable, row: Any) -> list[Any]:
    """What a user's function gave for one pair, as a list. A generator may never end."""
    if type(row) is list:
        return row
    if isinstance(row, Outcome):
        return [row]
    if not isinstance(row, Iterable):
        raise _fault(state, action, f"expected a list of what can follow, not {row!r}")
    items = list(islice(row.items() if isinstance(row, Mapping) else in_fixed_order(row), MAX_YIELDED + 1))
    if len(items) > MAX_YIELDED:
        raise _fault(state, action, f"over {MAX_YIELDED:,} outcomes; if they do end, return them as a list")
    return items


def _action_source(actions: Actions) -> tuple[Iterable[Hashable], Callable[[Any], Iterable[Hashable]]]:
    """The actions that are known beforehand, and the function that gives a state's legal ones."""
    if not isinstance(actions, Iterable):
        return (), lambda state: in_fixed_order(actions(state))
    listed = tuple(Labels(actions, "action"))
    return listed, lambda _: listed


def tabulate(
    states: Iterable[Hashable],
    actions: Actions,
    reward: Callable[[Any], float],
    transition: Callable[[Any, Any], Any],
    terminal: Any,
) -> tuple[Parts, np.ndarray]:
    """Call the course's two functions on every state and action. Also returns the mask of ``terminal``."""
    labels = Labels(states)
    listed, actions_in = _action_source(actions)
    check_size(len(labels) * len(list(listed)), "pairs of a state and an action")
    recorder = Recorder({state: index for index, state in enumerate(labels)}, listed)
    ends = labels.mask(() if terminal is None else terminal)
    rewards = np.empty(len(labels))
    for index, state in enumerate(labels):
        pay = reward(state)
        try:
            rewards[index] = float(pay)
        except (TypeError, ValueError):
            raise ValueError(f"state {state!r}: the reward is {pay!r}, not a number") from None
        for action in () if ends[index] else actions_in(state):
            moves = _listed(state, action, transition(state, action))
            try:
                outcomes = [(chance, target, pay, False) for target, chance in moves]
            except (TypeError, ValueError):
                raise _fault(state, action, f"{moves!r} is not [(next state, probability), ...]") from None
            recorder.record(state, action, outcomes)
    return recorder.parts(labels, rewards[:, None]), ends


def read_table(table: Any, actions: Iterable[Hashable] = ()) -> Parts:
    """Read ``table[state][action]``, where each level is a dict or a list."""

    def items(level: Any) -> Iterable[tuple[Any, Any]]:
        return level.items() if isinstance(level, Mapping) else enumerate(level)

    states = [state for state, _ in items(table)]
    # In Gymnasium's tables the key is the observation, whatever order the dict was filled in.
    labels = Labels(range(len(states)) if set(states) == set(range(len(states))) else states)
    recorder = Recorder({state: index for index, state in enumerate(labels)}, actions)
    for state, rows in items(table):
        for action, outcomes in items(rows):
            recorder.record(state, action, outcomes)
    return recorder.parts(labels)


class _Numbering(dict[Hashable, int]):
    """Numbers each state when it is first looked up."""

    def __init__(self) -> None:
        self.labels: list[Hashable] = []

    def __missing__(self, state: Hashable) -> int:
        self[state] = len(self.labels)
        self.labels.append(state)
        return self[state]


def _candidates(terminal: Any) -> set[Hashable] | None:
    """The states that ``terminal`` may name, unless it is a function. A tuple could be one or several."""
    if terminal is None:
        return set()
    if isinstance(terminal, str) or not isinstance(terminal, Iterable):
        return None if callable(terminal) else {terminal}
    return {*terminal, terminal} if isinstance(terminal, tuple | frozenset) and terminal else set(terminal)


def search(
    start: Any,
    actions: Actions,
    outcomes: Callable[[Any, Any], Iterable[Outcome]],
    terminal: Any,
    max_states: int,
) -> tuple[Parts, np.ndarray]:
    """Breadth-first search. Also returns the mask of the states that it did not go on from."""
    found = _Numbering()
    listed, actions_in = _action_source(actions)
    recorder = Recorder(found, listed)
    stops = _candidates(terminal)
    is_terminal = terminal if stops is None else stops.__contains__
    if not isinstance(start, Mapping | Hashable):
        raise ValueError(f"the start is one hashable state or {{state: chance}}, not {start!r}")
    frontier = deque(found[state] for state in (start if isinstance(start, Mapping) else [start]))
    queued = set(frontier)
    ends = []
    while frontier:
        index = frontier.popleft()
        state = found.labels[index]
        if is_terminal(state):
            ends.append(index)
            continue
        first = len(recorder.next_states)
        for action in actions_in(state):
            recorder.record(state, action, _listed(state, action, outcomes(state, action)))
        for target, terminated in zip(recorder.next_states[first:], recorder.terminated[first:], strict=True):
            if not terminated and target not in queued:
                queued.add(target)
                frontier.append(target)
        if len(found) > max_states:
            raise ValueError(
                f"too large: the search has found {len(found):,} states (the last is {found.labels[-1]!r}), "
                f"and the limit is {max_states:,}; pass max_states= to raise it"
            )
    if stops and stops.isdisjoint(found):
        raise ValueError(f"terminal={terminal!r} names none of the states found, {Labels(found.labels)!r}")
    stopped = np.ones(len(found), dtype=bool)
    stopped[list(queued.difference(ends))] = False
    return recorder.parts(Labels(found.labels)), stopped
