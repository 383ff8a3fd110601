"""Episodes one move at a time: driven by the user, by a loaded policy, or by both in a board game."""

from dataclasses import replace

import numpy as np

from agents.learning.learner import Learner
from agents.scoring.evaluate import evaluate
from envs.markov.outcomes import Outcome
from envs.render.painter import Scene, name_state
from envs.render.palette import number
from ozgym.drawing import mistakes_of
from ozgym.viewer.activities.base import Activity, Report, Sheet, World
from ozgym.viewer.activities.learning import Learning


class Episode:
    """An environment, and what the screen says of it."""

    def __init__(self, world: World) -> None:
        self.mdp, self.env = world.mdp, world.env()
        self.begin(world.subject.seed)

    def begin(self, seed: int | None = None) -> None:
        self.state: int = self.env.reset(seed=seed)[0]
        self.action: int | None = None
        self.total, self.over, self.note = 0.0, False, ""

    def move(self, action: int) -> tuple[float, bool]:
        """The reward, and whether the episode terminated."""
        self.state, reward, terminated, truncated, _ = self.env.step(action)
        self.action, self.over = action, terminated or truncated
        self.total += float(reward)
        self.note = f"Action {self.mdp.actions[action]} paid {number(float(reward))}. "
        ending = "The episode is over" if terminated else "Time is up" if truncated else "It goes on"
        self.note += f"{ending}, with a return of {number(self.total)}."
        return float(reward), terminated


class Driving(Learning):
    """The user acts and Q-learning looks on. After an episode, any action starts the next."""

    def restart(self) -> None:
        super().restart()
        self.episode = Episode(self.world)

    def choose(self, choice: int) -> None:
        episode, mdp, state = self.episode, self.world.mdp, self.episode.state
        if episode.over:
            episode.begin()
            self.note = "A new episode."
        elif not mdp.legal[state, choice]:
            self.note = f"Action {mdp.actions[choice]} is not allowed in state {name_state(mdp, state)}."
        else:
            before = self.agent.q_values[state, choice]
            reward, terminated = episode.move(choice)
            self.tune()
            self.agent.observe(state, choice, reward, episode.state, terminated)
            self.count += 1
            self.score(self.count)
            self.note = f"{episode.note}\n{self.describe_update(state, choice, before)}"
            if episode.over and mdp.terminal[state]:  # the agent has already been seen on its exit
                episode.begin()

    def report(self, at_rest: bool) -> Report:
        """Arrows and marks come only where the player has been."""
        report, known = super().report(at_rest), self.agent.visits.sum(axis=1) > 0
        scene = replace(
            report.sheet.scene,
            chosen=np.where(known[:, None], self.greedy_actions(), False),
            mistakes=None if self.mistakes is None else self.mistakes & known,
            agent=self.episode.state,
            action=self.episode.action,
        )
        sheet = replace(report.sheet, title="You play, Q-learning learns", facts=self.progress(), scene=scene)
        return report._replace(sheet=sheet)


class Watching(Activity):
    """A policy that was loaded: its exact values and mistakes, and episodes of it."""

    def restart(self) -> None:
        super().restart()
        world = self.world
        if world.mdp.states != world.subject.states:
            raise ValueError("the agent knows a map with other walls and cliffs; undo the edit to see it")
        self.episode, self.rng = Episode(world), np.random.default_rng(world.subject.seed)
        self.score = evaluate(
            world.env(world.subject.observation), world.subject.policy, optimum=world.optimum
        )

    def advance(self, most: int) -> int:
        if self.episode.over:
            self.episode.begin()
        else:
            chances = self.score.probabilities[self.episode.state]
            self.episode.move(int(self.rng.choice(chances.size, p=chances)))
        return 1

    def report(self, at_rest: bool) -> Report:
        world, score, policy = self.world, self.score, self.world.subject.policy
        mistakes = None if world.optimum is None else mistakes_of(score, world.optimum)
        scene = Scene(
            score.values,
            score.probabilities,
            q_values=score.q_values,
            mistakes=mistakes,
            agent=self.episode.state,
            action=self.episode.action,
        )
        facts = f"expected return {number(score.expected_return)} · regret {number(score.regret, '.3g')}"
        visits = policy.visits.sum(axis=1) if isinstance(policy, Learner) else None
        sheets = world.sheets("The agent, valued exactly", facts, scene, visits)
        return Report(*sheets, note=self.episode.note)


class Duel(Activity):
    """The solved agent plays X. The user plays O, by picking which outcome of its move comes about."""

    def restart(self) -> None:
        super().restart()
        self.rng = np.random.default_rng(self.world.subject.seed)
        self.results = dict.fromkeys(["won", "drawn", "lost"], 0)
        self._begin()

    def _begin(self) -> None:
        self.state, self.note = (
            int(self.rng.choice(self.world.mdp.n_states, p=self.world.mdp.start)),
            "Your move.",
        )
        self._let_agent_move()

    def _let_agent_move(self) -> None:
        mdp, best = self.world.mdp, self.world.optimum
        if best is None:
            raise ValueError("this game has no optimum to play against")
        move = int(self.rng.choice(np.flatnonzero(best.optimal_actions[self.state])))
        board = mdp.states[self.state]
        self.move: int | None = move
        self.replies = {}
        for outcome in mdp.outcomes(board, mdp.actions[move]):
            marked = [
                i
                for i, (old, new) in enumerate(zip(board, outcome.state, strict=True))
                if old != new and i != move
            ]
            if not marked:
                self._reach(outcome)
                return
            self.replies[marked[0]] = outcome

    def _reach(self, outcome: Outcome) -> None:
        self.state, self.move = self.world.mdp.state_index(outcome.state), None
        if not outcome.terminated:
            self.note = "Your move."
            self._let_agent_move()
            return
        result = "lost" if outcome.reward > 0 else "won" if outcome.reward < 0 else "drawn"
        self.results[result] += 1
        self.note = f"You have {result}. Pick any square to play again."

    def choose(self, choice: int) -> None:
        if self.move is None:
            self._begin()
        elif choice in self.replies:
            self._reach(self.replies[choice])
        elif choice == self.move or self.world.mdp.states[self.state][choice] != ".":
            self.note = "That square is taken."
        else:
            self.note = (
                "In this model O never plays there; open the game with a random opponent to play freely."
            )

    def report(self, at_rest: bool) -> Report:
        facts = " · ".join(f"{result} {count}" for result, count in self.results.items())
        sheet = Sheet("You are O, against the solved agent", facts, Scene(agent=self.state, move=self.move))
        return Report(sheet, self.world.optimum_sheet, note=self.note)
