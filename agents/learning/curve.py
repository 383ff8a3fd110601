"""The record of a run: returns as they were earned, and exact regret."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Curve:
    """What ``learn(steps, record_every=...)`` saw. The first three lists have one entry per record.

    Attributes:
        steps: how many steps the agent had learned from.
        returns: the mean undiscounted return of the episodes that ended since the record before; else NaN.
        regrets: the exact regret of the greedy policy; NaN if the environment has no model.
        episode_returns: the undiscounted return of every episode, exploration included.
    """

    steps: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    regrets: list[float] = field(default_factory=list)
    episode_returns: list[float] = field(default_factory=list, repr=False)
    n_averaged: int = field(default=0, repr=False)

    def record(self, steps: int, regret: float) -> None:
        recent = self.episode_returns[self.n_averaged :]
        self.steps.append(steps)
        self.returns.append(float(np.mean(recent)) if recent else np.nan)
        self.regrets.append(regret)
        self.n_averaged = len(self.episode_returns)
