"""Reading large tables beside the bare library read, and the time that each problem takes to build.

Ours is the whole way from the file to a checked model, graph or data set. The peer is pandas reading the same
file into a data frame, told the separator and encoding that we must find; for links it is told to keep the
labels as text, as we do, unless the row says otherwise. Each time is the least of up to three.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

import ozgym
from benchmarks.harness import Row, best_time, race
from ozgym.files.problems import read_links
from ozgym.fitting.dataset import read_dataset

WITHIN_THREE_TIMES = 1 / 3
LARGE: list[tuple[str, dict[str, Any]]] = [
    ("GridWorld", {"size": 1000}),
    ("Garnet", {"n_states": 100_000}),
    ("GamblersRuin", {"target": 2000}),
    ("Inventory", {"capacity": 200}),
    ("DeepSea", {"size": 1000}),
]


def transitions(n_rows: int) -> pd.DataFrame:
    """A random problem with named states, four actions, and four outcomes for each."""
    rng, n_states = np.random.default_rng(0), n_rows // 16
    names = np.char.add("s", np.arange(n_states).astype(str))
    return pd.DataFrame(
        {
            "state": names.repeat(16),
            "action": np.tile(np.repeat(["up", "right", "down", "left"], 4), n_states),
            "next_state": rng.choice(names, n_rows),
            "probability": rng.dirichlet(np.ones(4), n_rows // 4).ravel(),
            "reward": rng.normal(size=n_rows).round(2),
        }
    )


def read_problem(path: Path) -> object:
    return ozgym.read_problem(path, 0.9)


def reading(what: str, path: Path, bare: partial[Any], read: Callable[[Path], object] = read_problem) -> Row:
    ours, theirs = race(lambda: read(path), lambda: bare(path), rounds=3)
    return Row(f"{read.__name__}, {what}", ours, f"pandas.{bare.func.__name__}", theirs, WITHIN_THREE_TIMES)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        table, text, book = transitions(1_000_000), Path(folder, "table.csv"), Path(folder, "table.xlsx")
        table.to_csv(text, index=False)
        yield reading("1M rows", text, partial(pd.read_csv))
        table.sample(frac=1, random_state=0).to_csv(
            text, index=False, sep=";", decimal=",", encoding="utf-16"
        )
        bare = partial(pd.read_csv, sep=";", decimal=",", encoding="utf-16")
        yield reading("1M shuffled rows, UTF-16, decimal commas", text, bare)
        table.assign(probability=np.tile(["1/2", "25%", "1/8", "0.125"], 250_000)).to_csv(text, index=False)
        yield reading("1M rows of fractions", text, partial(pd.read_csv))
        transitions(32_000).to_excel(book, index=False)
        yield reading("32,000 rows of xlsx", book, partial(pd.read_excel, engine="calamine"))
        table[["state", "next_state"]].to_csv(text, index=False, header=["source", "target"])
        yield reading("1M links", text, partial(pd.read_csv, dtype=str), read_links)
        rng = np.random.default_rng(0)
        numbered = pd.DataFrame(rng.integers(200_000, size=(len(table), 2)), columns=["source", "target"])
        numbered.to_csv(text, index=False)
        yield reading("1M links between numbered pages", text, partial(pd.read_csv, dtype=str), read_links)
        yield reading("the same, which pandas reads as integers", text, partial(pd.read_csv), read_links)
        pd.DataFrame(rng.dirichlet(np.ones(1000), 1000)).to_csv(text)
        yield reading("a matrix of 1,000 states", text, partial(pd.read_csv))
        data = pd.DataFrame(rng.normal(size=(len(table), 4)).round(6), columns=list("abcd"))
        data.mask(data > 2.5).assign(kind=table.action).to_csv(text, index=False, na_rep="NA")
        yield reading("1M rows with gaps and text", text, partial(pd.read_csv), read_dataset)
        data.assign(name=[f"id{row}" for row in data.index]).to_csv(text, index=False)
        yield reading("1M rows with a column of ids", text, partial(pd.read_csv), read_dataset)

    names = [spec.name for spec in gym.registry.values() if spec.namespace == "ozgym"]
    for name, settings in [(name, dict[str, Any]()) for name in names] + LARGE:
        make = partial(gym.make, f"ozgym/{name}-v0", **settings)
        what = ", ".join([f"make {name}", *(f"{key}={value:,}" for key, value in settings.items())])
        outcomes = make().unwrapped.mdp.dynamics.probabilities.size  # type: ignore[attr-defined]
        yield Row(what, best_time(make, repeats=3), note=f"{outcomes:,} outcomes")
