"""Number the elements of a discrete Gymnasium space, so that they can index a table."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces


class Numbering(NamedTuple):
    """A `Discrete` space, or a `Tuple` of them with the last part counting fastest."""

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    is_tuple: bool
    kind: str

    @staticmethod
    def of(space: spaces.Space[Any], kind: str) -> "Numbering":
        parts = space.spaces if isinstance(space, spaces.Tuple) else (space,)
        discrete = [part for part in parts if isinstance(part, spaces.Discrete)]
        if len(discrete) < len(parts):
            raise ValueError(
                f"a tabular learner needs a Discrete {kind} space or a Tuple of them, not {space}"
            )
        sizes, starts = tuple(int(part.n) for part in discrete), tuple(int(part.start) for part in discrete)
        return Numbering(sizes, starts, isinstance(space, spaces.Tuple), kind)

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def number(self, element: Any) -> int:
        number = 0
        try:
            parts = element if self.is_tuple else (element,)
            for part, size, start in zip(parts, self.sizes, self.starts, strict=True):
                offset = operator.index(part) - start
                if not 0 <= offset < size:
                    raise ValueError
                number = number * size + offset
        except (TypeError, ValueError):
            raise self._outside(element) from None
        return number

    def numbers(self, batch: Any) -> np.ndarray:
        """`number` for any batch. A Tuple's parts come as a tuple of arrays, or along the last axis."""
        if not self.is_tuple:
            parts = np.asarray(batch)[..., None]
        else:
            parts = np.stack(batch, axis=-1) if isinstance(batch, tuple) else np.asarray(batch)
        if parts.dtype.kind not in "iub" or parts.shape[-1:] != (len(self.sizes),):
            raise self._outside(batch)
        offsets = parts.astype(np.int64) - self.starts
        if (outside := ((offsets < 0) | (offsets >= self.sizes)).any(axis=-1)).any():
            raise self._outside(parts[outside][0].squeeze().tolist())
        return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(offsets, -1, 0)), self.sizes))

    def element(self, number: Any) -> Any:
        """The way back, for one number or an array of them."""
        if not self.is_tuple:
            return number + self.starts[0]
        return tuple(map(operator.add, np.unravel_index(number, self.sizes), self.starts))

    def _outside(self, element: Any) -> ValueError:
        spans = " x ".join(
            f"{start}..{start + n - 1}" for start, n in zip(self.starts, self.sizes, strict=True)
        )
        return ValueError(f"the {self.kind} {element!r} is outside the space, which is the integers {spans}")
