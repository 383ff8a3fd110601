"""Exact regret in stable-baselines3's log."""

from typing import Any, Literal

from agents.planning.solve import solve
from agents.sb3.extra import base_class
from envs.markov.limits import check_count

BaseCallback: Any = base_class("stable_baselines3.common.callbacks:BaseCallback")


class RegretCallback(BaseCallback):
    """Logs ``exact/regret`` and ``exact/expected_return`` every so many steps, and when training ends.

    It plays no episode and draws no random number, so the run is the same with it and without it.

    Args:
        problem: the environment or model to score on. It is solved once.
        every: the number of steps between scores, over all copies of the environment.
        discount, horizon, deterministic: as for `evaluate`.

    Attributes:
        steps, regrets: what was logged, as lists.
    """

    def __init__(
        self,
        problem: Any,
        every: int = 1000,
        *,
        discount: float | None = None,
        horizon: int | Literal["env"] | None = None,
        deterministic: bool = True,
    ) -> None:
        super().__init__()
        self.problem = getattr(problem, "native", problem)
        self.every = check_count(every, "every")
        self.deterministic = deterministic
        self.optimum = solve(self.problem, discount=discount, horizon=horizon)
        self.steps: list[int] = []
        self.regrets: list[float] = []

    def _on_step(self) -> bool:
        if self.num_timesteps % self.every < self.model.n_envs:  # this step of all copies passed a multiple
            self._score()
        return True

    def _on_training_end(self) -> None:
        if self.steps[-1:] == [self.num_timesteps]:  # that score came before the last update
            del self.steps[-1], self.regrets[-1]
        self._score()

    def _score(self) -> None:
        from agents.scoring.evaluate import evaluate

        best = self.optimum
        score = evaluate(
            self.problem,
            self.model,
            best.discount,
            best.horizon,
            deterministic=self.deterministic,
            optimum=best,
        )
        self.steps.append(self.num_timesteps)
        self.regrets.append(score.regret)
        self.logger.record("exact/regret", score.regret)
        self.logger.record("exact/expected_return", score.expected_return)
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)
