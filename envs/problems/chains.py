"""Ready-made Markov chains."""

from collections.abc import Callable
from numbers import Real

import numpy as np
from scipy import sparse

from envs.markov.chain import MarkovChain
from envs.markov.layout import GraphLayout
from envs.markov.limits import check_count, check_size
from envs.problems.course import OZ_WEATHER

# Longer chains are left to the picture's own layout, where their states have more room than in one row.
MAX_IN_A_ROW = 7


def oz_weather() -> MarkovChain:
    """The weather in the Land of Oz, where there are never two nice days in a row."""
    return MarkovChain(OZ_WEATHER, start="nice")


def tardy_professor(late_again: float = 0.1, late_anew: float = 0.3) -> MarkovChain:
    """A professor who is less likely to be late the day after being late."""
    late_again, late_anew = _chance(late_again, "late_again"), _chance(late_anew, "late_anew")
    matrix = [[1 - late_anew, late_anew], [1 - late_again, late_again]]
    return MarkovChain(matrix, ["on time", "late"], start="on time", layout=_in_a_row(2))


def gamblers_ruin(stake: int = 5, opponent: int = 5, win: float = 0.6) -> MarkovChain:
    """Bet a dollar a round until one player has everything. The state is the first player's dollars."""
    win, stake = _chance(win, "win"), check_count(stake, "stake")
    total = stake + check_count(opponent, "opponent")
    check_size(total + 1, "states")
    playing = np.r_[0.0, np.ones(total - 1), 0.0]
    diagonals = [(1 - win) * playing[1:], 1 - playing, win * playing[:-1]]
    return MarkovChain(
        sparse.diags_array(diagonals, offsets=[-1, 0, 1]), start=stake, layout=_in_a_row(total + 1)
    )


def coupon_collector(kinds: int = 20) -> MarkovChain:
    """Draw coupons at random until you have every kind. The state is how many kinds you have."""
    kinds = check_count(kinds, "kinds")
    check_size(kinds + 1, "states")
    owned = np.arange(kinds + 1)
    diagonals = [owned / kinds, (kinds - owned[:-1]) / kinds]
    return MarkovChain(sparse.diags_array(diagonals, offsets=[0, 1]), start=0, layout=_in_a_row(kinds + 1))


CHAINS: dict[str, Callable[..., MarkovChain]] = {
    "LandOfOz": oz_weather,
    "TardyProfessor": tardy_professor,
    "GamblersRuin": gamblers_ruin,
    "CouponCollector": coupon_collector,
}


def _chance(value: float, name: str) -> float:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise ValueError(f"{name} must be a chance from 0 to 1, not {value!r}")
    return float(value)


def _in_a_row(count: int) -> GraphLayout | None:
    return GraphLayout(np.c_[np.arange(count), np.zeros(count)]) if count <= MAX_IN_A_ROW else None
