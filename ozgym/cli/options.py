"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Problem = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="An id from `ozgym list`, a CSV or xlsx table, a text map, a saved model or file.py:function.",
    ),
]
Discount = Annotated[float | None, typer.Option(help="From 0 to 1. Default: the problem's own.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the run.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Image = Annotated[Path | None, typer.Option(help="Save the picture as this PNG file.")]
Csv = Annotated[Path | None, typer.Option(help="Save each state's action and value as this CSV file.")]
Save = Annotated[Path | None, typer.Option(help="Save the result as this file, to load or score later.")]
Horizon = Annotated[
    str | None, typer.Option(metavar="STEPS", help="Count this many steps only; 'env' is the time limit.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A setting of the problem, such as slip=0.2. May repeat."
    ),
]

TRUTH_VALUES = dict.fromkeys(["true", "yes", "on"], "True") | dict.fromkeys(["false", "no", "off"], "False")


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """``["slip=0.2"]`` as ``{"slip": 0.2}``."""
    parsed = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(f"a setting is written NAME=VALUE, unlike {setting!r}")
        parsed[name.strip().replace("-", "_")] = parse_value(value.strip())
    return parsed


def parse_value(text: str | None) -> Any:
    """A number, truth value or sequence if ``text`` reads as one in Python; otherwise the text itself."""
    import ast

    if text is None:
        return None
    try:
        return ast.literal_eval(TRUTH_VALUES.get(text.lower(), text))
    except (ValueError, SyntaxError):
        return text
