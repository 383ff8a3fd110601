"""Run the benchmark suites and print their tables."""

import importlib
import inspect
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import Row

SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def table_line(row: Row) -> str:
    ratio = target = ""
    if row.ratio is not None:
        ratio = f"{row.ratio:,.0f}x" if row.ratio >= 100 else f"{row.ratio:.3g}x"
        if row.target is not None:
            target = f"{round(row.target, 2):,g}x" + ("" if row.ratio >= row.target else " **missed**")
    cells = row.what, duration(row.ours), row.peer, duration(row.theirs), ratio, target, row.note
    return "| " + " | ".join(cells) + " |"


def print_suite(name: str) -> None:
    """A section of docs/benchmarks.md: the suite's method, which is its docstring, and its table."""
    suite = importlib.import_module(f"benchmarks.suite_{name}")
    print(f"\n## {name}\n\n{inspect.getdoc(suite)}\n")
    print(f"| What | Ours | Peer | Peer's | Ratio | Target | Note |\n{'|---' * 7}|", flush=True)
    for row in suite.run():
        print(table_line(row), flush=True)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SUITES):
        sys.exit(f"no suite named {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    for name in names or SUITES:
        # A process per suite, so that one peer's thread pools cannot slow the next suite.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(print_suite, name).result()
