"""The grid builder: from a map and its rules to a model."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from envs.markov.labels import Cells, Labels
from envs.markov.layout import (
    CLIFF,
    DOWN,
    EXIT,
    GOAL,
    HOLE,
    LEFT,
    RIGHT,
    START,
    UP,
    WALL,
    Cell,
    GridLayout,
    GridRules,
)
from envs.markov.limits import check_size
from envs.markov.mdp import MDP
from envs.markov.outcomes import Dynamics
from envs.markov.rows import frozen, offsets_of
from envs.problems.grid_text import parse_map

MOVES = UP, RIGHT, DOWN, LEFT
ACTIONS = "up", "right", "down", "left"
SETTINGS = "discount", *(rule.name for rule in fields(GridRules)), "fences", "wind"


def grid_world(map: str | Iterable[Any], **settings: Any) -> MDP:
    """A grid from a text map, or from a list of its rows.

    States are ``(row, column)``, and the actions are up, right, down and left. A cell is one letter, or one
    word where a row has spaces:

    - ``.`` floor, ``S`` start, ``#`` wall. A blocked move stays put.
    - A number, or ``+`` or ``-`` for ±1, is an exit: the step that leaves it pays that and ends.
    - ``G`` goal and ``H`` hole end on entry. A goal adds ``goal_reward`` to that step's pay.
    - ``C`` cliff: entering pays ``cliff_reward`` instead and returns to the start, without ending.
    - A letter may carry its own reward, as in ``.:-2`` or ``G:10``.

    Settings are keywords, or lines such as ``slip = 0.1`` above the map; keywords win.

    Args:
        discount: 0.9 unless given.
        slip: the chance of going to each side instead, or a pair: to the mover's left, and right.
        living_reward: what a step from the floor pays.
        goal_reward: unless given, 0; or 1 if there is no living reward, to make the goal worth reaching.
        cliff_reward: -100 unless given.
        absorbing: with "forever", an exit pays every round and never ends.
        fences: thin walls, as pairs of neighbouring cells.
        wind: for each column, how many cells it pushes upwards a move that starts there.
    """
    if not isinstance(map, str):
        map = "\n".join(row if isinstance(row, str) else " ".join(np.array(row, dtype=str)) for row in map)
    tiles, payoffs, written = parse_map(map)
    return build_grid(tiles, payoffs, **written | settings)


def build_grid(tiles: np.ndarray, payoffs: np.ndarray | None = None, **settings: Any) -> MDP:
    """`grid_world` for a map that is already in arrays, as a `GridLayout` holds it."""
    if unknown := settings.keys() - SETTINGS:
        raise ValueError(f"a grid has no setting {min(unknown)!r}; it has {', '.join(SETTINGS)}")
    check_size(tiles.size * len(MOVES) * 3, "outcomes")
    discount = settings.pop("discount", 0.9)
    settings.setdefault("goal_reward", 0.0 if settings.get("living_reward") else 1.0)
    cells = np.argwhere((tiles != WALL) & (tiles != CLIFF))
    if not len(cells):
        raise ValueError("the map has no cell to stand on")
    layout = GridLayout(
        tiles=frozen(tiles.copy()),
        cells=frozen(cells),
        payoffs=frozen(np.full(tiles.shape, np.nan) if payoffs is None else payoffs.copy()),
        fences=_checked_fences(settings.pop("fences", ()), tiles.shape),
        wind=_checked_wind(settings.pop("wind", ()), tiles.shape),
        rules=(rules := _checked_rules(**settings)),
    )
    kinds = tiles[cells[:, 0], cells[:, 1]]
    starts = kinds == START
    if starts.sum() != 1 and (tiles == CLIFF).any():
        raise ValueError(f"a cliff returns to the start, so the map needs one S, not {starts.sum()}")
    return MDP(
        Cells(cells),
        Labels(ACTIONS, "action"),
        _dynamics(layout, rules, kinds),
        discount=discount,
        terminal=(kinds == GOAL) | (kinds == HOLE) | ((kinds == EXIT) & (rules.absorbing == "once")),
        start=starts / starts.sum() if starts.any() else None,
        layout=layout,
    )


def _dynamics(layout: GridLayout, rules: GridRules, kinds: np.ndarray) -> Dynamics:
    """Each action goes ahead, left or right, and each of those is resolved alone."""
    tiles, payoffs = layout.tiles.ravel(), np.ravel(layout.payoffs)  # type: ignore[arg-type]
    places = np.ravel_multi_index(tuple(layout.cells.T), layout.tiles.shape)
    state_at = np.full(tiles.size, (kinds == START).argmax(), dtype=np.int32)  # a cliff leads to the start
    state_at[places] = np.arange(places.size)

    def payoff(default: np.ndarray | float) -> np.ndarray:
        return np.where(np.isnan(payoffs), default, payoffs)

    # Tables by state and by the direction that the move really takes.
    ends_on_entry = (tiles == GOAL) | (tiles == HOLE)
    resting = (kinds == EXIT) | ends_on_entry[places]
    landing = np.where(resting[:, None], places[:, None], _landings(layout)[places])
    on_leaving = np.where(ends_on_entry, 0.0, payoff(np.where(tiles == EXIT, 0.0, rules.living_reward)))
    on_entry = np.where(ends_on_entry, payoff(np.where(tiles == GOAL, rules.goal_reward, 0.0)), 0.0)
    rewards = on_leaving[places, None] + np.where(resting[:, None], 0.0, on_entry[landing])
    rewards = np.where((tiles == CLIFF)[landing], payoff(rules.cliff_reward)[landing], rewards)

    left, right = rules.slip
    chances = np.array([1 - left - right, left, right])
    turns, chances = np.array([0, -1, 1])[chances > 0], chances[chances > 0]
    directions = ((np.arange(len(MOVES))[:, None] + turns) % len(MOVES)).ravel()
    n_pairs = places.size * len(MOVES)
    return Dynamics(
        offsets_of(np.full(n_pairs, turns.size)),
        np.tile(chances, n_pairs),
        *(
            table.take(directions, axis=1).ravel()
            for table in (state_at[landing], rewards, ends_on_entry[landing])
        ),
    )


def _landings(layout: GridLayout) -> np.ndarray:
    """(cells, 4): the flat index of the cell where a move in each direction comes to rest."""
    n_rows, n_columns = layout.tiles.shape
    here = np.arange(n_rows * n_columns).reshape(n_rows, n_columns)
    blocked = np.pad(layout.tiles == WALL, 1, constant_values=True)
    steps = {}
    for down, right in MOVES:
        ahead = blocked[1 + down : 1 + down + n_rows, 1 + right : 1 + right + n_columns]
        steps[down, right] = np.where(ahead, here, here + down * n_columns + right).ravel()
    for one, other in layout.fences:
        for (row, column), (to_row, to_column) in (one, other), (other, one):
            steps[to_row - row, to_column - column][here[row, column]] = here[row, column]
    if not layout.wind:
        return np.stack([steps[move] for move in MOVES], axis=1)

    landings = []
    for down, right in MOVES:
        landing = steps[0, right] if right else here.ravel()
        descent = down - np.tile(layout.wind, n_rows)
        for travelled in range(min(np.abs(descent).max(), n_rows)):
            moved = np.where(descent > 0, steps[DOWN][landing], steps[UP][landing])
            landing = np.where(np.abs(descent) > travelled, moved, landing)
        landings.append(landing)
    return np.stack(landings, axis=1)


def _checked_rules(slip: Any = 0.0, absorbing: Any = "once", **rewards: Any) -> GridRules:
    sides = np.asarray(slip)
    if sides.dtype.kind not in "fiO" or sides.shape not in ((), (2,)):
        raise ValueError(f"slip must be a number or a (left, right) pair, not {slip!r}")
    left, right = np.broadcast_to(sides.astype(float), 2).tolist()
    if not (left >= 0 and right >= 0 and left + right <= 1):
        raise ValueError(f"slip is the chance of going to each side, so both must fit in 1; got {slip!r}")
    if absorbing not in ("once", "forever"):
        raise ValueError(f"absorbing must be 'once' or 'forever', not {absorbing!r}")
    for name, reward in rewards.items():
        if isinstance(reward, str | list) or not np.isfinite(float(reward)):
            raise ValueError(f"{name} must be a finite number, not {reward!r}")
    return GridRules(
        (left, right), absorbing=absorbing, **{name: float(pay) for name, pay in rewards.items()}
    )


def _checked_fences(fences: Any, shape: tuple[int, ...]) -> tuple[tuple[Cell, Cell], ...]:
    for fence in (fences := list(fences)):
        ends = np.asarray(fence)
        inside = ends.shape == (2, 2) and ends.dtype.kind == "i" and ((ends >= 0) & (ends < shape)).all()
        if not inside or np.abs(ends[0] - ends[1]).sum() != 1:
            raise ValueError(f"a fence lies between two neighbouring cells of the map, unlike {fence!r}")
    return tuple(((int(one[0]), int(one[1])), (int(other[0]), int(other[1]))) for one, other in fences)


def _checked_wind(wind: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    strengths = np.asarray(wind)
    if strengths.size and (strengths.shape != shape[1:] or strengths.dtype.kind != "i"):
        raise ValueError(f"wind needs a whole number for each of the {shape[1]} columns, not {wind!r}")
    return tuple(strengths.tolist())
