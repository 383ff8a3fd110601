"""Geometric means of the rows that set ``core_ml`` beside scikit-learn."""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean

from benchmarks.harness import Row


def with_means(rows: Iterable[Row], families: list[str]) -> Iterator[Row]:
    """The rows; then the means of the fits and of the rest, for each family and for all together.

    A row belongs to each family that its name contains. Rows without a target, as faiss's are, are left out.
    """
    counted = []
    for row in rows:
        yield row
        if row.target is not None:
            counted.append(row)
    for family in [*families, ""]:
        for step, is_fit in ("fits", True), ("predictions and transforms", False):
            chosen = [row for row in counted if family in row.what and (": fit" in row.what) == is_fit]
            yield _mean(f"{family or 'all'}, {step}", chosen)


def _mean(what: str, rows: list[Row]) -> Row:
    ours, theirs = geometric_mean(row.ours for row in rows), geometric_mean(row.theirs or 0 for row in rows)
    note = f"{len(rows)} rows; the least ratio is {min(row.ratio or 0 for row in rows):.3g}x"
    return Row(f"**geometric mean**: {what}", ours, "scikit-learn", theirs, 2, note)
