"""What a comparison found: its curves, their confidence bands, and a table of them."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from envs.atomic import atomic_write
from ozgym.files.export import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIDENCE = 0.95
# A run has solved its problem if its regret is within this share of the optimal return.
SOLVED_WITHIN = 0.01
TABLE_HEADER = "problem", "discount", "agent", "settings", "final", "±95%", "median", "overall", "solved"


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in settings.items())


@dataclass(frozen=True, eq=False)
class Entry:
    """One agent with one choice of settings on one problem, over all the seeds that finished.

    Attributes:
        regrets: (seeds, steps), the exact regret of the greedy policy.
    """

    problem: str
    agent: str
    settings: dict[str, Any]
    seeds: list[int]
    regrets: np.ndarray
    optimal_return: float
    discount: float

    @property
    def mean(self) -> np.ndarray:
        return self.regrets.mean(axis=0)

    @property
    def margin(self) -> np.ndarray:
        """Half the width of Student's 95% interval for `mean`. NaN with one seed, or an infinite regret."""
        n = len(self.seeds)
        with np.errstate(invalid="ignore"):
            gaps = self.regrets - self.regrets[0]  # so that seeds that agree give exactly 0
            variance = ((gaps - gaps.mean(axis=0)) ** 2).sum(axis=0) / (n - 1)
        return stdtrit(n - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variance / n)

    @property
    def n_solved(self) -> int:
        """How many seeds ended within 1% of the optimal return."""
        final = self.regrets[:, -1]
        return int((np.isfinite(final) & (final <= SOLVED_WITHIN * abs(self.optimal_return))).sum())


class Failure(NamedTuple):
    problem: str
    agent: str
    settings: dict[str, Any]
    seed: int
    error: str


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Printing it shows the table.

    Attributes:
        steps: when each run was scored.
        entries: an `Entry` for each problem, agent and choice of settings, in the order given.
        failures: the runs that raised an error or were killed. They are in no entry.
        n_reused: how many runs had been kept from before.
    """

    steps: np.ndarray
    horizon: int | str | None
    entries: list[Entry]
    failures: list[Failure]
    n_reused: int

    @property
    def title(self) -> str:
        named: dict[object, str] = {None: "no horizon", "env": "horizon: the time limit"}
        horizon = named.get(self.horizon, f"horizon {self.horizon}")
        return f"Exact regret of the greedy policy over {self.steps[-1]:,} steps, {horizon}"

    def table(self) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
        """The header, and a row for each entry."""
        rows = []
        for entry in self.entries:
            names = entry.problem, entry.discount, entry.agent, settings_text(entry.settings)
            regrets = entry.mean[-1], entry.margin[-1], np.median(entry.regrets[:, -1]), entry.mean.mean()
            rounded = [float(f"{regret:.3g}") for regret in regrets]
            rows.append((*names, *rounded, f"{entry.n_solved}/{len(entry.seeds)}"))
        return TABLE_HEADER, rows

    def failure_report(self) -> list[str]:
        """A line for each distinct error, with the runs that met it."""
        seeds: dict[tuple[str, str], list[str]] = {}
        for failure in self.failures:
            agent = f"{failure.agent} {settings_text(failure.settings)}".strip()
            seeds.setdefault((f"{agent} on {failure.problem}", failure.error), []).append(str(failure.seed))
        return [
            f"{who} failed with seed {', '.join(found)}: {error}" for (who, error), found in seeds.items()
        ]

    def to_csv(self, path: str | Path) -> None:
        """A row for each score of each run, and a column for each setting."""
        names = list(dict.fromkeys(name for entry in self.entries for name in entry.settings))
        # An agent may learn at a discount other than the one that it is scored at.
        columns = ["agent_discount" if name == "discount" else name for name in names]
        rows = (
            (entry.problem, entry.discount, entry.agent, *map(entry.settings.get, names), seed, steps, regret)
            for entry in self.entries
            for seed, regrets in zip(entry.seeds, entry.regrets.tolist(), strict=True)
            for steps, regret in zip(self.steps.tolist(), regrets, strict=True)
        )
        write_csv(path, ["problem", "discount", "agent", *columns, "seed", "steps", "regret"], rows)

    def plot(self, path: str | Path | None = None) -> Figure:
        """Regret against steps, a panel for each problem. It is saved in the format that ``path`` ends in."""
        from ozgym.comparison.plot import format_of, regret_figure

        figure = regret_figure(self)
        if path is not None:
            with atomic_write(path) as file:
                figure.savefig(file, format=format_of(path))
        return figure

    def _repr_png_(self) -> bytes:
        self.plot().savefig(image := io.BytesIO(), format="png")
        return image.getvalue()

    def __repr__(self) -> str:
        header, rows = self.table()
        cells = [[str(value) for value in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([self.title, *lines, *self.failure_report()])
