"""The one limit on size, so that a mistyped number is refused before it exhausts memory."""

import os

DEFAULT_MAX_ENTRIES = 200_000_000


def check_size(entries: int, what: str) -> None:
    """Refuse to build ``entries`` of ``what`` (a plural, such as "outcomes") if that is past the limit."""
    limit = int(float(os.environ.get("OZGYM_MAX_ENTRIES", DEFAULT_MAX_ENTRIES)))
    if entries > limit:
        raise ValueError(
            f"too large: {entries:,} {what}, and the limit is {limit:,}; "
            "set the environment variable OZGYM_MAX_ENTRIES to raise it"
        )
