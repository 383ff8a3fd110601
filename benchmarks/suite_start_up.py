"""Whole processes, from launch to exit, with compiled code already in the cache."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, best_time

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = [
    "list",
    "solve GridWorld4x3",
    "train GridWorld4x3 --save agent.ozgym",
    "evaluate GridWorld4x3 agent.ozgym",
    "demo",
    "solve machine.csv",
    "chain LandOfOz",
    "pagerank links.csv",
    "babble README.md",
    "fit flats.csv --model linear --target rent",
]


def python_time(folder: str, *arguments: str, repeats: int = 3) -> float:
    def launch() -> None:
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

    return best_time(launch, repeats, budget=6)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:

        def importing(modules: str) -> float:
            return python_time(folder, "-c", f"import {modules}", repeats=15)

        gymnasium = importing("gymnasium")
        yield Row("`import ozgym`", importing("ozgym"), "`import gymnasium`", gymnasium, 1 / 1.5)
        yield Row(
            "`import gymnasium, ozgym`",
            importing("gymnasium, ozgym"),
            "`import gymnasium`",
            gymnasium,
            1 / 1.5,
        )
        ours = python_time(folder, "-m", "ozgym", "--help", repeats=15)
        yield Row("`ozgym --help`", ours, "`import typer`", importing("typer"), 1 / 2)
        for command in COMMANDS:
            words = [str(EXAMPLES / w) if (EXAMPLES / w).is_file() else w for w in shlex.split(command)]
            yield Row(f"`ozgym {command}`", python_time(folder, "-m", "ozgym", *words))
