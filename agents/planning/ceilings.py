"""Policy improvement that passes over most choices (Hastings' temporary action elimination).

A Q-value rises by no more than the values of its successors do. So the last one worked out, plus how far
those values may have risen since, is a ceiling; a choice whose ceiling is below the state's best needs no
second look. The rise is tracked for zones of consecutive states, which is tighter wherever moves are short.
"""

from typing import Any, NamedTuple

import numpy as np

from agents.planning.bellman import backup_rounding, make_greedy, q_value
from agents.planning.moves import Moves
from agents.planning.prefetch import LEAD, prefetch_row
from envs.compiled import inlined, kernel
from envs.markov.rows import EPSILON

ZONE_BITS = 8
# A row no longer than this is as quick to work out as to pass over.
SHORT_ROW = 4


class Ceilings(NamedTuple):
    """No Q-value is above its choice's entry in ``bases`` plus its zone's in ``drifts``.

    Attributes:
        bases: empty if the model's rows are short.
        seconds: for each state, a base that serves for all its choices but the policy's.
        shift: state ``s`` is in zone ``s >> shift``.
        reach: (zones, 2), the first and the last zone that each can step into.
        aheads: the most that the future adds to a reward in each zone, which is a second ceiling.
        at_end: the value of the episode's end and its rise, 0; or -inf if there is no end.
        peaks, rivals, owners: room to work in.
    """

    bases: np.ndarray
    seconds: np.ndarray
    drifts: np.ndarray
    shift: int
    reach: np.ndarray
    aheads: np.ndarray
    at_end: float
    rounding: float
    peaks: np.ndarray
    rivals: np.ndarray
    owners: np.ndarray

    @staticmethod
    def of(moves: Moves) -> "Ceilings":
        """For values of 0."""
        shift = max(moves.n_states.bit_length() - ZONE_BITS, 4)
        n_zones = ((moves.n_states - 1) >> shift) + 1
        reach = np.empty((n_zones, 2), np.int64)
        _find_reach(moves, shift, reach)
        at_end = 0.0 if moves.ends.any() else -np.inf
        drifts, aheads = np.zeros((2, n_zones))
        room = np.empty((n_zones, 2)), *np.empty((2, moves.rewards.size), np.uint64)
        bases = moves.rewards.copy() if moves.chances.size > SHORT_ROW * moves.rewards.size else np.empty(0)
        seconds = np.full(moves.n_states, np.inf)
        return Ceilings(bases, seconds, drifts, shift, reach, aheads, at_end, backup_rounding(moves), *room)

    def heights(self, moves: Moves) -> np.ndarray | None:
        """The ceiling of each choice, if they were kept."""
        if not self.bases.size:
            return None
        heights = self.drifts.repeat(np.diff(moves.first[: -1 : 1 << self.shift], append=self.bases.size))
        heights += self.bases
        return heights


@kernel
def improve(
    moves: Moves,
    values: np.ndarray,
    ceilings: Ceilings,
    policy: np.ndarray,
    best: np.ndarray,
    known: bool | np.bool_,
) -> float:
    """`make_greedy`, for less work. The policy's own Q-values may be ``known``, and in ``best``, already.

    A zone's rivals to the policy are listed first and worked out afterwards, so no branch waits for memory.
    """
    if not ceilings.bases.size:
        return make_greedy(moves, values, policy, best)
    bases, rivals, owners, change = ceilings.bases, ceilings.rivals, ceilings.owners, 0.0
    for zone in range(ceilings.drifts.size):
        begin, end = _states_of(zone, ceilings.shift, values.size)
        drift, ahead, n_rivals = ceilings.drifts[zone], ceilings.aheads[zone], np.uint64(0)
        for state in range(begin, end):
            held = np.uint64(policy[state])
            if not known:
                prefetch_row(moves, policy[min(int(np.int64(state)) + LEAD, values.size - 1)])
                best[state] = q_value(moves, held, values)
            top, second = best[state], -np.inf
            if ceilings.seconds[state] + drift > top:
                bases[held] = -np.inf
                for choice in range(
                    np.uint64(moves.first[state]), np.uint64(moves.first[state + np.uint64(1)])
                ):
                    base = bases[choice] = min(bases[choice], moves.rewards[choice] + (ahead - drift))
                    rivals[n_rivals], owners[n_rivals] = choice, state
                    n_rivals += np.uint64(base + drift > top)
                    second = max(second, base)
                bases[held], ceilings.seconds[state] = top - drift, second
        listed = rivals[:n_rivals]
        for turn in range(len(listed)):
            prefetch_row(moves, listed[min(turn + LEAD, len(listed) - 1)])
            rival, owner = rivals[turn], owners[turn]
            q, leader, lead = q_value(moves, rival, values), policy[owner], best[owner]
            bases[rival] = q - drift
            policy[owner], best[owner] = np.int64(rival) if q > lead else leader, max(lead, q)
        for state in range(begin, end):
            change = max(change, abs(best[state] - values[state]))
    return change


@kernel
def lift(ceilings: Ceilings, old: np.ndarray, new: np.ndarray, discount: float) -> float:
    """Keep the ceilings true as the values go from ``old`` to ``new``. Returns the largest value's size."""
    drifts, peaks, scale = ceilings.drifts, ceilings.peaks, 0.0
    for zone in range(drifts.size):
        rise = top = ceilings.at_end
        begin, end = _states_of(zone, ceilings.shift, new.size)
        for state in range(begin, end):
            rise, top = max(rise, new[state] - old[state]), max(top, new[state])
            scale = max(scale, max(abs(new[state]), abs(old[state])))
        peaks[zone, 0], peaks[zone, 1] = rise, top
    for zone in range(drifts.size):
        rise = top = ceilings.at_end
        for other in range(ceilings.reach[zone, 0], ceilings.reach[zone, 1] + 1):
            rise, top = max(rise, peaks[other, 0]), max(top, peaks[other, 1])
        doubt = 2 * ceilings.rounding * scale + 2 * EPSILON * abs(drifts[zone])
        drifts[zone] += discount * rise + doubt
        ceilings.aheads[zone] = discount * top + 2 * doubt
    return scale


@inlined
def _states_of(zone: int, shift: int, n_states: int) -> tuple[Any, Any]:
    return np.uint64(zone << shift), np.uint64(min((zone + 1) << shift, n_states))


@kernel
def _find_reach(moves: Moves, shift: int, reach: np.ndarray) -> None:
    last = moves.first.size - 2
    for zone in range(len(reach)):
        low = high = np.int32(zone << shift)
        for state in range(zone << shift, min((zone + 1) << shift, last + 1)):
            begin, end = moves.offsets[moves.first[state]], moves.offsets[moves.first[state + 1]]
            for entry in range(np.uint64(begin), np.uint64(end)):
                low, high = min(low, moves.targets[entry]), max(high, moves.targets[entry])
            if 2 * (high - low) > last:  # too wide to be worth reading on
                low, high = np.int32(0), np.int32(last)
                break
        reach[zone, 0], reach[zone, 1] = low >> shift, high >> shift
