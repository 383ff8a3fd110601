"""Grid maps as text: reading one, and writing one that reads back as the same model."""

import json
import math
import tomllib
from dataclasses import asdict
from typing import Any

import numpy as np

from envs.markov.layout import CLIFF, EXIT, FLOOR, GOAL, HOLE, START, WALL, GridLayout, GridRules

# F is FrozenLake's floor, so that its maps read as they are.
LETTERS = {letter: letter for letter in (FLOOR, WALL, START, GOAL, CLIFF, HOLE)} | {"F": FLOOR}


def parse_map(text: str) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The tiles, each cell's own reward (NaN for none) and the settings that ``text`` holds."""
    settings: dict[str, Any] = {}
    lines: dict[int, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if "=" in line:
            try:
                settings |= tomllib.loads(line.lower())
            except tomllib.TOMLDecodeError:
                raise ValueError(
                    f"line {number}: {line.strip()!r} is not a setting like slip = 0.1"
                ) from None
        elif line.strip():
            lines[number] = line.strip()
    if not lines:
        raise ValueError("the map is empty")

    spaced = any(len(line.split()) > 1 or any(map(str.isdigit, line)) for line in lines.values())
    rows = {number: line.split() if spaced else list(line) for number, line in lines.items()}
    width = len(next(iter(rows.values())))
    codes: dict[str, int] = {}
    kinds: list[tuple[str, float]] = []
    for number, row in rows.items():
        for word in sorted(set(row) - codes.keys(), key=row.index):
            codes[word] = len(kinds)
            kinds.append(_parse_cell(word, f"line {number}, cell {row.index(word) + 1}"))
        if len(row) != width:
            raise ValueError(f"line {number} has {len(row)} cells, but the first row of the map has {width}")
    coded = np.array([list(map(codes.__getitem__, row)) for row in rows.values()])
    tiles, payoffs = map(np.array, zip(*kinds, strict=True))
    if set(tiles) == {EXIT}:
        raise ValueError(
            "every cell of the map is a number, and so an exit; write . for floor and # for a wall"
        )
    return tiles[coded], payoffs[coded], settings


def _parse_cell(word: str, place: str) -> tuple[str, float]:
    letter, colon, number = word.upper().partition(":")
    if letter not in LETTERS:
        letter, number = EXIT, {"+": "1", "-": "-1"}.get(word, word)
    elif not colon:
        return LETTERS[letter], math.nan
    try:
        payoff = float(number.replace("−", "-"))
    except ValueError:
        payoff = math.nan
    if not math.isfinite(payoff):
        raise ValueError(
            f"{place}: {word!r} is not one of . # S G H C + -, a number like -0.5, or a cell with a reward "
            "like G:10 (a map with numbers needs spaces between its cells)"
        )
    return LETTERS.get(letter, letter), payoff


def format_map(layout: GridLayout, discount: float) -> str:
    """The text that `grid_world` reads back as the model that ``layout`` came from."""

    def word(tile: str, payoff: float) -> str:
        if tile == EXIT:
            return f"{0.0 if math.isnan(payoff) else payoff:+}".removesuffix(".0")
        return tile if math.isnan(payoff) else f"{tile}:{payoff}".removesuffix(".0")

    defaults = asdict(GridRules()) | {"fences": (), "wind": ()}
    defaults["goal_reward"] = 0.0 if layout.rules and layout.rules.living_reward else 1.0
    settings = asdict(layout.rules or GridRules()) | {"fences": layout.fences, "wind": layout.wind}
    header = [f"discount = {discount}"]
    header += [f"{name} = {json.dumps(value)}" for name, value in settings.items() if value != defaults[name]]
    payoffs = np.full(layout.tiles.shape, np.nan) if layout.payoffs is None else layout.payoffs
    rows = [list(map(word, *row)) for row in zip(layout.tiles.tolist(), payoffs.tolist(), strict=True)]
    width = max(len(cell) for row in rows for cell in row)
    return "\n".join([*header, "", *(" ".join(cell.rjust(width) for cell in row) for row in rows), ""])
