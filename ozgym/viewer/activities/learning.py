"""A learner at work, beside the optimum and scored exactly."""

import time
from copy import copy

import numpy as np

from agents.learning.rules import LEARNERS
from agents.scoring.evaluate import evaluate
from envs.markov.valuation import UndefinedTotalError
from envs.render.painter import Scene, name_state
from envs.render.palette import counted, number
from ozgym.drawing import mistakes_of
from ozgym.viewer.activities.base import TITLES, Activity, Chart, Report, World

UPDATES_AT_A_TIME = 400_000
# Past this many states, scoring is rationed to a quarter of the time.
QUICKLY_SCORED = 5_000


class Learning(Activity):
    def restart(self) -> None:
        super().restart()
        learner = LEARNERS[self.method.removeprefix("teach-")]
        self.agent = learner(self.world.env(), seed=self.world.subject.seed)
        self.own = self.agent.exploration, self.agent.step_size
        self.chart = Chart("steps", log_counts=True)
        self.scored: np.ndarray | None = None
        self.regret, self.regret_at, self.next_score = np.nan, 0, 0.0
        self.mistakes: np.ndarray | None = None
        self.action: int | None = None
        self.note = ""

    def move_to(self, world: World) -> None:
        """At another discount the learner carries on; in another model it starts again."""
        if world.mdp.dynamics is not self.world.mdp.dynamics:
            super().move_to(world)
            return
        self.world, self.scored, self.mistakes = world, None, None
        self.agent.discount = world.mdp.discount

    def tune(self) -> None:
        settings = (
            own if chosen is None else chosen for own, chosen in zip(self.own, self.tuning, strict=True)
        )
        self.agent.exploration, self.agent.step_size = settings

    def advance(self, most: int) -> int:
        """Steps come in batches that grow with their count, as the curve's axis does."""
        agent, state = self.agent, self.agent.state
        steps = min(most, max(1, self.count // 10), UPDATES_AT_A_TIME // agent.updates_per_step)
        self.tune()
        self.action, self.note = None, ""
        if steps == 1 and state is not None:
            visits, before = agent.visits[state].copy(), agent.q_values[state].copy()
            agent.learn(1)
            self.action = int((agent.visits[state] - visits).argmax())
            self.note = self.describe_update(state, self.action, before[self.action])
        else:
            agent.learn(steps)
        if self.world.mdp.n_states <= QUICKLY_SCORED or time.monotonic() >= self.next_score:
            self.score(self.count + steps)
        return steps

    def describe_update(self, state: int, action: int, before: float) -> str:
        mdp, after = self.world.mdp, self.agent.q_values[state, action]
        pair = f"{name_state(mdp, state)}, {mdp.actions[action]}"
        return f"Q({pair}) went from {number(before)} to {number(after)}."

    def score(self, count: int) -> None:
        if (best := self.world.optimum) is None:
            return
        started, policy = time.monotonic(), self.agent.policy
        if self.scored is None or not np.array_equal(policy, self.scored):
            try:
                score = evaluate(best.mdp, policy, optimum=best)
                self.regret, self.mistakes = score.regret, mistakes_of(score, best)
            except UndefinedTotalError:
                self.regret, self.mistakes = np.nan, None
        self.scored, self.regret_at = policy, count
        self.next_score = started + 4 * (time.monotonic() - started)
        if count:
            self.chart.add("exact regret", count, self.regret)

    def greedy_actions(self) -> np.ndarray:
        return self.agent.policy[:, None] == np.arange(self.world.mdp.n_actions)

    def progress(self) -> str:
        regret = "" if self.mistakes is None else f" · regret {number(self.regret, '.3g')}"
        when = f" at step {self.regret_at:,}" if regret and self.regret_at != self.count else ""
        return counted(self.count, "step") + regret + when

    def report(self, at_rest: bool) -> Report:
        world, agent = self.world, self.agent
        if self.scored is None or (at_rest and self.regret_at != self.count):
            self.score(self.count)
        facts, mistakes = self.progress(), self.mistakes
        if mistakes is not None:
            wrong = int(mistakes.sum())
            facts += f" · not optimal in {counted(wrong, 'state')}" if wrong else " · optimal everywhere"
        scene = Scene(
            agent.values,
            self.greedy_actions(),
            q_values=agent.q_values.copy(),
            mistakes=mistakes,
            agent=agent.state,
            action=self.action,
        )
        sheets = world.sheets(TITLES[self.method], facts, scene, agent.visits.sum(axis=1))
        return Report(*sheets, copy(self.chart), self.note)
