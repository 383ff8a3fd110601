"""A model as the contents of an archive, and the fingerprint that tells one model from another."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from envs.archive import read_archive, write_archive
from envs.markov.labels import Cells, Labels
from envs.markov.layout import BoardLayout, GraphLayout, GridLayout, GridRules, TableLayout
from envs.markov.mdp import MDP
from envs.markov.outcomes import Dynamics

LAYOUT_PARTS = {
    kind.__name__: kind for kind in (GridLayout, GridRules, GraphLayout, TableLayout, BoardLayout)
}


def save_model(mdp: MDP, path: str | Path) -> None:
    write_archive(path, "model", pack_model(mdp))


def load_model(path: str | Path) -> MDP:
    with read_archive(path, "model") as contents:
        return unpack_model(contents)


def pack_model(mdp: MDP) -> dict[str, Any]:
    return {
        "states": _pack_labels(mdp.states),
        "actions": _pack_labels(mdp.actions),
        "dynamics": mdp.dynamics._asdict(),
        "legal": mdp.legal,
        "discount": mdp.discount,
        "terminal": mdp.terminal,
        "start": mdp.start,
        "layout": _pack_layout(mdp.layout),
    }


def unpack_model(contents: dict[str, Any]) -> MDP:
    """A file is input like any other, so the model passes through the constructor's checks again."""
    stored = contents["states"]
    states = Cells(stored) if isinstance(stored, np.ndarray) else Labels(stored)
    actions = Labels(contents["actions"], "action")
    return MDP(
        states,
        actions,
        Dynamics(**contents["dynamics"]).frozen(),
        contents["legal"].astype(bool).reshape(len(states), len(actions)),
        discount=contents["discount"],
        terminal=contents["terminal"],
        start=contents["start"],
        layout=_unpack_layout(contents["layout"]),
    )


def fingerprint(mdp: MDP) -> str:
    """A digest of the transitions and rewards. It ignores the discount, the start and rounding."""
    digest = hashlib.sha256(repr(mdp.legal.shape).encode())
    matrix = mdp.transitions
    for indices in mdp.legal, matrix.indptr, matrix.indices:
        digest.update(indices.astype("<u4").data)
    for numbers in matrix.data, mdp.expected_rewards:
        digest.update((numbers.round(9) + 0.0).astype("<f4").data)  # adding 0.0 turns -0.0 into 0.0
    return digest.hexdigest()


def _pack_labels(labels: Labels) -> np.ndarray | Sequence[Any]:
    return labels.cells if isinstance(labels, Cells) else labels[:]


def _pack_layout(part: Any) -> Any:
    if type(part) not in LAYOUT_PARTS.values():
        return part
    return {"class": type(part).__name__} | {
        f.name: _pack_layout(getattr(part, f.name)) for f in fields(part)
    }


def _unpack_layout(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    kind = LAYOUT_PARTS[part.pop("class")]
    return kind(**{name: _unpack_layout(value) for name, value in part.items()})
