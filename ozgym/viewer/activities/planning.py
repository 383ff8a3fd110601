"""Value iteration sweep by sweep, and policy iteration round by round."""

from copy import copy

import numpy as np

from agents.planning.solution import Solution
from agents.planning.textbook import iterate_policies, iterate_values
from envs.render.painter import Scene
from envs.render.palette import number
from ozgym.viewer.activities.base import TITLES, Activity, Chart, Report, World

PLANNERS = {"value-iteration": (iterate_values, "sweep"), "policy-iteration": (iterate_policies, "round")}
TO_THE_END = 10**9


class Planning(Activity):
    def restart(self) -> None:
        super().restart()
        iterate, self.unit = PLANNERS[self.method]
        self.iterates = iterate(self.world.mdp)
        self.latest: Solution | None = None
        self.catching_up_to = 0
        self.chart = Chart(f"{self.unit}s")

    def move_to(self, world: World) -> None:
        """Start again and catch up, so that the picture follows a slider."""
        reached = self.count + self.owed
        if self.finished:  # converging on the way to a sweep, as at discount 0, does not lose that sweep
            reached = self.catching_up_to if self.count <= self.catching_up_to else TO_THE_END
        super().move_to(world)
        self.owed = self.catching_up_to = reached

    def advance(self, most: int) -> int:
        latest = next(self.iterates, None)
        self.finished = latest is None or latest.converged
        if latest is None:
            return 0
        self.latest = latest
        self.chart.add("error bound", latest.iterations, latest.error_bound)
        if (best := self.world.optimum) is not None:
            differ = latest.values != best.values  # which leaves out equal infinities
            error = np.abs(latest.values[differ] - best.values[differ]).max(initial=0.0)
            self.chart.add("distance from the optimum", latest.iterations, error)
        return 1

    def report(self, at_rest: bool) -> Report:
        latest, title = self.latest, TITLES[self.method]
        if latest is None:
            scene, facts = Scene(np.zeros(self.world.mdp.n_states)), f"before the first {self.unit}"
        else:
            # Policy iteration shows the policy that it has just valued, and not yet the better one.
            chosen = latest.greedy_actions
            if self.method == "policy-iteration" and not latest.converged:
                chosen = latest.policy[:, None] == np.arange(chosen.shape[1])
            scene = Scene(latest.values, chosen, q_values=latest.q_values)
            ending = " · converged" if latest.converged else " · stopped short" if self.finished else ""
            facts = (
                f"{self.unit} {latest.iterations:,} · error bound {number(latest.error_bound, '.2g')}{ending}"
            )
        return Report(*self.world.sheets(title, facts, scene), copy(self.chart))
