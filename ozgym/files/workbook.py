"""The sheets of a workbook, as calamine reads them."""

from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from envs.markov.limits import check_size


def visible_sheets(path: str | Path) -> dict[str, CalamineSheet]:
    try:
        with Path(path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except CalamineError as error:
        advice = "save it again, without a password or far-off stray cells"
        raise ValueError(f"{path} cannot be read as a workbook ({error}); {advice}") from None
    if not sheets:
        raise ValueError(f"{path} holds no table, as all its sheets are hidden")
    for name, sheet in sheets.items():
        check_size((sheet.total_height + 1) * (sheet.total_width + 1), f"cells in sheet {name!r} of {path}")
    return sheets


def rows_of(sheet: CalamineSheet, n_rows: int | None = None) -> list[list[Any]]:
    """The cells from A1 on. An error stays as shown, ``#DIV/0!``, so as not to pass for an empty cell."""
    rows = sheet.to_python(skip_empty_area=False, nrows=n_rows, preserve_errors=True)
    return [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]


def cells_below(sheet: CalamineSheet, top: int) -> pd.DataFrame:
    """The rows under the header. A cell that is merged down over several rows counts in each."""
    rows = rows_of(sheet)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1]:
            if first > top and column < len(row):
                row[column] = rows[first][column]
    cells = pd.DataFrame(rows, dtype=object).iloc[top + 1 :]
    return cells.mask(cells.isin(["", " "]))
