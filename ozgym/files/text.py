"""Bytes into text."""

import io
import warnings
from pathlib import Path

import chardet

from envs.markov.limits import check_size

# What Windows and spreadsheets write. Given more code pages, a short file's accents get misread.
ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"
WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"  # the tables that are not text


def read_text(path: str | Path) -> str:
    """The text of a file, without its byte-order mark and with ``\\n`` for every line end."""
    check_size(Path(path).stat().st_size // 16, f"entries of 16 bytes in {path}")
    data = Path(path).read_bytes()
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding == "Windows-1252":  # the bytes of any other code page look the same
        warnings.warn(
            f"{path} is read as Windows-1252; if letters look wrong, save it as UTF-8", stacklevel=2
        )
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read()
    except UnicodeError:
        raise ValueError(f"{path} is not text in a known encoding; save it as UTF-8") from None
