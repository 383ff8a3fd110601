"""The names of states and actions, and the way back from a name to its index."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from envs.markov.rows import normalised

MAX_SUGGESTION_SEARCH = 10_000


def _are_flags(values: Iterable[Any]) -> bool:
    return isinstance(next(iter(values), None), bool | np.bool_)


def _are_chances(values: Any) -> bool:
    """A tuple of whole numbers is more likely a mistyped label, such as a cell."""
    if isinstance(values, tuple):
        return any(isinstance(value, float) for value in values)
    return isinstance(values, np.ndarray | list) and np.ndim(values) > 0


def _in_python(labels: Iterable[Any]) -> Iterable[Any]:
    """An array's numbers as Python's own, and its rows as tuples."""
    if isinstance(labels, np.ndarray):
        return map(tuple, labels.tolist()) if labels.ndim == 2 else labels.tolist()
    return labels


def in_fixed_order(items: Iterable[Any]) -> Iterable[Any]:
    """A set is sorted, since its own order can change from one run of Python to the next."""
    if not isinstance(items, set | frozenset):
        return items
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


class Labels(Sequence[Any]):
    """An immutable sequence of distinct hashable labels. Errors call one a ``kind``: state or action."""

    def __init__(self, labels: Iterable[Hashable], kind: str = "state") -> None:
        self.kind = kind
        labels = in_fixed_order(_in_python(labels))
        self._labels: Sequence[Any] = labels if isinstance(labels, range) else tuple(labels)
        if len(self) == 0:
            raise ValueError(f"there must be at least one {kind}")
        if not isinstance(labels, range) and len(self._indices) < len(self):
            repeated = Counter(self._labels).most_common(1)[0][0]
            raise ValueError(f"{kind} {repeated!r} is listed twice")

    @staticmethod
    def of(labels: Iterable[Hashable] | None, count: int, kind: str = "state") -> "Labels":
        """Labels for ``count`` things; without any, the label is the index."""
        if isinstance(labels, set | frozenset):
            raise ValueError(f"a set has no order, so it cannot label rows; give the {kind}s as a list")
        if not isinstance(labels, Labels):
            labels = Labels(range(count) if labels is None else labels, kind)
        if len(labels) != count:
            raise ValueError(f"{len(labels)} {kind} labels were given for {count} {kind}s")
        return labels

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        try:
            return {label: index for index, label in enumerate(self._labels)}
        except TypeError as error:
            raise ValueError(f"{self.kind} labels must be hashable, as tuples are: {error}") from None

    def find(self, label: Any) -> int | None:
        """The index of ``label``, or None."""
        if isinstance(label, np.ndarray) and label.ndim == 0:
            label = label.item()
        if isinstance(self._labels, range):
            known = isinstance(label, Integral) and int(label) in self._labels
            return self._labels.index(int(label)) if known else None
        try:
            return self._indices.get(label)
        except TypeError:
            return None

    def index(self, label: Any) -> int:  # type: ignore[override]
        """The index of ``label``; a ValueError names an unknown one."""
        index = self.find(label)
        if index is None:
            known = [str(known) for known in islice(self, MAX_SUGGESTION_SEARCH)]
            nearest = difflib.get_close_matches(label, known, n=1) if isinstance(label, str) else []
            hint = f"did you mean {self[known.index(nearest[0])]!r}?" if nearest else f"they are {self!r}"
            raise ValueError(f"there is no {self.kind} {label!r}; {hint}")
        return index

    def mask(self, chosen: Any) -> np.ndarray:
        """A bool array, from one label, several, a function of a label, ``{label: flag}`` or a flag each."""
        if not (isinstance(chosen, np.ndarray) and chosen.dtype == bool):
            chosen = self._flags(chosen)
        if np.shape(chosen) != (len(self),):
            raise ValueError(f"a mask of {self.kind}s needs shape ({len(self)},), not {np.shape(chosen)}")
        return np.array(chosen, dtype=bool)

    def _flags(self, chosen: Any) -> Any:
        if chosen in self or isinstance(chosen, str) or not (np.iterable(chosen) or callable(chosen)):
            labels = [chosen]
        elif not np.iterable(chosen):
            return [bool(chosen(label)) for label in self]
        elif hasattr(chosen, "items") and _are_flags(flag for _, flag in chosen.items()):
            labels = [label for label, flag in chosen.items() if flag]
        else:
            labels = list(_in_python(chosen))
            if _are_flags(labels) and not _are_flags(self):
                return labels
            if len(labels) == len(self) > 2 and all(label in (0, 1) for label in labels):
                raise ValueError(f"zeros and ones could be {self.kind}s or a mask; give a mask as bools")
        marked = np.zeros(len(self), dtype=bool)
        marked[[self.index(label) for label in labels]] = True
        return marked

    def distribution(self, chances: Any, what: str = "the start distribution") -> np.ndarray:
        """Probabilities by index, from one label, from ``{label: chance}`` or from an array of them."""
        dense = np.zeros(len(self))
        if chances not in self and hasattr(chances, "items"):
            for label, chance in chances.items():
                dense[self.index(label)] += chance
        elif chances not in self and _are_chances(chances):
            if np.shape(chances) != dense.shape:
                raise ValueError(f"{what} needs shape {dense.shape}, not {np.shape(chances)}")
            dense[:] = chances
        else:
            dense[self.index(chances)] = 1
        return normalised(dense, np.array([0, len(self)]), lambda _: what)

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: Any) -> Any:
        return self._labels[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return self.find(label) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        shown = [repr(label) for label in islice(self, 12)]
        if len(self) > len(shown):
            shown[6:] = ["...", repr(self[-1])]
        return f"[{', '.join(shown)}]"


class Cells(Labels):
    """The labels ``(row, column)`` of a grid, kept in arrays: a million tuples would outweigh the model."""

    def __init__(self, cells: np.ndarray) -> None:
        self.kind = "state"
        self.cells = cells
        self._state_at = np.full(cells.max(axis=0) + 1, -1, dtype=np.int32)
        self._state_at[cells[:, 0], cells[:, 1]] = np.arange(len(cells))

    def find(self, label: Any) -> int | None:
        n_rows, n_columns = self._state_at.shape
        match label:
            case tuple([Integral() as row, Integral() as column]):
                if int(row) in range(n_rows) and int(column) in range(n_columns):
                    index = int(self._state_at[int(row), int(column)])
                    return index if index >= 0 else None
        return None

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.cells[index].tolist()
        return tuple(map(tuple, chosen) if isinstance(index, slice) else chosen)

    def __iter__(self) -> Iterator[Any]:
        return zip(map(int, self.cells[:, 0]), map(int, self.cells[:, 1]), strict=True)
