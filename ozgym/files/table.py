"""A table that has been read, and its columns as labels, numbers or flags."""

import difflib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozgym.files.cells import CURRENCIES, FLAGS, key_of, likeness_of, numbers_in, text_of, why_no_number


@dataclass(frozen=True)
class Table:
    """Columns go by position. An error names the file, and the row as a spreadsheet numbers it.

    Attributes:
        source: the file's name, with the sheet's if there is a choice.
        preamble: the lines above the header.
        header: each column's name, which may be empty.
        cells: the rows that are not blank, indexed by their numbers. An empty cell is NaN.
        decimal: the decimal mark.
    """

    source: str
    preamble: list[str]
    header: list[str]
    cells: pd.DataFrame
    decimal: str

    def __len__(self) -> int:
        return len(self.cells)

    def find(self, *names: str) -> int | None:
        """The column called by one of ``names``, whatever its letter case, spaces and punctuation."""
        for name in names:
            alike = [column for column, own in enumerate(self.header) if key_of(own) == key_of(name)]
            found = [column for column in alike if self.header[column] == name] or alike
            if len(found) > 1:
                raise ValueError(
                    f"{self.source}: {len(found)} columns are named {name!r}; rename all but one"
                )
            if found:
                return found[0]
        return None

    def column(self, name: str, *synonyms: str) -> int:
        """`find`, for a column that must be there."""
        if (column := self.find(name, *synonyms)) is not None:
            return column
        nearest = difflib.get_close_matches(name, self.header, n=1)
        raise ValueError(
            f"{self.source}: there is no column {name!r}; the header, in row {len(self.preamble) + 1}, has "
            + ", ".join(map(repr, self.header[:30]))
            + (f"; did you mean {nearest[0]!r}?" if nearest else "")
        )

    def place(self, index: int | np.integer, column: int | None = None) -> str:
        """Where the data row at ``index`` is in the file."""
        row = f"{self.source}, row {self.cells.index[index]}"
        return row if column is None else f"{row}, column {self.header[column] or column + 1!r}"

    def refuse(self, bad: np.ndarray, column: int, advice: str) -> None:
        """Raise at the first ``bad`` row. ``{}`` in ``advice`` stands for its cell."""
        if bad.any():
            cell = text_of(self.cells.iat[bad.argmax(), column])
            raise ValueError(f"{self.place(bad.argmax(), column)}: {advice.replace('{}', cell)}")

    def texts(self, *columns: int) -> tuple[np.ndarray, list[str]]:
        """Codes (columns, rows) into the distinct texts, which are in the order first seen. Empty is ""."""
        cells = np.concatenate([self.cells.iloc[:, column].to_numpy(object) for column in columns])
        codes, distinct = pd.factorize(cells)
        texts = [*map(text_of, distinct), *([""] if codes.min() < 0 else [])]
        if texts != distinct.tolist():  # two cells may now be one text
            merged, distinct = pd.factorize(np.array(texts, dtype=object))
            codes, texts = merged[codes], distinct.tolist()
        return codes.reshape(len(columns), -1), texts

    def labels(self, *columns: int) -> tuple[np.ndarray, list[str]]:
        """`texts`, where no cell may be empty."""
        codes, labels = self.texts(*columns)
        if "" in labels:
            for column, own in zip(columns, codes, strict=True):
                self.refuse(
                    own == labels.index(""), column, "the cell is empty; fill it in, or delete the row"
                )
        return codes, labels

    def warn_of_lookalikes(self, labels: Sequence[str]) -> None:
        """Labels stay as typed, but two that differ only in letter case or spacing are often a slip."""
        if all(map(str.isdecimal, labels)):
            return
        last_spelling = dict(zip(map(likeness_of, labels), labels, strict=True))
        if len(last_spelling) < len(labels):
            label = next(label for label in labels if last_spelling[likeness_of(label)] != label)
            twin = last_spelling[likeness_of(label)]
            warnings.warn(f"{self.source}: {label!r} and {twin!r} count as two labels", stacklevel=2)

    def warn_of_unread(self, *read: int | None) -> None:
        """A column under a name that is not known may be one that the user counts on."""
        if unread := [repr(name) for at, name in enumerate(self.header) if name and at not in read]:
            warnings.warn(f"{self.source}: ignoring the column {', '.join(unread)}", stacklevel=2)

    def values(self, column: int) -> np.ndarray:
        """The column's numbers, with NaN wherever there is none."""
        cells = self.cells.iloc[:, column].to_numpy()
        if cells.dtype != object:
            return cells.astype(float)
        codes, distinct = pd.factorize(cells)
        values = np.array([*numbers_in(distinct.tolist(), self.decimal), np.nan])
        written = "".join(cell for cell in distinct[np.isfinite(values[:-1])] if isinstance(cell, str))
        if len(signs := [sign for sign in CURRENCIES if sign in written]) > 1:
            other = np.array([*(signs[1] in str(cell) for cell in distinct), False])
            self.refuse(other[codes], column, f"{{}} is among amounts in {signs[0]}; use one currency")
        return values[codes]

    def numbers(self, column: int, empty: float | None = None) -> np.ndarray:
        """`values`, where each must be finite. An empty cell is refused, unless it stands for ``empty``."""
        values = self.values(column)
        if not np.isfinite(values).all():
            blank = self.cells.iloc[:, column].isna().to_numpy()
            self.refuse_as_numbers(~np.isfinite(values) & ~blank, column)
            if empty is None:
                self.refuse(blank, column, "the cell is empty; write a number, or delete the row")
            values[blank] = empty
        return values

    def refuse_as_numbers(self, bad: np.ndarray, column: int, advice: str = "") -> None:
        if bad.any():
            self.refuse(
                bad, column, why_no_number(self.cells.iat[bad.argmax(), column], self.decimal) + advice
            )

    def flags(self, column: int) -> np.ndarray:
        """A column of true or false, yes or no, 1 or 0. An empty cell is false."""
        (codes,), texts = self.texts(column)
        meanings = [FLAGS.get(text.casefold()) for text in texts]
        unknown = np.array([meaning is None for meaning in meanings])
        self.refuse(unknown[codes], column, "'{}' is neither true nor false; write true, false, 1 or 0")
        return np.array(meanings)[codes]
