"""A user's table as the numbers that an estimator takes, with a note of every choice made on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from envs.markov.limits import check_size
from ozgym.files.cells import NUMBER, ZERO_PADDED, key_of, looks_numeric, text_of
from ozgym.files.reader import read_table
from ozgym.files.table import Table

# Among numbers these mean "not known". Among text they are labels, and only an empty cell is a gap.
GAPS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "?", "-", "."),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
GAP_WORDS = {"", *map(str.casefold, GAPS)}
TOTAL_WORDS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
FOOTER_ROWS = 10
NEARLY_ALL = 0.8
VOTERS = 5000


@dataclass(frozen=True)
class Column:
    """Numbers; or, for text, each row's index in ``levels``. NaN is a gap."""

    name: str
    values: np.ndarray
    levels: Sequence[str] = ()

    def select(self, rows: np.ndarray) -> "Column":
        """Only ``rows``, with the levels that are left in the order first seen."""
        values = self.values[rows]
        if not self.levels:
            return Column(self.name, values)
        codes, present = pd.factorize(values)
        return Column(self.name, codes, [self.levels[int(at)] for at in present])


@dataclass(frozen=True)
class Dataset:
    """The rows that have no gaps. ``X`` holds the numeric columns, then an indicator per level of text."""

    source: str
    X: np.ndarray
    names: list[str]
    n_numeric: int
    baseline: str  # the kind of row that has no indicator on
    target: Column | None
    rows: np.ndarray  # as the file numbers them
    n_dropped: int
    notes: list[str]


def read_dataset(
    path: str | Path, target: str | None = None, features: Sequence[str] = (), text: Sequence[str] = ()
) -> Dataset:
    """``features`` are all but the target unless given. ``text`` columns are categories even if numbers."""
    table = read_table(path, [*filter(None, [target]), *_split(features)], [*text, *_split(text)], GAPS)
    as_text, notes = _find(table, text), _header_notes(table)
    _check_ends(table, as_text)
    aim = [] if target is None else [table.column(target)]
    chosen = _find(table, features) or [at for at in range(len(table.header)) if at not in aim]
    if set(aim) & set(chosen):
        raise ValueError(f"{target!r} is the target, so it cannot be a feature too")

    columns = [_read_column(table, at, at in as_text) for at in aim]
    for at in chosen:
        column = _read_column(table, at, at in as_text)
        if reason := _reason_to_skip(column, asked_for=bool(features)):
            notes.append(f"Skipped column {column.name or at + 1!r}: {reason}.")
        else:
            columns.append(column)

    _check_last_is_no_sum(table, columns)
    complete = _complete_rows(table, columns, notes)
    columns = [column.select(complete) for column in columns]
    numeric = [column for column in columns[len(aim) :] if not column.levels]
    textual = [column for column in columns[len(aim) :] if column.levels]
    for column in columns:
        table.warn_of_lookalikes(column.levels)
    notes += [
        f"{column.name} is text: its indicators compare with {column.levels[0]!r}." for column in textual
    ]
    names = [column.name for column in numeric]
    names += [f"{column.name}={level}" for column in textual for level in column.levels[1:]]
    if not names:
        raise ValueError(" ".join([f"{table.source} has no column to use as a feature.", *notes]))
    check_size(int(complete.sum()) * len(names), "cells, counting the indicators")
    X = np.column_stack(
        [column.values for column in numeric]
        + [column.values[:, None] == np.arange(1, len(column.levels)) for column in textual]
    ).astype(float, copy=False)
    return Dataset(
        source=table.source,
        X=X,
        names=names,
        n_numeric=len(numeric),
        baseline=", ".join(f"{column.name}={column.levels[0]}" for column in textual),
        target=columns[0] if aim else None,
        rows=table.cells.index.to_numpy()[complete],
        n_dropped=len(table) - len(X),
        notes=notes,
    )


def _split(names: Sequence[str]) -> list[str]:
    return [part.strip() for name in names for part in name.split(",") if part.strip()]


def _find(table: Table, names: Sequence[str]) -> list[int]:
    """The columns for ``names``. One that is no column's may be several, with commas between."""
    parts = [part for name in names for part in ([name] if name in table.header else _split([name]))]
    return list(dict.fromkeys(map(table.column, parts)))


