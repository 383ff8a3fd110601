"""The compiled graph searches and the elimination of thin chains, against scipy and numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import ozgym
from agents.planning.exact import Evaluator, thin_values
from agents.planning.links import Links
from agents.planning.moves import Moves
from benchmarks import models

any_chain = given(st.integers(1, 25), st.integers(1, 3), st.integers(0, 2**32))


def random_chain(size, width, seed):
    """With repeated next states and loops."""
    rng = np.random.default_rng(seed)
    table = [
        [[(chance, int(rng.integers(size)), rng.normal(), False) for chance in chances]]
        for chances in rng.dirichlet(np.ones(width), size)
    ]
    return Moves.of(ozgym.MDP.from_table(table, discount=0.99))


def dense_values(chain):
    return np.linalg.solve(np.eye(chain.n_states) - chain.discount * chain.matrix.toarray(), chain.rewards)


def chain_of(arrays):
    moves = Moves.of(arrays.mdp())
    return moves.following(moves.first[:-1] + np.diff(moves.first) // 3)


@any_chain
def test_reversed_links_list_each_source_once(size, width, seed):
    chain = random_chain(size, width, seed)
    starts, sources = Links.of(chain).reversed()
    for state, column in enumerate(chain.matrix.toarray().T):
        assert sources[starts[state] : starts[state + 1]].tolist() == np.flatnonzero(column).tolist()


@any_chain
def test_components_match_scipy_and_links_lead_downwards(size, width, seed):
    chain = random_chain(size, width, seed)
    links, matrix = Links.of(chain), chain.matrix.toarray()
    ours, (count, theirs) = (
        links.components(links.reversed()),
        connected_components(matrix > 0, connection="strong"),
    )
    assert set(ours) == set(range(count))
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)
    sources, targets = matrix.nonzero()
    assert (ours[targets] <= ours[sources]).all()


@any_chain
def test_elimination_matches_a_dense_solve(size, width, seed):
    chain = random_chain(size, width, seed)
    np.testing.assert_allclose(thin_values(chain), dense_values(chain), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("arrays", "thin"),
    [
        (models.queue(600, 0.99), True),
        (models.forest(600), True),
        (models.acyclic(600, 0.99), True),
        (models.garnet(600, width=1), True),
        (models.garnet(600), False),
        (models.inventory(600), False),
    ],
)
def test_a_thin_chain_is_known_in_any_order_of_states(arrays, thin):
    for chain in chain_of(arrays), chain_of(arrays.shuffled()):
        evaluator = Evaluator()
        np.testing.assert_allclose(evaluator.values(chain, np.zeros(600)), dense_values(chain), atol=1e-8)
        assert evaluator.thin == thin
