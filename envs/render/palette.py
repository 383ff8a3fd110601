"""The colours, and how a number becomes a colour or a word.

Values run from orange through white to teal, and actions take Okabe and Ito's colours: both stay apart
under the common kinds of colour blindness. Nothing is told by colour alone where a cell has room for more.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

Colour = tuple[int, int, int]

PAPER: Colour = (255, 255, 255)
PLAIN: Colour = (235, 238, 242)
RULE: Colour = (208, 214, 222)
MUTED: Colour = (98, 108, 123)
INK: Colour = (26, 33, 46)
STONE: Colour = (66, 75, 92)
GOLD: Colour = (250, 208, 90)
RUST: Colour = (128, 56, 30)
ACCENT: Colour = (0, 114, 178)
MISTAKE: Colour = (190, 24, 110)
ACTION_COLOURS: tuple[Colour, ...] = (
    *(ACCENT, (213, 74, 0), (0, 140, 102), (190, 100, 155)),
    *((214, 146, 0), (70, 164, 220), (90, 90, 90)),
)

# Both ends are light enough for dark text.
_STOPS = (232, 122, 42), (250, 192, 130), (248, 247, 242), (156, 216, 205), (44, 164, 152)
ZERO_SHADE = 112
FEW_STATES = 8
SHADES: list[Colour] = [
    (red, green, blue)
    for red, green, blue in np.column_stack(
        [
            np.interp(np.linspace(0, 4, 2 * ZERO_SHADE + 1), range(5), channel)
            for channel in np.transpose(_STOPS)
        ]
    )
    .astype(int)
    .tolist()
]


def mix(one: Colour, other: Colour, share: float) -> Colour:
    """``one``, moved by ``share`` of the way to ``other``."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(one, other, strict=True))
    return red, green, blue


def ink_on(background: Colour) -> Colour:
    """Dark or white, whichever reads better on ``background``."""
    red, green, blue = background
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 115 else PAPER


def action_colour(action: int, n_actions: int) -> Colour:
    """A few actions get a colour each. Many, such as stakes, are taken to be in order and get a ramp."""
    if n_actions <= len(ACTION_COLOURS):
        return ACTION_COLOURS[action]
    return mix((110, 175, 225), (20, 40, 110), action / (n_actions - 1))


def number(value: float, form: str = ".4g") -> str:
    """``value`` as it is set in print: with a true minus sign, and never as -0."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    text = format(value, form)
    return (text.lstrip("-") if not text.strip("-0.%") else text).replace("-", "−")


def count(value: float) -> str:
    """A whole number in at most five characters, such as 9,999 or 12M."""
    for unit, name in (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= max(0.9995 * unit, 10_000):
            return f"{value / unit:.3g}{name}"
    return f"{value:,.0f}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


@dataclass(frozen=True)
class Heat:
    """A colour scale from ``low`` to ``high``, palest at the point nearest zero.

    ``form`` formats its numbers. A ``logarithmic`` one is for counts.
    """

    low: float = 0.0
    high: float = 1.0
    form: str = ".2f"
    logarithmic: bool = False

    @classmethod
    def of(cls, values: np.ndarray, terminal: np.ndarray, final: bool = True) -> Heat:
        """The scale that spans the finite ``values``, (S,) or (S, A), but for the 0 of ``terminal`` states.

        Whole numbers lose their decimals if they are ``final``, and not what other values are compared with.
        """
        finite = values[np.isfinite(values) & ~(terminal & (values.T == 0)).T]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        size = max(-low, high)
        # From zero, or rounding errors or the gap between two states would fill the whole scale.
        if high - low <= 1e-4 * size or len(values) <= FEW_STATES:
            low, high = min(low, 0.0), max(high, 0.0)
        if size >= 1e6 or 0 < size < 0.05:
            return cls(low, high, ".2g")
        if size >= 1000 or (final and size > 1.5 and np.abs(finite - finite.round()).max() < 1e-5):
            return cls(low, high, ",.0f")
        return cls(low, high, ".2f" if size < 20 else ".1f")

    def widened(self, other: Heat) -> Heat:
        """This scale, unless ``other`` reaches well beyond it: then one that spans both, and zero."""
        slack = 0.1 * (self.high - self.low)
        if self.low - slack <= other.low and other.high <= self.high + slack:
            return self
        larger = max(-other.low, other.high) > 10 * max(-self.low, self.high)
        low, high = min(self.low, other.low, 0.0), max(self.high, other.high, 0.0)
        return Heat(low, high, other.form if larger else self.form)

    @property
    def brief(self) -> Heat:
        """For small cells: three figures are enough."""
        size = max(-self.low, self.high)
        if self.form not in (".2f", ".1f") or size < 10:
            return self
        return replace(self, form=".1f" if size < 100 else ".0f")

    def shades(self, values: np.ndarray) -> np.ndarray:
        """Each value's place in `SHADES`."""
        low, high = self.low, self.high
        if self.logarithmic:
            values, low, high = np.log1p(values), math.log1p(low), math.log1p(high)
        pale = min(max(0.0, low), high)
        offsets = np.clip(np.nan_to_num(values, nan=pale), low, high) - pale
        least = (high - low) / 4 or 1.0  # so that a trifling loss beside large gains stays pale
        spans = np.where(offsets < 0, max(pale - low, least), max(high - pale, least))
        return (offsets / spans * ZERO_SHADE + (ZERO_SHADE + 0.5)).astype(np.uint8)

    def colours(self, values: np.ndarray) -> list[Colour]:
        return [SHADES[shade] for shade in self.shades(values).tolist()]

    def label(self, value: float) -> str:
        return count(value) if self.logarithmic else number(value, self.form)
