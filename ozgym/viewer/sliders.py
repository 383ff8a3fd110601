"""The sliders: where each can stop, and how it reads there."""

from collections.abc import Callable
from typing import NamedTuple

from envs.render.palette import number


class Slider(NamedTuple):
    """A stop of None leaves the choice to the learner."""

    label: str
    stops: tuple[float | None, ...]
    describe: Callable[[float], str] = number

    def place_of(self, value: float | None) -> int:
        """The index of the stop nearest to ``value``."""
        if value is None:
            return 0
        return min((abs(stop - value), index) for index, stop in enumerate(self.stops) if stop is not None)[1]

    def reading(self, value: float | None) -> str:
        return "learner's own" if value is None else self.describe(value)


def _hundredths(first: int, last: int, step: int = 1) -> list[float]:
    return [count / 100 for count in range(first, last + 1, step)]


def _either_sign(*sizes: float) -> tuple[float, ...]:
    return *(-size for size in reversed(sizes)), 0.0, *sizes


SLIDERS = {
    "speed": Slider(
        "speed", tuple(digit * 10**power for power in range(8) for digit in (1, 2, 5)), "{:,} a second".format
    ),
    "discount": Slider("discount", (*_hundredths(0, 99), 0.995, 0.999, 1.0)),
    "slip": Slider("slip to each side", tuple(_hundredths(0, 50))),
    "living_reward": Slider(
        "living reward", _either_sign(*_hundredths(1, 10), *_hundredths(15, 50, 5), 0.75, 1, 1.5, 2, 3)
    ),
    "exploration": Slider("exploration", (None, *_hundredths(0, 100, 2))),
    "step_size": Slider("step size", (None, 0.01, *_hundredths(2, 100, 2))),
    "amount": Slider(
        "reward to place", _either_sign(0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100), lambda x: number(x, "+g")
    ),
}
