"""``ozgym list`` and ``ozgym solve``."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ozgym.cli.options import (
    Csv,
    Discount,
    Horizon,
    Image,
    Json,
    Problem,
    Save,
    Settings,
    parse_settings,
    parse_value,
)
from ozgym.cli.output import compile_notice, print_json, print_table, progress, remark
from ozgym.cli.results import labelled_actions, print_states, terms_of, write_files

if TYPE_CHECKING:
    import gymnasium as gym


class Method(StrEnum):
    AUTO = "auto"
    VALUE_ITERATION = "value-iteration"
    POLICY_ITERATION = "policy-iteration"


def list_problems(json: Json = False) -> None:
    """List the problems that every command takes by name."""
    import inspect

    from envs import problems
    from envs.inspection import model_of, time_limit_of
    from envs.problems.chains import CHAINS
    from ozgym.sources import known_ids, open_env

    def summary(function: Any) -> str:
        return (inspect.getdoc(function) or "").partition("\n")[0].replace("`", "")

    rows = []
    for name, full_id in known_ids().items():
        env = open_env(full_id)
        mdp = model_of(env)
        about = (
            summary(getattr(problems, env.spec.kwargs["problem"])) if env.spec else "Gymnasium's own table."
        )
        sizes = {"states": mdp.n_states, "actions": mdp.n_actions}
        terms = {"discount": mdp.discount, "time_limit": time_limit_of(env)}
        rows.append({"name": name, "id": full_id, **sizes, **terms, "about": about})
    chains = [{"name": name, "about": summary(build)} for name, build in CHAINS.items()]
    if json:
        print_json({"problems": rows, "chains": chains})
        return
    columns = "name", "states", "actions", "discount", "time_limit", "about"
    header = [column.replace("_", " ") for column in columns]
    print_table(
        header, ([row[column] for column in columns] for row in rows), "Problems (as ids: ozgym/NAME-v0)"
    )
    print_table(["name", "about"], (list(chain.values()) for chain in chains), "Chains (for `ozgym chain`)")


def solve(
    problem: Problem,
    discount: Discount = None,
    horizon: Horizon = None,
    average: Annotated[
        bool, typer.Option("--average", help="Maximise the long-run reward per step.")
    ] = False,
    method: Annotated[Method, typer.Option(help="The fastest that suits, or a textbook one.")] = Method.AUTO,
    tol: Annotated[float | None, typer.Option(help="The error bound to reach. Default: 1e-6.")] = None,
    settings: Settings = None,
    json: Json = False,
    image: Image = None,
    csv: Csv = None,
    save: Save = None,
) -> None:
    """Solve a problem exactly: every state's value and best actions, with an error bound."""
    from ozgym.sources import open_env, title_of

    if average and (horizon or discount is not None):
        raise ValueError("the long-run average has no discount and no horizon; leave them out")
    if method is not Method.AUTO and (average or horizon):
        raise ValueError(f"{method} takes no horizon and no --average; leave out --method")
    # A table needs a discount to be read, though the average makes no use of it.
    env = open_env(problem, **{"discount": 1.0 if average else discount} | parse_settings(settings))
    with compile_notice():
        best = _solved(env, method, average, tol, parse_value(horizon))
        mdp, title = best.mdp, title_of(problem)
        if average:
            headline = {"gain": float(mdp.start @ best.gain)}
            columns = {"gain": best.gain, "bias": best.bias, "action": labelled_actions(mdp, best.policy)}
        else:
            headline = {"expected_return": best.expected_return}
            columns = {"value": best.values, "action": labelled_actions(mdp, best.policy)}
            columns["optimal_actions"] = labelled_actions(mdp, best.optimal_actions)
        accuracy = {
            "error_bound": best.error_bound,
            "converged": best.converged,
            "iterations": best.iterations,
        }
        print_states(title, mdp, columns, terms_of(best, average) | headline | accuracy, json)
        if save:
            best.save(save)
            remark(f"Saved {save}")
        write_files(best, title, image, csv)


def _solved(env: gym.Env, method: Method, average: bool, tol: float | None, horizon: Any) -> Any:
    import agents

    with progress("Solving") as advance:
        if average:
            return agents.solve_average(env, tol=tol)
        if method is Method.VALUE_ITERATION:
            return agents.value_iteration(env, tol=tol)
        if method is Method.POLICY_ITERATION:
            return agents.policy_iteration(env, tol=tol)
        return agents.solve(
            env, tol=tol, horizon=horizon, progress=lambda bound: advance(0, f"(bound {bound:.1e})")
        )
