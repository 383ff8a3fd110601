"""Probability flowing through a chain: the user's own, or the one that the optimal policy makes."""

from copy import copy

import numpy as np

from envs.render.painter import Scene, name_state
from envs.render.palette import counted, number
from envs.render.picture import chance_heat
from ozgym.viewer.activities.base import Activity, Chart, Report, Sheet, World


class Flowing(Activity):
    origin: int | None = None

    def restart(self) -> None:
        super().restart()
        mdp, best, chain = self.world.mdp, self.world.optimum, self.world.subject.chain
        self.chosen = None
        if chain is None:
            if best is None:
                raise ValueError("there is no optimal policy for the probability to follow")
            chain, self.chosen = mdp.chain(best.policy), best.policy[:, None] == np.arange(mdp.n_actions)
        self.chain = chain
        # A policy's chain may have a last state more, for episodes that are over.
        self.chances = np.zeros(len(chain.states))
        if self.origin is None:
            self.chances[: mdp.n_states] = mdp.start
        else:
            self.chances[self.origin] = 1
        self.limit = chain.long_run_distribution(self.chances)
        self.chart = Chart("steps")
        self.outlook = self._sheet("In the long run", "the exact share of time in each state", self.limit)
        if self.chosen is not None and not self.limit[: mdp.n_states][~mdp.terminal].any():
            # Every episode ends, so the long run would be a blank.
            visits = chain.expected_visits(self.chances)[: mdp.n_states]
            visits = np.where(np.isfinite(visits), visits, self.limit[: mdp.n_states])
            scene = Scene(visits, self.chosen, chance_heat(visits), flow=0.0)
            self.outlook = Sheet(
                "Over a whole episode", "the exact mean visits to each state", scene, "visits"
            )

    def move_to(self, world: World) -> None:
        self.origin = world.state_like(self.origin, self.world.mdp)
        super().move_to(world)

    def choose(self, choice: int) -> None:
        self.origin = choice
        self.restart()

    def advance(self, most: int) -> int:
        self.chances = self.chain.distribution(self.chances, steps=1)
        self.chart.add(
            "distance from the long run", self.count + 1, np.abs(self.chances - self.limit).sum() / 2
        )
        return 1

    def report(self, at_rest: bool) -> Report:
        mdp = self.world.mdp
        origin = "the start" if self.origin is None else name_state(mdp, self.origin)
        facts = f"{counted(self.count, 'step')} from {origin}"
        now = self._sheet("Where the probability is", facts, self.chances)
        note = "Click a state to start from it."
        if self.chosen is not None:
            note = f"The optimal policy makes this chain. {note}"
        return Report(now, self.outlook, copy(self.chart), note, self.chain)

    def _sheet(self, title: str, facts: str, chances: np.ndarray) -> Sheet:
        shown, ended = np.split(chances, [self.world.mdp.n_states])
        if ended.any():
            facts += f" · ended {number(ended.sum(), '.3f')}"
        return Sheet(title, facts, Scene(shown, self.chosen, chance_heat(shown), flow=0.0), "probability")
