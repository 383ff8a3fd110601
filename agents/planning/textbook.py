"""Value iteration and policy iteration, as the textbooks give them.

At discount 1 both run on the model with its free loops merged and its infinite values set aside (see
`FinitePart`): on the raw model they could stop at a wrong answer, or never.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from agents.planning.bellman import best_choices
from agents.planning.bracket import tightened
from agents.planning.certificate import certify
from agents.planning.graph import made_to_end
from agents.planning.moves import Moves
from agents.planning.optimiser import Optimiser
from agents.planning.solution import Solution
from agents.planning.tolerance import Tolerance, within_range
from agents.planning.total import FinitePart
from envs.inspection import encoding_of, model_of
from envs.markov.limits import check_count
from envs.markov.rows import EPSILON

MAX_SWEEPS, MAX_ROUNDS = 100_000, 10_000


class Iterate(NamedTuple):
    """``residual`` is the most that one more backup would change. No policy means the greedy one."""

    values: np.ndarray
    policy: np.ndarray | None
    residual: float
    last: bool


def value_iteration(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = MAX_SWEEPS
) -> Solution:
    """Back up every state at once, from values of 0, until the error bound is within ``tol``.

    v(s) <- max over a of  r(s, a) + discount * sum over s' of P(s' | s, a) v(s')
    """
    return next(_Run(problem, discount, tol, max_iterations, every=False).solutions(_value_iterates))


def _value_iterates(moves: Moves) -> Iterator[Iterate]:
    transitions, firsts = moves.matrix, moves.first[:-1]

    @np.errstate(over="ignore")
    def backup(values: np.ndarray) -> np.ndarray:
        """The Bellman equation."""
        q_values = moves.rewards + moves.discount * (transitions @ values)  # one for each state and action
        return np.maximum.reduceat(q_values, firsts)  # each state's greatest

    values = backup(np.zeros(moves.n_states))
    while True:
        improved = backup(values)
        residual = np.abs(within_range(improved) - values).max()
        yield Iterate(values, None, residual, last=not residual > EPSILON * np.abs(values).max())
        values = improved


def policy_iteration(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = MAX_ROUNDS
) -> Solution:
    """Evaluate a policy exactly and make it greedy, in turn, from each state's first legal action."""
    return next(_Run(problem, discount, tol, max_iterations, every=False).solutions(_policy_iterates))


def _policy_iterates(moves: Moves) -> Iterator[Iterate]:
    transitions, tried = moves.matrix, set()
    policy = made_to_end(moves, best_choices(moves, moves.legal.astype(float)))
    while True:
        # Evaluate: solve v = r + discount * P v for this policy.
        values = within_range(moves.following(policy).process().values(moves.discount))
        # Improve: switch wherever another action is better by more than rounding, so that ties cannot cycle.
        q_values = moves.rewards + moves.discount * (transitions @ values)
        greedy = best_choices(moves, q_values)
        gains = q_values[greedy] - q_values[policy]
        improved = made_to_end(moves, np.where(gains > 4 * EPSILON * np.abs(values), greedy, policy))
        tried.add(hash(policy.tobytes()))
        yield Iterate(values, policy, gains.max(), last=hash(improved.tobytes()) in tried)
        policy = improved


def iterate_values(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = MAX_SWEEPS
) -> Iterator[Solution]:
    """The values after each sweep of `value_iteration`, with the policy that is greedy for them."""
    return _Run(problem, discount, tol, max_iterations, every=True).solutions(_value_iterates)


def iterate_policies(
    problem: Any, discount: float | None = None, tol: float | None = None, max_iterations: int = MAX_ROUNDS
) -> Iterator[Solution]:
    """Each policy of `policy_iteration`, with its values."""
    return _Run(problem, discount, tol, max_iterations, every=True).solutions(_policy_iterates)


class _Run:
    """Bounds the error of an algorithm's iterates, and stops it. Yields the last, or ``every`` one."""

    def __init__(
        self, problem: Any, discount: float | None, tol: float | None, max_iterations: int, every: bool
    ) -> None:
        self.tolerance, self.every = Tolerance(tol, depth=1 if every else 2), every
        self.cap = check_count(max_iterations, "max_iterations")
        self.part = FinitePart(model_of(problem, discount))
        self.encoding = encoding_of(problem, self.part.mdp)

    def solutions(self, algorithm: Callable[[Moves], Iterator[Iterate]]) -> Iterator[Solution]:
        moves, tol, every = self.part.moves, self.tolerance.tol, self.every
        optimiser = Optimiser(moves)
        promising = tol * (1 - moves.discount or 1)  # a residual that may be low enough to stop at
        near_end = False  # from here on, every iterate gets the best bound, which is dear at discount 1
        for count, (values, policy, residual, last) in enumerate(algorithm(moves), start=1):
            may_stop = last or count == self.cap or residual <= promising
            if not (may_stop or every):
                continue
            near_end |= may_stop
            proof = certify(optimiser, values, tol if near_end else None, policy=policy)
            if last or proof.at_floor:
                proof = tightened(optimiser, proof, tol)
            at_floor = proof.at_floor or (last and proof.telling)
            stop = may_stop and (last or count == self.cap or proof.bound <= tol or at_floor)
            if may_stop and not stop:
                promising = residual * max(0.9 * tol / proof.bound, 1e-3)
            if stop or every:
                values, actions = self.part.lifted(proof)
                cap = "" if last else f"max_iterations={self.cap:,}"
                yield Solution(
                    mdp=self.part.mdp,
                    encoding=self.encoding,
                    values=values,
                    policy=actions,
                    error_bound=proof.bound,
                    converged=stop and self.tolerance.judge(proof.bound, at_floor, cap),
                    iterations=count,
                )
            if stop:
                return
