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
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
ZERO_PADDED = re.compile(r"0\d+")
# A thousand and more, or one and a bit? That depends on the country.
AMBIGUOUS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[ '’.,])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d*)?")
CURRENCIES = "$€£¥₹"
CURRENCY = re.compile(rf"(?<![\d.,])[{CURRENCIES}] ?| ?[{CURRENCIES}]$")
# Two marks in one number show that the first parts thousands.
THOUSANDS = {mark: re.compile(rf"\d[{mark}]\d{{3}}[.,]\d") for mark in ".,"}
# Written out in plain digits, 1½ would be 11/2 and 10² would be 102.
RAISED = re.compile(r"\d[¹²³⁰-₉¼-¾⅐-⅟]")
TYPOGRAPHY = str.maketrans("−–⁄", "--/")
OTHER_MARK = {".": ",", ",": "."}


def text_of(cell: Any) -> str:
    """A cell as it was typed, less the spaces around it. A workbook holds 7 as 7.0."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return unicodedata.normalize("NFC", str(cell).strip())


def key_of(name: str) -> str:
    """What is compared of a column's name: ``Next state`` and ``next_state`` are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def likeness_of(label: str) -> str:
    """What two spellings of one label share: ``On  time.`` and ``on time`` are alike."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that the numbers among ``cells`` show. If neither or both, semicolons go with commas."""
    numbers = [number for cell in set(cells) for number in _fraction(cell) or ()]
    usual = "," if separator == ";" else "."
    for mark in usual, OTHER_MARK[usual]:
        if any(mark in number and not AMBIGUOUS[mark].fullmatch(number) for number in numbers):
            return mark
    return usual


def looks_numeric(text: str) -> bool:
    """Whether ``text`` is written as a number, even an ambiguous one."""
    return _fraction(text) is not None


def number_in(cell: Any, decimal: str) -> float:
    """The value of ``0.25``, ``0,25``, ``1/4``, ``25%`` or ``$1,200.50``. NaN if it has none, or two."""
    if isinstance(cell, float):
        return cell
    parts = _fraction(str(cell))
    if parts is None or any(map(AMBIGUOUS[OTHER_MARK[decimal]].fullmatch, parts)):
        return math.nan
    numerator, denominator = float(parts[0].replace(",", ".")), float(parts[1].replace(",", "."))
    return numerator / denominator if denominator else math.nan


def numbers_in(cells: list[Any], decimal: str) -> list[float]:
    """`number_in` for the cells of one column, where ``1,200,000`` settles what ``1,200`` means."""
    mark = OTHER_MARK[decimal]
    values = [number_in(cell, decimal) for cell in cells]
    read = (str(cell) for cell, value in zip(cells, values, strict=True) if not math.isnan(value))
    if any(map(math.isnan, values)) and any(map(THOUSANDS[mark].search, read)):
        for at, cell in enumerate(cells):
            if math.isnan(values[at]) and looks_numeric(text := str(cell)):
                values[at] = number_in(text.replace(mark, ""), decimal)
    return values


def why_no_number(cell: Any, decimal: str) -> str:
    """What to change in a cell that `number_in` could not read."""
    text, mark = text_of(cell), OTHER_MARK[decimal]
    if any(map(AMBIGUOUS[mark].fullmatch, _fraction(text) or ())):
        return f"{text!r} is ambiguous; write {text.replace(mark, '')} or {text.replace(mark, decimal)}"
    if isinstance(cell, datetime.date):
        return f"{text} is a date, which a spreadsheet makes of a fraction; type it as =1/4 or 0.25"
    return f"{text!r} is not a finite number; write it like -1500, 0.25, 1/4 or 25%"


def _fraction(text: str) -> tuple[str, str] | None:
    """The numerator and denominator that ``text`` spells, each a bare `NUMBER`."""
    if NUMBER.fullmatch(text):
        return text, "1"
    if RAISED.search(text):
        return None
    text = unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY).strip()
    over, slash, under = (text[:-1], "/", "100") if text.endswith("%") else text.partition("/")
    parts = _bare(over), _bare(under) if slash else "1"
    return parts if all(map(NUMBER.fullmatch, parts)) else None


def _bare(text: str) -> str:
    """``text`` less its currency, and less the marks between thousands where they can be nothing else."""
    text = CURRENCY.sub("", text.strip(), count=1)
    grouped = None if NUMBER.fullmatch(text) else GROUPED.fullmatch(text)
    return text.replace(grouped["mark"], "") if grouped else text
