"""Whole processes, from launch to exit, with compiled code already in the cache."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Row, best_time, race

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


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> Callable[[], object]:
            return lambda: subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )

        imports = "import gymnasium", "import ozgym", "import gymnasium, ozgym", "import typer"
        launches = *(python("-c", line) for line in imports), python("-m", "ozgym", "--help")
        gymnasium, alone, both, typer, helping = race(*launches, rounds=15)
        yield Row("`import ozgym`", alone, "`import gymnasium`", gymnasium, 1 / 1.5)
        yield Row("`import gymnasium, ozgym`", both, "`import gymnasium`", gymnasium, 1 / 1.5)
        yield Row("`ozgym --help`", helping, "`import typer`", typer, 1 / 2)
        for command in COMMANDS:
            words = [str(EXAMPLES / w) if (EXAMPLES / w).is_file() else w for w in shlex.split(command)]
            yield Row(f"`ozgym {command}`", best_time(python("-m", "ozgym", *words), repeats=3, budget=6))