def _check_ends(table: Table, as_text: list[int]) -> None:
    """The header must not be data, and the rows at either end must not be summaries."""
    if all(NUMBER.fullmatch(name) for name in table.header) or table.header == _row(table, 0):
        raise ValueError(f"{table.source}, row {len(table.preamble) + 1}: put one row of column names here")
    for index in 0, *range(len(table))[-FOOTER_ROWS:]:
        for at, cell in enumerate(_row(table, index)):
            marked = key_of(cell) in TOTAL_WORDS and at not in as_text
            if marked and table.cells.iloc[:, at].eq(table.cells.iat[index, at]).sum() == 1:
                raise ValueError(
                    f"{table.place(index, at)}: {cell!r} marks a summary; delete the row, "
                    f"or pass --text {table.header[at]!r} if it is data"
                )


def _check_last_is_no_sum(table: Table, columns: list[Column]) -> None:
    """A row of sums often has no label. In few rows or one column, the match could be chance."""
    numbers = [column.values for column in columns if not column.levels]
    sums = [
        values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-9, atol=0) for values in numbers
    ]
    if len(table) > 5 and len(sums) > 1 and all(sums):
        raise ValueError(f"{table.place(-1)} holds the sums of the rows above it; delete the row")


def _header_notes(table: Table) -> list[str]:
    """Which row was taken for the header, wherever that might have cost a row of data."""
    row, notes = len(table.preamble) + 1, []
    if any(table.preamble):
        notes.append(f"Row {row} is the header; the rows above it are not read.")
    if any(map(looks_numeric, table.header)):
        notes.append(f"Row {row} is read as column names, although some are numbers.")
    return notes


def _row(table: Table, index: int) -> list[str]:
    return list(map(text_of, table.cells.iloc[index]))


def _read_column(table: Table, at: int, as_text: bool) -> Column:
    """Numbers if most cells are. Then a stray word is an error, as it would turn them all into categories."""
    name, cells = table.header[at], table.cells.iloc[:, at]
    if as_text or (cells.dtype.kind not in "iuf" and _mostly_text(cells)):
        (codes,), texts = table.texts(at)
        filled = np.array(list(map(bool, texts)))[codes]
        return Column(name, np.where(filled, codes, np.nan), texts)
    values = table.values(at)
    stray = ~np.isfinite(values)
    stray[stray] = [text_of(cell).casefold() not in GAP_WORDS for cell in cells.to_numpy()[stray]]
    advice = f", empty the cell, or pass --text {name!r} if the column holds categories"
    table.refuse_as_numbers(stray, at, advice)
    return Column(name, values)


def _mostly_text(cells: pd.Series) -> bool:
    """Judged by a sample of the cells, gaps apart. A number like 007 is a code, and makes the column text.

    A slash votes for text: among data, 3/2024 and 120/80 are a month and a blood pressure.
    """
    votes, filled = 0, cells.dropna()
    for cell, count in filled.sample(min(len(filled), VOTERS), random_state=0).value_counts().items():
        if ZERO_PADDED.fullmatch(text := text_of(cell)):
            return True
        if text.casefold() not in GAP_WORDS:
            votes += -count if looks_numeric(text) and "/" not in text else count
    return votes >= 0


def _reason_to_skip(column: Column, asked_for: bool) -> str:
    known = np.count_nonzero(~np.isnan(column.values))
    distinct = sum(map(bool, column.levels))
    if not column.name:
        return "it has no name"
    if known == 0:
        return "it is empty"
    if 2 * known < len(column.values) and not asked_for:  # its gaps would cost most of the rows
        return f"only {known:,} of {len(column.values):,} rows are filled; name it in --features to use it"
    if distinct == 1:
        return "it holds one text throughout"
    if distinct > NEARLY_ALL * known:
        return f"it is text with {distinct:,} distinct values in {known:,} rows"
    return ""


def _complete_rows(table: Table, columns: list[Column], notes: list[str]) -> np.ndarray:
    gaps = np.array([np.isnan(column.values) for column in columns]).reshape(-1, len(table))
    complete: np.ndarray = np.logical_not(gaps.any(axis=0))
    if not complete.all():
        counts = zip(columns, gaps.sum(axis=1), strict=True)
        rows = table.cells.index[~complete]
        notes.append(
            f"Left out {len(rows):,} of {len(table):,} rows for gaps in "
            + ", ".join(f"{column.name} ({count:,})" for column, count in counts if count)
            + f": row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:8]))}{' and more' * (len(rows) > 8)}."
        )
    if complete.sum() < 2:
        raise ValueError(" ".join([f"{table.source} needs at least two rows without gaps.", *notes]))
    return complete
