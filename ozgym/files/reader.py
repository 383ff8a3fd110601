"""The one reader of tables. It finds where the table is; pandas and calamine read the cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, islice
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd

from envs.markov.limits import check_size
from ozgym.files.cells import NUMBER, ZERO_PADDED, decimal_mark, key_of, looks_numeric, text_of
from ozgym.files.table import Table
from ozgym.files.text import WORKBOOKS, read_text
from ozgym.files.workbook import cells_below, rows_of, visible_sheets

# The header, the separator and the decimal mark are judged from this much of a file.
HEAD_ROWS, HEAD_LETTERS = 100, 100_000
# A word straight after the sign is a label: #python.
COMMENT = re.compile(r"\n[#%]+(?![\w#%])(.*)")

Rows = list[list[str]]


def read_table(
    path: str | Path,
    names: Collection[str] = (),
    text: Collection[str | int] = (),
    gaps: Collection[str] = (),
    comments: bool = False,
) -> Table:
    """Read a CSV file or a workbook.

    Args:
        names: column names that may be expected, which help to find the header and the sheet.
        text: the columns, by name or position, to keep as typed even if they look like numbers.
        gaps: words that may be read as empty cells among numbers, which is far quicker than as text.
        comments: whether the lines of a text file that start with ``#`` or ``%`` count as blank.
    """
    keys = set(map(key_of, names))
    if is_workbook := Path(path).suffix.lower() in WORKBOOKS:
        source, head, top, cells = _read_workbook(path, keys)
        separator = "\t"
        decimal = decimal_mark(chain(*head[top + 1 :]), separator)
    else:
        source, contents = str(path), read_text(path)
        if comments:
            contents = _without_comments(contents, keys)
        separator, head = _split_head(source, contents)
        top = _header_row(head, keys)
        decimal = decimal_mark(chain(*head[top + 1 :]), separator)
        for words in set(gaps), set():
            as_text = _text_columns(head[top:], text, words)
            cells = _read_csv(source, contents, separator, decimal, top, as_text, words)
            if not words or not _blank_rows(cells).size:  # a row of gaps must not pass for a blank one
                break

    blank = _blank_rows(cells)
    if blank.size == len(cells):
        raise ValueError(f"{source} holds no table; it needs a header, and rows of data below it")
    header = (head[top] + [""] * cells.shape[1])[: cells.shape[1]]
    used = [column for column, name in enumerate(header) if name or cells.iloc[:, column].notna().any()]
    cells = cells.set_axis(pd.RangeIndex(len(cells)) + top + 2).iloc[:, used]
    if blank.size:
        cells = cells.drop(index=cells.index[blank])
    preamble = [separator.join(filter(None, row)) for row in head[:top]]
    table = Table(source, preamble, [header[column] for column in used], cells, decimal)
    if not (table.header[-1] or is_workbook):  # a stray separator has pushed a row's cells along
        advice = "'{}' has no name above it; name its column, or put quotes around a cell that holds a comma"
        table.refuse(cells.iloc[:, -1].notna().to_numpy(), len(used) - 1, advice)
    return table


def _without_comments(contents: str, keys: set[str]) -> str:
    """A comment that holds nothing but expected names is the header, and loses only its sign."""

    def kept(comment: re.Match[str]) -> str:
        words = set(map(key_of, re.findall(r"\w+", comment[1])))
        return "\n" + (comment[1] if len(words) > 1 and words <= keys else "")

    return COMMENT.sub(kept, "\n" + contents)[1:]


def _blank_rows(cells: pd.DataFrame) -> np.ndarray:
    """Their positions. Numbers are far quicker to check than text, and leave few rows in doubt."""
    blank = np.arange(len(cells))
    for column in sorted((column.to_numpy() for _, column in cells.items()), key=lambda c: c.dtype == object):
        blank = blank[pd.isna(column[blank])]
    return blank


def _header_row(head: Rows, keys: set[str]) -> int:
    """The first row with the expected names; or else the first that is as full and as wide as the data."""
    known = [_count_known(row, keys) for row in head]
    if max(known, default=0) >= 3:
        return known.index(max(known))
    filled = {at: [column for column, cell in enumerate(row) if cell] for at, row in enumerate(head)}
    filled = {at: columns for at, columns in filled.items() if columns}
    several = [columns for columns in filled.values() if len(columns) > 1] or [[0]]
    size, last = _commonest(map(len, several)), _commonest(columns[-1] for columns in several)

    def merit(at: int) -> tuple[bool, bool, bool]:
        columns = filled[at]
        # The corner above a column of row labels may be empty, and a title is never mistaken for that.
        full = len(columns) + (columns[0] > 0) >= size and columns[-1] >= last
        # A title with a comma may be as full, but then come a blank row, words alone, and numbers.
        numeric = [any(map(looks_numeric, row)) for row in islice(filter(any, head[at + 1 :]), 2)]
        is_title = at + 1 not in filled and numeric == [False, True]
        return known[at] >= min(2, len(keys)) and (full or len(columns) > 1), full, not is_title

    return max(filled, key=merit, default=0)


def _count_known(row: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(key_of, filter(None, row))))


def _commonest(counts: Iterable[int]) -> int:
    return max(multimode(counts))


def _split_head(source: str, contents: str) -> tuple[str, Rows]:
    """The separator that cuts the most of the first rows into the same number of cells, and those rows."""
    found = islice(re.finditer(r".*\n?", contents), HEAD_ROWS)
    lines = [line[0] for line in found if line.start() < HEAD_LETTERS]
    try:
        heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in "\t;,| "}
    except csv.Error as error:
        raise ValueError(f"{source} is not a table: {error}") from None

    def agreement(mark: str) -> float:
        rows = max(Counter(len(row) for row in heads[mark] if len(row) > 1).values(), default=0)
        # Spaces are usually just spaces, so they must cut most rows alike and have no real rival.
        return rows if mark != " " else rows / 4 * (2 * rows > sum(map(any, heads[mark])))

    separator = max(heads, key=agreement)
    return separator, [list(map(text_of, row)) for row in heads[separator]]


def _text_columns(rows: Rows, text: Collection[str | int], gaps: set[str]) -> list[bool]:
    """Which columns stay text: those asked for, and those that start with the likes of ``NA`` or ``007``."""
    asked = {name if isinstance(name, int) else key_of(name) for name in text}
    kept = [False] * max([1, *map(len, rows)])
    for column, name in enumerate(rows[0] if rows else []):
        cells = {row[column] for row in rows[1:] if column < len(row)} - {""}
        plain = all(
            NUMBER.fullmatch(cell) and not ZERO_PADDED.fullmatch(cell) for cell in cells - gaps or cells
        )
        kept[column] = not plain or column in asked or key_of(name) in asked
    return kept


def _read_csv(
    source: str, contents: str, separator: str, decimal: str, top: int, as_text: list[bool], gaps: set[str]
) -> pd.DataFrame:
    check_size(contents.count("\n") * len(as_text), f"cells in {source}")
    if "\0" in contents:  # the parser would end a cell there
        row = contents.count("\n", 0, contents.index("\0")) + 1
        raise ValueError(
            f"{source}, row {row}: a NUL character is no part of a table; save the file as UTF-8"
        )
    try:
        return pd.read_csv(
            io.BytesIO(contents.encode()),
            sep=separator,
            decimal=decimal,
            skiprows=top + 1,
            header=None,
            names=range(len(as_text)),
            dtype={column: object for column, kept in enumerate(as_text) if kept},
            keep_default_na=False,
            na_values={column: [""] if kept else ["", *gaps] for column, kept in enumerate(as_text)},
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{source}: {cause}; check that row's separators and quotes") from None


def _read_workbook(path: str | Path, keys: set[str]) -> tuple[str, Rows, int, pd.DataFrame]:
    """The first sheet with the most of the expected names in its header, and of those one with numbers."""
    sheets = visible_sheets(path)
    heads = {name: [list(map(text_of, row)) for row in rows_of(sheets[name], HEAD_ROWS)] for name in sheets}
    tops = {name: _header_row(head, keys) for name, head in heads.items()}

    def promise(name: str) -> tuple[bool, bool, int, bool]:
        header, *rows = heads[name][tops[name] :] or [[]]
        numeric = any(map(looks_numeric, chain(*rows)))
        return bool(rows), sheets[name].width > 1, _count_known(header, keys), numeric

    name = max(sheets, key=promise)
    if rivals := [repr(other) for other in sheets if other != name and promise(other) == promise(name)]:
        advice = "to read another, move it to the front"
        warnings.warn(f"{path}: reading sheet {name!r}, not {', '.join(rivals)}; {advice}", stacklevel=2)
    source = f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path)
    return source, heads[name], tops[name], cells_below(sheets[name], tops[name])
