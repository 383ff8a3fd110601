"""What states and actions are called where room is short."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

LONGEST_WHOLE_LABEL = 14
LABELS_SAMPLED = 200


def written(label: Any) -> str:
    return f"({', '.join(map(str, label))})" if isinstance(label, tuple) else str(label)


class ShortNames:
    """Long labels lose the words that they all begin or end with, which leaves what tells them apart."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self.labels, self.opening, self.ending = labels, "", ""
        sample = [written(labels[i]) for i in range(0, len(labels), len(labels) // LABELS_SAMPLED + 1)]
        if len(sample) > 1 and max(map(len, sample)) > LONGEST_WHOLE_LABEL:
            self.opening = "".join(_shared_words(sample)[:-1])  # the last says what is counted: "shift 2"
            rests = [name.removeprefix(self.opening)[::-1] for name in sample]
            self.ending = "".join(_shared_words(rests))[::-1]

    def __getitem__(self, index: int) -> str:
        name = written(self.labels[index])
        if self.opening and name.startswith(self.opening):
            name = "…" + name.removeprefix(self.opening)
        if self.ending and name.endswith(self.ending):
            name = name.removesuffix(self.ending) + "…"
        return name


def _shared_words(names: list[str]) -> list[str]:
    places = zip(*(name.split(" ")[:-1] for name in names), strict=False)
    return [f"{words[0]} " for words in takewhile(lambda words: len(set(words)) == 1, places)]


def initials_of(labels: Sequence[Any]) -> list[str]:
    """A capital for each label, if they are words that all begin differently; else none."""
    letters = [str(labels[i])[:1].upper() for i in range(min(len(labels), 27))]
    return letters if all(map(str.isalpha, letters)) and len(set(letters)) == len(labels) else []
