"""Checks on counts and sizes, so that a mistyped number is refused before it exhausts memory."""

import os
from numbers import Real
from typing import Any

DEFAULT_MAX_ENTRIES = 200_000_000


def check_size(entries: int, what: str) -> None:
    """Refuse to build ``entries`` of ``what`` (a plural, such as "outcomes") if that is past the limit."""
    limit = int(float(os.environ.get("OZGYM_MAX_ENTRIES", DEFAULT_MAX_ENTRIES)))
    if entries > limit:
        raise ValueError(
            f"too large: {entries:,} {what}, and the limit is {limit:,}; "
            "set the environment variable OZGYM_MAX_ENTRIES to raise it"
        )


def check_count(value: Any, name: str, least: int = 1) -> int:
    """``value`` as an int. A whole float such as ``1e6`` will do."""
    whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    if not (whole and least <= value):
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)
