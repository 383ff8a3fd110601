"""What `solve`, `value_iteration` and `policy_iteration` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from agents.planning.plan import Plan
from envs.markov.limits import check_count
from envs.markov.rows import EPSILON, frozen, reduce_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Plan):
    """The optimal values of a model, and a policy that attains them.

    Attributes:
        values, policy: (S,). With a horizon, they are the first step's.
        error_bound: in no state is the optimum, or the policy's own value, further than this from ``values``.
        converged: whether that is as low as was asked for.
        iterations: the sweeps and rounds that it took. Partial sweeps add up to whole ones.
        policies: with a horizon, the actions (H, S) for each step.
        next_values: with a horizon, the second step's values.
    """

    kind = "solution"

    values: np.ndarray
    policies: np.ndarray | None = None
    next_values: np.ndarray | None = None

    @property
    def discount(self) -> float:
        return self.mdp.discount

    @property
    def horizon(self) -> int | None:
        return None if self.policies is None else len(self.policies)

    @property
    def expected_return(self) -> float:
        """The value of the start distribution; NaN if that mixes +inf with -inf."""
        starts = self.mdp.start > 0
        with np.errstate(invalid="ignore"):
            return float(self.mdp.start[starts] @ self.values[starts])

    @cached_property
    def q_values(self) -> np.ndarray:
        """(S, A): the value of one action and then the best; -inf if it is illegal."""
        mdp = self.mdp
        ahead = (mdp.transitions @ self._values_ahead).reshape(mdp.legal.shape)
        return frozen(np.where(mdp.legal, mdp.expected_rewards + mdp.discount * ahead, -np.inf))

    @cached_property
    def optimal_actions(self) -> np.ndarray:
        """bool (S, A): every action that the bound cannot prove worse than another.

        At discount 1 that includes steps round a free loop, which lose nothing unless taken for ever.
        """
        return self._actions_within(2 * self.error_bound)

    @cached_property
    def greedy_actions(self) -> np.ndarray:
        """bool (S, A): the actions that tie for the highest of `q_values`, up to rounding."""
        return self._actions_within(0.0)

    def value_of(self, state: Any) -> float:
        """The value of the state with this label."""
        return float(self.values[self.mdp.state_index(state)])

    def action_at(self, state: Any, step: int = 0) -> Any:
        """The label of the action to take in the state with this label, after ``step`` steps."""
        step = check_count(step, "step", least=0)
        return self.mdp.actions[self._actions(np.array(step), self.mdp.state_index(state))]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, as in stable-baselines3.

        With a horizon, ``state`` counts the steps taken: pass it back, as for a recurrent policy.
        """
        if self.policies is None:
            return super().predict(observation)
        states = self.encoding.states_of(observation)
        steps = np.zeros_like(states) if state is None else np.asarray(state)
        if episode_start is not None:
            steps = np.where(np.reshape(episode_start, states.shape), 0, steps)
        return np.array(self._actions(steps, states)), steps + 1

    def _actions(self, steps: np.ndarray, states: np.ndarray | int) -> Any:
        if self.policies is None:
            return self.policy[states]
        if (outside := (steps < 0) | (steps >= len(self.policies))).any():
            raise ValueError(
                f"there is no step {steps[outside][0]} in a plan for steps 0 to {len(self.policies) - 1}"
            )
        return self.policies[steps, states]

    @property
    def _values_ahead(self) -> np.ndarray:
        return self.values if self.next_values is None else self.next_values

    def _actions_within(self, slack: float) -> np.ndarray:
        mdp, (offsets, chances, _, rewards, _) = self.mdp, self.mdp.dynamics
        if slack == np.inf:
            return mdp.legal
        finite = np.nan_to_num(self._values_ahead, posinf=0, neginf=0)
        sizes = reduce_rows(chances * np.abs(rewards), offsets) + mdp.transitions @ np.abs(finite)
        rounding = ((np.diff(offsets) + 12) * EPSILON * sizes).reshape(mdp.legal.shape)
        best = np.fmax.reduce(self.q_values - rounding, axis=1, keepdims=True)
        return frozen(mdp.legal & (self.q_values + rounding + slack >= best))

    def _repr_png_(self) -> bytes:
        from envs.render.picture import draw_policy

        chosen = self.optimal_actions if self.converged else self.greedy_actions
        return draw_policy(self.mdp, self.values, chosen, self._title(), q_values=self.q_values)._repr_png_()

    def _title(self) -> str:
        return f"Solution at discount {self.discount:.12g}, " + (
            "no horizon" if self.horizon is None else f"horizon {self.horizon:,}"
        )

    def __repr__(self) -> str:
        table = self._table(self._title(), {"value": self.values})
        return f"{table}\nexpected return {self.expected_return:.6g}"
