"""A result by state, as the commands that solve, train and score present it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ozgym.cli.output import cell, print_json, print_table, remark

if TYPE_CHECKING:
    import numpy as np

    from envs.markov.mdp import MDP

HEADINGS = {"optimal_actions": "all optimal actions", "state_regret": "regret"}
# In JSON a column is a list, so its name is a plural.
KEYS = {"value": "values", "optimal_value": "optimal_values", "action": "policy", "gain": "gains"}
FORMATS = {"error_bound": ".2g", "discount": ".12g", "steps": ",", "iterations": ","}


def labelled_actions(mdp: MDP, chosen: np.ndarray) -> Iterator[Any]:
    """For each state, the label of its action (S,) or the list of those marked (S, A). None if terminal."""
    for terminal, choice in zip(mdp.terminal, chosen, strict=True):
        if terminal:
            yield None
        else:
            yield [mdp.actions[at] for at in choice.nonzero()[0]] if choice.ndim else mdp.actions[choice]


def terms_of(result: Any, average: bool = False) -> dict[str, Any]:
    """What the numbers mean. Without these two, a value is easily mistaken for another."""
    if average:
        return {"criterion": "long-run average"}
    return {"discount": result.discount, "horizon": result.horizon}


def print_states(
    title: str, mdp: MDP, columns: Mapping[str, Any], summary: Mapping[str, Any], json: bool
) -> None:
    """A row for each state, then the ``summary``; or all of it as one JSON object."""
    if json:
        lists = {KEYS.get(name, name): list(column) for name, column in columns.items()}
        print_json({"problem": title, **summary, "states": mdp.states, **lists})
        return

    def shown(value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    header = ["state", *(HEADINGS.get(name, name.replace("_", " ")) for name in columns)]
    rows = (list(map(shown, row)) for row in zip(mdp.states, *columns.values(), strict=True))
    print_table(header, rows, title, total=mdp.n_states)
    width = max(map(len, summary))
    for name, value in summary.items():
        text = "none" if value is None else format(value, FORMATS[name]) if name in FORMATS else cell(value)
        print(f"{name.replace('_', ' '):<{width}}  {text}")


def write_files(result: Any, title: str, image: Path | None, csv: Path | None) -> None:
    """Write what was asked for, and say where it all is."""
    if csv:
        from ozgym.files.export import export_csv

        export_csv(result, csv)
    if image:
        from ozgym.drawing import draw

        draw(result, title=title).save(image)
    for path in filter(None, (csv, image)):
        remark(f"Saved {path}")
