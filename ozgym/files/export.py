"""Results as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from envs.atomic import atomic_write
from ozgym.files.cells import NUMBER

FORMULA_STARTS = "=", "+", "-", "@"


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table, whole or not at all. Text that a spreadsheet would run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    contents = text.getvalue()
    with atomic_write(path) as file:
        # Excel garbles accents unless there is a byte-order mark.
        file.write(contents.encode("ascii" if contents.isascii() else "utf-8-sig"))


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, float | int | np.number):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text) else text
