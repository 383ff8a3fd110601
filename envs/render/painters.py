"""Which painter draws which model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from envs.markov.layout import BoardLayout, GraphLayout, GridLayout, TableLayout
from envs.markov.mdp import MDP
from envs.render.board import BoardPainter
from envs.render.graph import MOST_CURVES, GraphPainter
from envs.render.grid import GridPainter
from envs.render.painter import Painter
from envs.render.routes import default_positions, edges_of
from envs.render.table import CardPainter, TablePainter

if TYPE_CHECKING:
    from envs.markov.chain import MarkovChain

MOST_PLACED_NODES = 400
MOST_UNPLACED_NODES = 24
MOST_GRAPH_OUTCOMES = 5_000


def painter_for(mdp: MDP) -> Painter:
    """The painter of the model's layout. Without one, a graph if that would be legible, else cards."""
    sparse = mdp.dynamics.probabilities.size <= MOST_GRAPH_OUTCOMES
    match mdp.layout:
        case GridLayout():
            return GridPainter(mdp, mdp.layout)
        case TableLayout():
            return TablePainter(mdp, mdp.layout)
        case BoardLayout():
            return BoardPainter(mdp, mdp.layout)
        case GraphLayout(positions) if sparse and mdp.n_states <= MOST_PLACED_NODES:
            return GraphPainter(mdp, positions, edges_of(mdp))
    if sparse and mdp.n_states <= MOST_UNPLACED_NODES and len(edges := edges_of(mdp)) <= MOST_CURVES // 2:
        return GraphPainter(mdp, default_positions(mdp.n_states, edges), edges)
    return CardPainter(mdp)


def as_model(chain: MarkovChain) -> MDP:
    """A chain as the model with one action, which every painter can draw."""
    return MDP.from_arrays(
        chain.matrix,
        np.zeros(chain.n_states) if chain.rewards is None else chain.rewards,
        states=chain.states,
        actions=["step"],
        discount=chain.discount,
        start=chain.start,
        layout=chain.layout,
    )
