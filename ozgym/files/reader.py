"""The one reader of tables. It finds where the table is; pandas and calamine read the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from envs.markov.limits import check_size
from ozgym.files.cells import NUMBER, ZERO_PADDED, decimal_mark, key_of, text_of
from ozgym.files.table import Table
from ozgym.files.text import WORKBOOKS, read_text

# The header, the separator and the decimal mark are judged from this much of a file.
HEAD_ROWS, HEAD_LETTERS = 100, 100_000

Rows = list[list[str]]


def read_table(
    path: str | Path,
    names: Collection[str] = (),
    text: Collection[str | int] = (),
    gaps: Collection[str] = (),
) -> Table:
    """Read a CSV file or a workbook.

    Args:
        names: column names that may be expected, which help to find the header and the sheet.
        text: the columns, by name or position, to keep as typed even if they look like numbers.
        gaps: words that may be read as empty cells among numbers, which is far quicker than as text.
    """
    keys = set(map(key_of, names))
    if Path(path).suffix.lower() in WORKBOOKS:
        source, head, cells = _read_workbook(path, keys)
        top, separator = _header_row(head, keys), "\t"
        cells, decimal = cells.iloc[top + 1 :], decimal_mark(chain(*head[top + 1 :]), separator)
    else:
        source, contents = str(path), read_text(path)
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
    if not table.header[-1]:
        advice = "'{}' has no name above it; name its column, or put quotes around a cell that holds a comma"
        table.refuse(cells.iloc[:, -1].notna().to_numpy(), len(used) - 1, advice)
    return table


def _blank_rows(cells: pd.DataFrame) -> np.ndarray:
    """Their positions. Numbers are far quicker to check than text, and leave few rows in doubt."""
    blank = np.arange(len(cells))
    for column in sorted((column.to_numpy() for _, column in cells.items()), key=lambda c: c.dtype == object):
        blank = blank[pd.isna(column[blank])]
    return blank


def _header_row(head: Rows, keys: set[str]) -> int:
    """The first row with the most of the expected names, among those that are as full as the data."""
    sizes = [sum(map(bool, row)) for row in head]
    counts = Counter(size for size in sizes if size > 1)
    usual = max(counts, key=lambda size: (counts[size], size), default=1)
    # The corner above a column of row labels may be empty, and a title is never mistaken for that.
    full = [at for at, row in enumerate(head) if sizes[at] and sizes[at] + (not row[0]) >= usual]
    known = [len(keys.intersection(map(key_of, filter(None, row)))) for row in head]
    if max(known, default=0) >= 3:
        return known.index(max(known))
    return max(full, key=lambda at: known[at] >= min(2, len(keys)), default=0)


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
        return rows if mark != " " else rows / 4 * (2 * rows > len(lines))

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


def _read_workbook(path: str | Path, keys: set[str]) -> tuple[str, Rows, pd.DataFrame]:
    """The first sheet that has an expected name, or else the first with more than a column of notes."""
    try:
        with Path(path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except CalamineError as error:
        advice = "save it again, without a password or far-off stray cells"
        raise ValueError(f"{path} cannot be read as a workbook ({error}); {advice}") from None
    for name, sheet in sheets.items():
        check_size((sheet.total_height + 1) * (sheet.total_width + 1), f"cells in sheet {name!r} of {path}")
    heads = {
        name: [list(map(text_of, row)) for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]
        for name, sheet in sheets.items()
    }

    def promise(name: str) -> tuple[bool, int]:
        return sheets[name].width > 1, len(keys.intersection(map(key_of, chain(*heads[name]))))

    name = max(sheets, key=promise)
    cells = pd.DataFrame(sheets[name].to_python(skip_empty_area=False), dtype=object)
    source = f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path)
    return source, heads[name], cells.mask(cells.isin(["", " "]))
