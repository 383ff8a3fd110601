"""``ozgym demo``, ``ozgym train`` and ``ozgym evaluate``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ozgym.cli.options import (
    Csv,
    Discount,
    Horizon,
    Image,
    Json,
    Problem,
    Save,
    Seed,
    Settings,
    parse_settings,
    parse_value,
)
from ozgym.cli.output import compile_notice, print_json, print_table, progress, remark
from ozgym.cli.results import labelled_actions, print_states, terms_of, write_files

if TYPE_CHECKING:
    import gymnasium as gym

    from agents.scoring.score import Score

DEMO_PROBLEMS = "SafeRiskyDead", "GridWorld4x3", "LandOfOz"
TABULAR_STEPS = 1_000_000
INTERRUPTED = 130
# After Ctrl-C, a model with more outcomes than this is not scored: the user wants to leave.
QUICK_TO_SCORE = 200_000


def demo(
    output: Annotated[Path, typer.Option(help="The folder for the pictures.")] = Path("ozgym-output"),
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Solve the course's three problems, learn them by Q-learning, score the learner and draw both."""
    import agents
    from ozgym.drawing import draw
    from ozgym.sources import open_env

    rows = []
    with compile_notice(), progress("Solving, learning and drawing", len(DEMO_PROBLEMS)) as advance:
        for name in DEMO_PROBLEMS:
            env = open_env(name)
            best = agents.solve(env)
            score = agents.evaluate(env, agents.QLearning(env, seed=seed).learn(TABULAR_STEPS), optimum=best)
            pictures = output / f"{name}-optimal.png", output / f"{name}-learned.png"
            draw(best, title=f"{name}, solved").save(pictures[0])
            draw(score, title=f"{name}, learned by Q-learning").save(pictures[1])
            returns = {
                "optimum": best.expected_return,
                "learned": score.expected_return,
                "regret": score.regret,
            }
            rows.append({"problem": name, "discount": best.discount, **returns, "pictures": pictures})
            advance()
    if json:
        print_json(rows)
        return
    header = "problem", "discount", "optimum", "learned", "regret"
    title = f"Exact expected returns: the optimum, and Q-learning's policy after {TABULAR_STEPS:,} steps"
    print_table(header, ([row[column] for column in header] for row in rows), title)
    print(f"The pictures are in {output.resolve()}")


def train(
    problem: Problem,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="q-learning (the default), sarsa, expected-sarsa, double-q or dyna-q; with the sb3 "
            "extra, also ppo, a2c, dqn or maskable-ppo.",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Default: 1,000,000; for a neural agent, 50,000.")
    ] = None,
    seed: Seed = 0,
    step_size: Annotated[
        float | None, typer.Option(help="A constant step size. Default: one that decays.")
    ] = None,
    exploration: Annotated[float | None, typer.Option(help="The constant chance of a random action.")] = None,
    resume: Annotated[Path | None, typer.Option(help="Go on from this saved tabular agent.")] = None,
    discount: Discount = None,
    settings: Settings = None,
    json: Json = False,
    image: Image = None,
    csv: Csv = None,
    save: Save = None,
) -> None:
    """Train an agent, and score its policy exactly. Ctrl-C stops early and keeps what was learned."""
    import agents
    from envs.inspection import model_of
    from ozgym.sources import open_env, title_of

    env = open_env(problem, **{"discount": discount} | parse_settings(settings))
    given = {"step_size": step_size, "exploration": exploration}
    schedules = {name: value for name, value in given.items() if value is not None}
    if resume and (agent or seed):
        raise ValueError("a resumed agent keeps its own rule and seed; leave out --agent and --seed")
    trainee = _trainee((agent or "q-learning").lower(), env, seed, resume, schedules)
    quick_to_score = model_of(env).dynamics.probabilities.size <= QUICK_TO_SCORE
    interrupted, steps_before = False, trainee.count_steps()
    with compile_notice():
        if quick_to_score:
            _ = agents.evaluate(env, trainee.agent).regret  # compiles now, rather than after Ctrl-C
        try:
            with progress("Learning", steps := steps or trainee.default_steps) as advance:
                trainee.learn(steps, progress=advance)
        except KeyboardInterrupt:
            if trainee.count_steps() == steps_before:
                raise
            interrupted = True
            remark(f"Stopped early, after {trainee.count_steps():,} steps.")
        if save:
            trainee.save(save)
            remark(f"Saved {save}")
        if quick_to_score or not interrupted:
            score = agents.evaluate(env, trainee.agent)
            facts = {"agent": type(trainee.agent).__name__, "steps": trainee.count_steps()}
            _report(title_of(problem), score, facts, json)
            write_files(score, title_of(problem), image, csv)
    if interrupted:
        raise typer.Exit(INTERRUPTED)


