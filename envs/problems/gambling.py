"""Games of chance: dice, a gambler's stakes and blackjack."""

from collections import defaultdict
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from envs.markov.labels import Labels
from envs.markov.layout import TableLayout
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import MDP
from envs.markov.outcomes import Outcome
from envs.problems.building import Formulas, amount, from_formulas, number_chart

# An endless deck. The ace is 1, and the three face cards are 10.
CARDS = dict.fromkeys(range(1, 10), 1 / 13) | {10: 4 / 13}
NATURAL, BUST = "natural", "bust"

Hand = tuple[int, bool]  # the total, and whether it counts an ace as 11


def dice(cap: int = 100, discount: float = 1.0) -> MDP:
    """Roll a die and add it to your total, or cash the total in. A 1 ends the game with nothing.

    The state is the total, which stops growing at ``cap``. It is best to cash in from 20.
    """
    cap = check_count(cap, "cap")
    check_size((cap + 1) * 2 * 6, "outcomes")
    total, cashing, face = np.ix_(np.arange(cap + 1), np.arange(2), np.arange(1, 7))
    rolled = np.where(face == 1, 0, np.minimum(total + face, cap))
    outcome = Formulas(
        probability=np.where(cashing, face == 1, 1 / 6),  # cashing in has just one outcome
        state=np.where(cashing, total, rolled),
        reward=cashing * total,
        terminated=face == 1,
    )
    totals, actions = Labels(range(cap + 1)), Labels(["roll", "cash in"], "action")
    return from_formulas(
        totals, actions, outcome, discount=discount, start=0, layout=number_chart(cap + 1, "total")
    )


def gambler(
    target: int = 100,
    win_chance: float = 0.4,
    capital: int | None = None,
    min_stake: int = 1,
    discount: float = 1.0,
) -> MDP:
    """Stake on a biased coin until you reach the target or are ruined (Sutton and Barto, example 4.3).

    The state is your capital and the action is the stake: at most what you have, and what you still need.
    Reaching ``target`` pays 1, so a value is a chance of winning. You start with ``capital``, or else with
    any amount. ``min_stake=0`` allows the book's stake of nothing, which ties with the best and never wins.
    """
    target = check_count(target, "target", least=2)
    win_chance = amount("win_chance", win_chance, most=1)
    if capital is not None and capital not in range(1, target):
        raise ValueError(f"capital must be a whole number from 1 to {target - 1}, not {capital!r}")
    if min_stake not in (0, 1):
        raise ValueError(f"min_stake must be 0 or 1, not {min_stake!r}")
    check_size((target + 1) * (target // 2 + 1) * 2, "outcomes")

    capitals, stakes = Labels(range(target + 1)), Labels(range(target // 2 + 1), "action")
    held, stake, sign = np.ix_(capitals[:], stakes[:], [1, -1])
    legal = (stake >= min_stake) & (stake <= np.minimum(held, target - held))
    legal[[0, target]] = False
    after = held + sign * stake
    outcome = Formulas(
        probability=np.where(sign > 0, win_chance, 1 - win_chance),
        state=after,
        reward=after == target,
        terminated=(after == 0) | (after == target),
    )
    layout = number_chart(target + 1, "capital")
    return from_formulas(
        capitals,
        stakes,
        outcome,
        legal,
        discount=discount,
        terminal=[0, target],
        start=capital,
        layout=layout,
    )


def blackjack(discount: float = 1.0) -> MDP:
    """Stick or hit against a dealer who sticks from 17, with an endless deck (Sutton and Barto, example 5.1).

    A state is (your total, the dealer's card, whether you count an ace as 11), as in Gymnasium's
    Blackjack-v1. A win pays 1 and a loss -1. An ace and a ten as the first two cards have the total
    "natural": either action then wins, or draws if the dealer has one too.
    """

    def outcomes(total: Any, showing: int, soft: bool, action: str) -> list[Outcome]:
        state = total, showing, soft
        if total == NATURAL:
            tie = {1: CARDS[10], 10: CARDS[1]}.get(showing, 0.0)
            return [Outcome(tie, state, 0, True), Outcome(1 - tie, state, 1, True)]
        if action == "stick":
            finals = _dealer_totals(_draw((0, False), showing)).items()
            return [
                Outcome(p, state, 1 if final > 21 else np.sign(total - final), True) for final, p in finals
            ]
        draws = [(p, *_draw((total, soft), card)) for card, p in CARDS.items()]
        return [
            Outcome(p, BUST, -1, True) if to > 21 else Outcome(p, (to, showing, ace)) for p, to, ace in draws
        ]

    dealt: defaultdict[Any, float] = defaultdict(float)
    for first, second, showing in product(CARDS, repeat=3):
        total, soft = _draw(_draw((0, False), first), second)
        dealt[NATURAL if total == 21 else total, showing, soft] += (
            CARDS[first] * CARDS[second] * CARDS[showing]
        )

    totals: list[Any] = [NATURAL, *range(21, 3, -1)]
    hands = [(total, False) for total in range(4, 22)] + [
        (total, True) for total in [*range(12, 22), NATURAL]
    ]
    states = [(total, showing, soft) for total, soft in hands for showing in CARDS]
    table = {state: {action: outcomes(*state, action) for action in ("stick", "hit")} for state in states}
    layout = TableLayout(
        np.array(
            [(soft, totals.index(total), showing - 1) for total, showing, soft in states] + [(-1, -1, -1)]
        ),
        rows=tuple(map(str, totals)),
        columns=("A", *map(str, range(2, 11))),
        panels=("no usable ace", "usable ace"),
        row_title="your total",
        column_title="dealer shows",
    )
    return MDP.from_table({**table, BUST: {}}, discount=discount, start=dealt, layout=layout)


def _draw(hand: Hand, card: int) -> Hand:
    """One ace counts as 11 for as long as that does not go bust."""
    total, soft = hand
    low = total - 10 * soft + card
    return (low + 10, True) if (soft or card == 1) and low <= 11 else (low, False)


@cache
def _dealer_totals(hand: Hand) -> dict[int, float]:
    """The chance of each total that the dealer ends on from ``hand``. Every bust is 22."""
    if hand[0] >= 17:
        return {min(hand[0], 22): 1.0}
    chances: defaultdict[int, float] = defaultdict(float)
    for card, chance in CARDS.items():
        for final, onwards in _dealer_totals(_draw(hand, card)).items():
            chances[final] += chance * onwards
    return chances
