"""Random text that sounds like a given text."""

from typing import Any

import numpy as np

from envs.markov.chain import MarkovChain
from envs.markov.fitting import chances_from, count_moves
from envs.markov.limits import check_count


class TextGenerator:
    """A chain whose states are ``order`` words in a row, and whose moves are as frequent as in ``text``.

    It starts, and restarts when it runs off the end of the text, at a state that begins with a capital
    (at any state, if none does). With ``letters``, the same is done with characters in place of words.

    Attributes:
        chain: the `MarkovChain`. Its states are tuples, or single words at order 1.
    """

    def __init__(self, text: str, order: int = 2, letters: bool = False) -> None:
        self.order, self.letters = check_count(order, "the order"), letters
        self._unit, self._joint = ("letters", "") if letters else ("words", " ")
        order, tokens = self.order, self._split(text, "the text")
        if len(tokens) <= order:
            raise ValueError(
                f"order {order} needs a text of more than {order} {self._unit}; this has {len(tokens)}"
            )
        states, counts, _ = count_moves([tokens], order)
        uses = counts.sum(axis=1)
        capitals = np.array([self._tokens(state)[0][0].isupper() for state in states])
        start = uses * capitals if (uses * capitals).any() else uses
        start = start / start.sum()
        self._dead_ends = uses == 0
        self.chain = MarkovChain(chances_from(counts, start, 0.0, "restart"), states, start=start)

    def generate(self, length: int = 100, start: str | None = None, seed: int | None = None) -> str:
        """``length`` words or letters. They begin with ``start``, whose end must occur in the text."""
        length = check_count(length, "the length", least=0)
        given = [] if start is None else self._split(start, "the start")
        path = self.chain.simulate(length, self._state_ending(given) if given else None, seed).tolist()
        tokens, fresh = given[: -self.order], True
        for index in path:
            window = self._tokens(self.chain.states[index])
            tokens += window if fresh else window[-1:]
            fresh = self._dead_ends[index]
        return self._joint.join(tokens[:length])

    def _split(self, text: str, what: str) -> list[str]:
        if not isinstance(text, str):
            raise TypeError(f"{what} must be a string, not {type(text).__name__}")
        return list(text) if self.letters else text.split()

    def _tokens(self, state: Any) -> tuple[str, ...]:
        return state if self.order > 1 else (state,)

    def _state_ending(self, tokens: list[str]) -> Any:
        if len(tokens) < self.order:
            raise ValueError(f"at order {self.order}, the start needs at least {self.order} {self._unit}")
        state = tuple(tokens[-self.order :]) if self.order > 1 else tokens[-1]
        if state not in self.chain.states:
            raise ValueError(f"{self._joint.join(self._tokens(state))!r} does not occur in the text")
        return state

    def __repr__(self) -> str:
        return f"TextGenerator(order {self.order}, {self.chain.n_states:,} states)"