def evaluate(
    problem: Problem,
    file: Annotated[Path, typer.Argument(help="A saved agent, solution or stable-baselines3 model.")],
    discount: Discount = None,
    horizon: Horizon = None,
    stochastic: Annotated[
        bool, typer.Option("--stochastic", help="Let the agent explore as in training.")
    ] = False,
    settings: Settings = None,
    json: Json = False,
    image: Image = None,
    csv: Csv = None,
) -> None:
    """Score a saved agent exactly, against the optimum."""
    import agents
    from ozgym.sources import open_agent, open_env, title_of

    env = open_env(problem, **{"discount": discount} | parse_settings(settings))
    agent = open_agent(file, env)
    with compile_notice():
        score = agents.evaluate(env, agent, horizon=parse_value(horizon), deterministic=not stochastic)
        if (own := getattr(agent, "discount", score.discount)) != score.discount:
            remark(f"warning: {file} was made at discount {own:g}; pass --discount {own:g} to score it there")
        _report(title_of(problem), score, {"agent": type(agent).__name__}, json)
        write_files(score, title_of(problem), image, csv)


class Trainee(NamedTuple):
    """A tabular learner or a stable-baselines3 model, with what `train` does to either."""

    agent: Any
    learn: Callable[..., object]
    save: Callable[[Path], None]
    count_steps: Callable[[], int]
    default_steps: int


def _trainee(name: str, env: gym.Env, seed: int, resume: Path | None, schedules: dict[str, Any]) -> Trainee:
    from agents.learning.learner import Learner
    from agents.learning.rules import LEARNERS
    from agents.sb3 import loading, training
    from envs.inspection import model_of
    from envs.markov.labels import Labels

    Labels([*LEARNERS, *training.ALGORITHMS], "agent").index(name)
    if name in training.ALGORITHMS:
        if schedules:
            raise ValueError(f"--step-size and --exploration are for tabular agents, not for {name}")
        model = training.make_model(name, env, seed)
        learn, save = partial(training.train, model), partial(loading.save_model, model)
        return Trainee(model, learn, save, lambda: model.num_timesteps, training.DEFAULT_STEPS)

    learner = Learner.load(resume, env) if resume else LEARNERS[name](env, seed=seed)
    if learner.discount != model_of(env).discount:
        raise ValueError(
            f"{resume} learned at discount {learner.discount:g}; pass that as --discount to go on"
        )
    vars(learner).update(schedules)
    return Trainee(learner, learner.learn, learner.save, lambda: learner.steps, TABULAR_STEPS)


def _report(title: str, score: Score, facts: dict[str, Any], json: bool) -> None:
    columns = {
        "action": labelled_actions(score.mdp, score.probabilities.argmax(axis=1)),
        "value": score.values,
        "optimal_value": score.optimal_values,
        "state_regret": score.state_regret,
    }
    returns = {"expected_return": score.expected_return, "optimal_return": score.optimal_return}
    print_states(
        title, score.mdp, columns, facts | terms_of(score) | returns | {"regret": score.regret}, json
    )
