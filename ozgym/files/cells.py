"""What one cell of a table means."""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", ""], False),
}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
ZERO_PADDED = re.compile(r"0\d+")
# A thousand and more, or one and a bit? That depends on the country.
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
OTHER_MARK = {".": ",", ",": "."}


def text_of(cell: Any) -> str:
    """A cell as it was typed, less the spaces around it. A workbook holds 7 as 7.0."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", str(cell).strip())


def key_of(name: str) -> str:
    """What is compared of a column's name: ``Next state`` and ``next_state`` are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that the numbers among ``cells`` show. If none does, semicolons go with commas."""
    numbers = list(filter(NUMBER.fullmatch, cells))
    for mark in ".,":
        if any(mark in number and not GROUPED[mark].fullmatch(number) for number in numbers):
            return mark
    return "," if separator == ";" else "."


def number_in(cell: Any, decimal: str) -> float:
    """The value of ``0.25``, ``0,25``, ``1/4`` or ``25%``. NaN for anything else, or if ambiguous."""
    if isinstance(cell, float):
        return cell
    text = unicodedata.normalize("NFKC", str(cell)).replace("−", "-").replace("⁄", "/").strip()
    over, slash, under = (text[:-1], "/", "100") if text.endswith("%") else text.partition("/")
    parts = over.strip(), under.strip() if slash else "1"
    if not all(NUMBER.fullmatch(part) and not GROUPED[OTHER_MARK[decimal]].fullmatch(part) for part in parts):
        return math.nan
    numerator, denominator = (float(part.replace(",", ".")) for part in parts)
    return numerator / denominator if denominator else math.nan


def why_no_number(cell: Any, decimal: str) -> str:
    """What to change in a cell that `number_in` could not read."""
    text, mark = text_of(cell), OTHER_MARK[decimal]
    if GROUPED[mark].fullmatch(text):
        return f"{text!r} is ambiguous; write {text.replace(mark, '')} or {text.replace(mark, decimal)}"
    if isinstance(cell, datetime.date):
        return f"{text} is a date, which a spreadsheet makes of a fraction; type it as =1/4 or 0.25"
    return f"{text!r} is not a finite number; write it like -1500, 0.25, 1/4 or 25%"
