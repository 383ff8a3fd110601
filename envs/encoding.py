"""What an agent observes of a state: its index, or a vector for a neural network."""

from typing import Any

import numpy as np
from gymnasium import spaces

from envs.markov.layout import GridLayout
from envs.markov.mdp import MDP

ENCODINGS = "index", "one_hot", "coordinates"


class Encoding:
    """Turns state indices, one or an array of them, into observations in ``space``.

    ``index`` leaves them as they are. ``one_hot`` gives S floats. ``coordinates``, for grids, gives the row
    and the column, each scaled to [0, 1].
    """

    def __init__(self, mdp: MDP, kind: str = "index") -> None:
        self.kind = kind
        self.space: spaces.Space[Any]
        if kind == "index":
            self.space = spaces.Discrete(mdp.n_states)
        elif kind == "one_hot":
            self.space = spaces.Box(0, 1, (mdp.n_states,), np.float32)
        elif kind == "coordinates":
            if not isinstance(mdp.layout, GridLayout):
                raise ValueError("only a grid has coordinates; use observation='one_hot'")
            self.space = spaces.Box(0, 1, (2,), np.float32)
            self._spans = np.maximum(np.subtract(mdp.layout.tiles.shape, 1), 1)
            self._coordinates = (mdp.layout.cells / self._spans).astype(np.float32)
            self._state_at = np.full(self._spans + 1, -1)
            self._state_at[tuple(mdp.layout.cells.T)] = np.arange(mdp.n_states)
        else:
            raise ValueError(f"observation must be one of {', '.join(ENCODINGS)}, not {kind!r}")
        self._n_states = mdp.n_states

    def __call__(self, states: Any) -> Any:
        if self.kind == "index":
            return states
        if self.kind == "coordinates":
            return self._coordinates.take(states, axis=0)
        hot = np.zeros((*np.shape(states), self._n_states), dtype=np.float32)
        np.put_along_axis(hot, np.asarray(states)[..., None], 1, axis=-1)
        return hot

    def states_of(self, observations: Any) -> np.ndarray:
        """The way back, for one observation or a batch."""
        seen = np.asarray(observations)
        states = np.array(-1)
        if self.kind == "index":
            states = seen if seen.dtype.kind in "iu" else states
        elif seen.shape[-1:] == self.space.shape and self.kind == "one_hot":
            states = seen.argmax(axis=-1)
        elif seen.shape[-1:] == self.space.shape:
            cells = np.rint(seen * self._spans).astype(int).clip(0, self._spans)
            states = self._state_at[cells[..., 0], cells[..., 1]]
        if ((states < 0) | (states >= self._n_states)).any() or not np.allclose(self(states), seen):
            raise ValueError(f"{observations!r} is not the observation of a state in {self.space}")
        return np.asarray(states)
