"""A comparison as a figure."""

import math
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ozgym.comparison.results import Comparison, Entry, settings_text

PANELS_PER_ROW = 3
N_COLOURS = 10
DASHES = "-", "--", ":", "-."
# Regret falls by orders of magnitude and then to zero: the axis is logarithmic, but linear near the bottom.
DECADES = 3
FORMATS = "png", "svg", "pdf"


def format_of(path: str | Path) -> str:
    if (ending := Path(path).suffix[1:].lower()) not in FORMATS:
        raise ValueError(f"cannot save the plot as {path}: its name must end in .png, .svg or .pdf")
    return ending


@rc_context({"text.parse_math": False})  # a user's names are not formulas
def regret_figure(comparison: Comparison) -> Figure:
    problems = list(dict.fromkeys(entry.problem for entry in comparison.entries))
    labels = list(dict.fromkeys(map(_label, comparison.entries)))
    if not problems:
        raise ValueError("every run failed, so there is nothing to plot")
    n_rows = math.ceil(len(problems) / PANELS_PER_ROW)
    n_columns = math.ceil(len(problems) / n_rows)
    width = 2.6 + 4.6 * n_columns
    legend_columns = max(1, int(width / (0.8 + 0.08 * max(map(len, labels)))))
    height = 0.8 + 3.6 * n_rows + 0.22 * math.ceil(len(labels) / legend_columns)
    figure = Figure((width, height), dpi=120, layout="constrained")

    lines = {}
    for number, problem in enumerate(problems):
        axes = figure.add_subplot(n_rows, n_columns, number + 1)
        entries = [entry for entry in comparison.entries if entry.problem == problem]
        for entry in entries:
            rank = labels.index(_label(entry))
            colour, dash = f"C{rank % N_COLOURS}", DASHES[rank // N_COLOURS % len(DASHES)]
            mean, margin = entry.mean, entry.margin
            (lines[rank],) = axes.plot(comparison.steps, mean, dash, color=colour, marker=".", clip_on=False)
            axes.fill_between(
                comparison.steps, np.maximum(mean - margin, 0), mean + margin, fc=colour, alpha=0.15
            )
            endless = comparison.steps[np.isinf(mean)]
            top = np.full(endless.size, 0.98 - 0.025 * (rank % N_COLOURS))
            axes.scatter(endless, top, s=16, marker="^", color=colour, transform=axes.get_xaxis_transform())
        _dress(axes, entries, comparison.steps[-1])

    figure.legend(
        [lines[r] for r in sorted(lines)],
        labels,
        loc="outside lower center",
        ncols=legend_columns,
        frameon=False,
    )
    infinite = any(np.isinf(entry.mean).any() for entry in comparison.entries)
    key = "mean over seeds, with 95% confidence bands" + ("; ▲ infinite for some seed" if infinite else "")
    figure.suptitle(f"{comparison.title}\n{key}", fontsize="medium")
    return figure


def _dress(axes: Axes, entries: list[Entry], steps: int) -> None:
    tops = np.concatenate([np.fmax(entry.mean, entry.mean + entry.margin) for entry in entries])
    highest = tops[np.isfinite(tops) & (tops > 0)].max(initial=0) or 1
    axes.set_yscale("symlog", linthresh=10.0 ** (math.ceil(math.log10(highest)) - DECADES), linscale=0.5)
    axes.set(xlim=(0, steps * 1.02), ylim=(0, highest * 2.5), xlabel="steps", ylabel="regret")
    first = entries[0]
    axes.set_title(
        f"{first.problem}\noptimal return {first.optimal_return:.4g} at discount {first.discount:g}",
        fontsize="medium",
    )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _label(entry: Entry) -> str:
    return f"{entry.agent} {settings_text(entry.settings)}".strip()
