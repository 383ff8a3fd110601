"""Results as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from envs.atomic import atomic_write
from ozgym.files.cells import NUMBER

FORMULA_STARTS = "=", "+", "-", "@"


def export_csv(result: Any, path: str | Path) -> None:
    """Write the action and value in each state of a solution, a `Score` or a learner, by label.

    A score adds each state's regret. If its policy is random, the action is the likeliest, with its chance.
    With a horizon, the action and value are the first step's; for the long-run average, the gain and bias
    replace the value. A terminal state has no action.
    """
    from agents import AverageSolution, Learner, Score, Solution

    if isinstance(result, Score):
        policy, chances = result.probabilities.argmax(axis=1), result.probabilities.max(axis=1)
        columns = {"probability": chances} if (chances < 1).any() else {}
        columns |= {"gain": result.gain, "bias": result.bias} if result.average else {"value": result.values}
        columns["regret"] = result.state_regret
    elif isinstance(result, AverageSolution):
        policy, columns = result.policy, {"gain": result.gain, "bias": result.bias}
    elif isinstance(result, Solution | Learner):
        policy, columns = result.policy, {"value": result.values}
    else:
        raise TypeError(f"only a solution, a Score or a learner can be exported, not {type(result).__name__}")

    owner = result.env and result.env.unwrapped if isinstance(result, Learner) else result
    mdp = getattr(owner, "mdp", None)  # a learner may have no environment, or one with no model
    states, actions = range(len(policy)), policy.tolist()
    if mdp is not None:
        states = mdp.states
        actions = [None if ends else mdp.actions[at] for at, ends in zip(actions, mdp.terminal, strict=True)]
    rows = zip(states, actions, *(column.tolist() for column in columns.values()), strict=True)
    write_csv(path, ["state", "action", *columns], rows)


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table, whole or not at all. Text that a spreadsheet would run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    contents = text.getvalue()
    with atomic_write(path) as file:
        # Excel garbles accents unless there is a byte-order mark.
        file.write(contents.encode("ascii" if contents.isascii() else "utf-8-sig"))


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, float | int | np.number):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text) else text
