"""Questions that a model's graph answers whatever the chances are: who can reach what, and stay where."""

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.links import UNREACHED, Links
from agents.planning.moves import Moves
from envs.compiled import kernel

SAMPLED_STATES, SAMPLED_OUTCOMES = 2_000, 16


def distances(moves: Moves, goals: np.ndarray) -> np.ndarray:
    """The fewest steps in which each state can reach a state marked in ``goals``, or `UNREACHED`."""
    seeds = np.flatnonzero(goals)
    return Links.of(moves).reversed().search(seeds, np.zeros(seeds.size))[1]


def spreads_fast(moves: Moves) -> bool:
    """Whether the states within reach multiply with each step, as they could not on a map or in a queue."""
    wanted = min(moves.n_states // 2, SAMPLED_STATES)
    steps = 2 + int(1.2 * wanted.bit_length())
    found = np.empty(wanted + 1, np.int32)
    return any(
        _can_find(moves, moves.n_states * third // 3, steps, found, np.zeros(moves.n_states, bool))
        for third in range(3)
    )


def heading_for(moves: Moves, allowed: np.ndarray, goals: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """``policy``, except that a state which can reach ``goals`` by ``allowed`` choices heads there."""
    levels = distances(moves.only(allowed), goals)
    own = levels[moves.owners]
    levels = np.where(levels == UNREACHED, levels.max() + 1, levels)
    can_close_in = allowed & moves.any_entry(levels[moves.targets] < moves.per_entry(own))
    # Any choice that can close in would arrive in the end, but the likeliest does so far sooner.
    closest = best_choices(moves, np.where(can_close_in, -(moves.matrix @ levels), -np.inf))
    return np.where(can_close_in[closest], closest, policy)


def made_to_end(moves: Moves, policy: np.ndarray) -> np.ndarray:
    """``policy``, changed in the states from which it would go on for ever undiscounted."""
    if moves.discount < 1 or (ending := moves.ends[policy] > 0).all():
        return policy
    fine = distances(moves.following(policy), ending) != UNREACHED
    if fine.all():
        return policy
    quickest = best_choices(moves, moves.ends)
    exits = ~fine & (moves.ends[quickest] > 0)
    return heading_for(moves, moves.legal, fine | exits, np.where(exits, quickest, policy))


def end_components(moves: Moves, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest sets of states in which ``allowed`` choices can go round for ever, visiting every member.

    Returns the choices that stay inside such a set, and a group number per state. A state that is in no
    set is a group of its own.
    """
    inside = allowed & moves.legal & (moves.ends == 0)
    if not inside.any():
        return inside, np.arange(moves.n_states)
    pruner = _Pruner(moves)
    while True:  # each turn drops a choice
        pruner.prune(inside, np.zeros(moves.n_states, dtype=bool))
        links = Links.of(moves.only(inside))
        groups = links.components(links.reversed())
        leaving = inside & moves.any_entry(groups[moves.targets] != groups[pruner.entry_owners])
        if not leaving.any():
            return inside, groups
        inside &= ~leaving


def sure_to_finish(moves: Moves, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states from which some policy surely ends or reaches ``goals``, and the choices that keep it so."""
    allowed, pruner = moves.legal, None
    while True:  # each turn drops a choice
        sure = (
            distances(moves.only(allowed), goals | moves.any_choice(allowed & (moves.ends > 0))) != UNREACHED
        )
        if sure.all() or not (doomed := allowed & moves.any_entry(~sure[moves.targets])).any():
            return sure, allowed
        allowed &= ~doomed
        pruner = pruner or _Pruner(moves)
        pruner.prune(allowed, goals)


class _Pruner:
    """Drops every choice that can enter a dead end, in one go where searching would peel a layer a time."""

    def __init__(self, moves: Moves) -> None:
        self.owners = moves.owners
        self.entry_owners = moves.per_entry(self.owners)
        self.entering = Links(moves.offsets, moves.targets).reversed(moves.n_states)
        self.moving = moves.any_entry(moves.targets != self.entry_owners) | (moves.ends > 0)

    def prune(self, allowed: np.ndarray, spared: np.ndarray) -> None:
        ways_on = np.bincount(self.owners[allowed & self.moving], minlength=spared.size) + spared
        dead = np.empty_like(ways_on)
        _prune(*self.entering, self.owners, allowed, ways_on, dead)


@kernel
def _can_find(moves: Moves, start: int, steps: int, found: np.ndarray, seen: np.ndarray) -> bool:
    """Whether so many ``steps`` from ``start`` reach enough states to fill ``found``."""
    found[0], seen[start], n_done, n_found = start, True, 0, 1
    for _ in range(steps):
        level_end = n_found
        while n_done < level_end:
            state = found[n_done]
            n_done += 1
            begin, end = moves.offsets[moves.first[state]], moves.offsets[moves.first[state + 1]]
            stride = 1 + (end - begin) // SAMPLED_OUTCOMES
            for entry in range(begin + n_done % stride, end, stride):
                target = moves.targets[entry]
                if not seen[target]:
                    if n_found == found.size:
                        return True
                    found[n_found], seen[target] = target, True
                    n_found += 1
    return n_found == found.size


@kernel
def _prune(
    starts: np.ndarray,
    entering: np.ndarray,
    owners: np.ndarray,
    allowed: np.ndarray,
    ways_on: np.ndarray,
    dead: np.ndarray,
) -> None:
    n_dead = 0
    for state in range(ways_on.size):
        if ways_on[state] == 0:
            dead[n_dead] = state
            n_dead += 1
    while n_dead:
        n_dead -= 1
        state = dead[n_dead]
        for link in range(starts[state], starts[state + 1]):
            choice = entering[link]
            owner = owners[choice]
            if allowed[choice] and owner != state:
                allowed[choice] = False
                ways_on[owner] -= 1
                if ways_on[owner] == 0:
                    dead[n_dead] = owner
                    n_dead += 1
