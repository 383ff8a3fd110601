"""Each way of solving, and chains that are large enough to need them."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_info

from envs.markov import blas, elimination, iteration, sparse_elimination
from envs.markov.iteration import Iteration
from envs.markov.ordering import elimination_order
from envs.markov.rates import Rates, StalledError
from envs.markov.renewal import Renewal
from envs.markov.wide_range import WideFactors
from ozgym import MarkovChain

METHODS = {
    "band": lambda rates: elimination.eliminate_band(rates, *elimination.band_of(rates)[:2]),
    "dense": elimination.eliminate_dense,
    "sparse": lambda rates: sparse_elimination.eliminate_sparse(rates, *elimination_order(rates, 1e12), 1e12),
    "wide": WideFactors,
    "iteration": lambda rates: Iteration(rates, 3_000),
    "renewal": lambda rates: Renewal(rates, 3_000),
}


def normalised(weights):
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(axis=1)) @ weights)


def weighted(next_states, weights):
    size, width = next_states.shape
    places = np.arange(size).repeat(width), next_states.ravel()
    return sparse.csr_array((np.broadcast_to(weights, next_states.shape).ravel(), places), (size, size))


def lattice(*shape):
    states = np.arange(np.prod(shape)).reshape(shape)
    return np.column_stack([np.roll(states, 1, axis).ravel() for axis in range(len(shape))])


def links(family, size, rng):
    """Positive weights that connect all the states, if each link can be taken both ways."""
    states = np.arange(size)[:, None]
    if family == "clusters":  # three, on different scales, joined by links of 1e-20
        width = size // 3
        inside = states // width * width + np.c_[(states + 1) % width, rng.integers(width, size=(size, 2))]
        weights = rng.uniform(1, 2, (size, 4)) * np.where([1, 1, 1, 0], 1 + states // width, 1e-20)
        return weighted(np.c_[inside, rng.integers(size, size=size)], weights)
    next_states = {
        "ring": lambda: (states + 1) % size,
        "tree": lambda: states // 3,
        "hub": lambda: np.c_[(states + 1) % size, 0 * states],
        "map": lambda: lattice(*[round(size**0.5)] * 2),
        "cube": lambda: lattice(*[round(size ** (1 / 3))] * 3),
        "random": lambda: np.c_[(states + 1) % size, rng.integers(size, size=(size, 2))],
    }[family.removeprefix("stiff ")]()
    return weighted(next_states, 10 ** rng.uniform(-20 if "stiff" in family else -1, 0, next_states.shape))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["tree", "hub", "map", "random", "many classes"])
def test_every_method_agrees_with_lapack(method, family, monkeypatch):
    for module in elimination, sparse_elimination:
        monkeypatch.setattr(module, "CHUNK", 20_000)
    rng, size = np.random.default_rng(0), 400
    weights = links(family.replace("many classes", "random"), size, rng)
    if family == "many classes":
        weights = sparse.tril(weights, -1) + sparse.block_diag([rng.random((20, 20))] * 20)
    order = rng.permutation(size)
    matrix = normalised(weights + (family == "tree") * weights.T)[order][:, order]
    solver = METHODS[method](Rates.of(matrix, np.zeros(size), 0.99))
    equations, b = np.eye(size) - 0.99 * matrix.toarray(), rng.random(size)
    assert_allclose(solver.solve(b - 0.3, False, None, 0), np.linalg.solve(equations, b - 0.3), atol=1e-10)
    assert_allclose(solver.solve(b, True, None, 0), np.linalg.solve(equations.T, b), rtol=1e-10)


@pytest.mark.parametrize("method", ["band", "dense", "sparse", "wide", "iteration"])
def test_every_method_balances_several_classes_at_once(method):
    rng = np.random.default_rng(0)
    parts = [links("clusters", 300, rng), links("stiff ring", 50, rng), sparse.eye_array(1)]
    parts = [part + part.T for part in parts]
    classes = np.repeat([0, 1, 2], [300, 50, 1])
    found = METHODS[method](Rates.of(normalised(sparse.block_diag(parts)), np.zeros(351))).balance(classes)
    exact = np.concatenate([part.sum(axis=1) / part.sum() for part in parts])
    assert_allclose(found / np.bincount(classes, found)[classes], exact, rtol=1e-10)


@pytest.mark.parametrize(
    "family",
    ["stiff ring", "stiff tree", "stiff hub", "stiff map", "cube", "random", "stiff random", "clusters"],
)
def test_a_chain_too_large_for_a_dense_matrix(family):
    """A walk on two-way links stays at each state in proportion to their weight."""
    rng = np.random.default_rng(1)
    weights = links(family, 15_129, rng)
    order = rng.permutation(weights.shape[0])
    weights = (weights + weights.T)[order][:, order]
    chain, exact = MarkovChain(normalised(weights)), weights.sum(axis=1) / weights.sum()
    assert_allclose(chain.stationary_distribution(), exact, rtol=1e-9)
    rewards = rng.random(exact.size)
    assert exact @ chain.values(0.999, rewards=rewards) == pytest.approx(1000 * exact @ rewards, rel=1e-11)


def test_a_rare_failure_of_a_large_chain_that_mixes_fast():
    rng, size = np.random.default_rng(0), 15_000
    weights, risks = links("random", size, rng), 1e-20 * rng.random(size)
    weights += weights.T
    blocks = [[normalised(weights), sparse.csr_array(risks[:, None])], [None, sparse.eye_array(1)]]
    chain, shares = MarkovChain(sparse.block_array(blocks)), weights.sum(axis=1) / weights.sum()
    assert_allclose(chain.hitting_times(size)[:-1], 1 / (shares @ risks), rtol=1e-10)
    assert_allclose(chain.expected_visits(0)[:-1], shares / (shares @ risks), rtol=1e-10)


def test_rare_exits_from_barely_joined_clusters():
    rng, size = np.random.default_rng(0), 600
    rates = Rates.of(normalised(links("clusters", size, rng)), 1e-20 * rng.random(size))
    b = rng.random(size)
    exact = elimination.eliminate_dense(rates).solve(b, False, None, 0)
    assert np.ptp(exact) > 0.001 * exact.max()
    assert_allclose(Renewal(rates, 100).solve(b, False, None, 0), exact, rtol=1e-10)


def queue(size, up):
    states = np.arange(size)[:, None]
    return weighted((states + np.array([-1, 1])).clip(0, size - 1), [1 - up, up])


@pytest.mark.parametrize("up", [0.25, 0.75])
def test_a_million_states_whose_chances_span_more_than_a_float(up):
    found = MarkovChain(queue(1_000_000, up)).stationary_distribution()[:: 1 if up < 0.5 else -1]
    assert_allclose(found[:600], 2 / 3 * 3.0 ** -np.arange(600), rtol=1e-12)
    assert not found[700:].any()


def test_three_queues_whose_chances_span_more_than_a_float():
    one, side = queue(25, 1e-6), sparse.eye_array(25)
    moves = [
        sparse.kron(sparse.kron(a, b), c)
        for a, b, c in [(one, side, side), (side, one, side), (side, side, one)]
    ]
    each = MarkovChain(one).stationary_distribution()
    found = MarkovChain(sum(moves) / 3).stationary_distribution()
    assert_allclose(found, np.kron(np.kron(each, each), each), rtol=1e-9, atol=1e-240)


def walk(ups):
    """A walk along a line, where ``ups`` are the odds of a step up against a step down."""
    states = np.arange(ups.size)[:, None]
    return normalised(
        weighted((states + np.array([-1, 1])).clip(0, ups.size - 1), np.c_[np.ones(ups.size), ups])
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("side", "odds"), [(10, 2.0**200), (35, 2.0**33), (1_000, 8.0)])
def test_two_wells_that_only_an_underflow_joins(side, odds, seed):
    """The barrier is one step higher from the left, so the left end is likelier by the odds."""
    order = np.random.default_rng(seed).permutation(2 * side + 1) if seed else np.arange(2 * side + 1)
    matrix = walk(np.repeat([1 / odds, odds], [side + 1, side]))
    found = MarkovChain(matrix[order][:, order]).stationary_distribution()[order.argsort()]
    assert found[0] / found[-1] == pytest.approx(odds, rel=1e-11)


def test_iteration_does_not_guess_the_weights_of_such_wells():
    rates = Rates.of(walk(np.repeat([1e-10, 1e10], [34, 36])), np.zeros(70))
    with pytest.raises(StalledError):
        Iteration(rates, 300).balance(np.zeros(70, int))


@pytest.mark.parametrize("flip", [1, -1])
def test_the_way_out_of_a_well_whose_sides_both_underflow(flip):
    matrix = walk(np.repeat([8, 1 / 8], [500, 501])).tolil()
    matrix[0, :2], matrix[-1, -2:] = [1, 0], [0, 1]
    chain = MarkovChain(matrix.tocsr()[::flip, ::flip], range(1_001)[::flip])
    # The chance of leaving by the top is a ratio of sums of products of the odds against.
    against = [Fraction(1, 8) ** min(step, 998 - step) for step in range(1_000)]
    exact = float(sum(against[:500]) / sum(against))
    assert chain.hitting_probabilities(1_000)[500] == pytest.approx(exact, rel=1e-11)
    assert_allclose(chain.limit(500)[::flip], np.r_[1 - exact, np.zeros(999), exact], rtol=1e-11)
    assert chain.absorption_times()[500] == np.inf


def test_a_ring_of_barriers_beyond_a_float():
    rng, size = np.random.default_rng(0), 3_000
    ups = 10 ** rng.uniform(-30, 30, size)
    matrix = normalised(weighted((np.arange(size)[:, None] + [-1, 1]) % size, np.c_[np.ones(size), ups]))
    # In logarithms: a state's flow upwards is the sum, round the ring, of the products of the odds against.
    heights = -np.log(np.tile(ups, 2)).cumsum()
    logs = np.array([logsumexp(heights[s : s + size]) - heights[s] for s in range(size)]) + np.log1p(1 / ups)
    assert_allclose(MarkovChain(matrix).stationary_distribution(), softmax(logs), rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("family", ["ring", "random"])
def test_memory_grows_with_the_number_of_moves(family):
    peaks = []
    for size in 10_000, 10_000, 100_000:  # the first run may compile
        matrix = normalised(links(family, size, np.random.default_rng(0)))
        tracemalloc.start()
        MarkovChain(matrix).stationary_distribution()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 12 * peaks[1]


def test_a_chain_still_answers_after_a_refusal(monkeypatch):
    matrix = np.random.default_rng(0).dirichlet(np.ones(400), 400)
    matrix[0] = np.eye(400)[0]
    chain = MarkovChain(matrix)
    monkeypatch.setenv("OZGYM_MAX_ENTRIES", "10000")
    with pytest.raises(ValueError, match="OZGYM_MAX_ENTRIES"):
        chain.absorption_times()
    monkeypatch.delenv("OZGYM_MAX_ENTRIES")
    assert_allclose(chain.absorption_times()[1:], np.linalg.solve(np.eye(399) - matrix[1:, 1:], np.ones(399)))


def test_dense_products_may_be_taken_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr(blas, "CHUNK", 50_000)
    matrix = np.random.default_rng(0).dirichlet(np.ones(300), 300)
    chain = MarkovChain(matrix)
    assert_allclose(chain.power(5).toarray(), np.linalg.matrix_power(matrix, 5))
    weights = elimination.eliminate_dense(Rates.of(chain.matrix, np.zeros(300))).balance(np.zeros(300, int))
    assert_allclose(weights @ matrix, weights)


def test_iteration_runs_on_one_thread_and_gives_the_others_back(monkeypatch):
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]]

    def bicgstab(*arguments, **options):
        seen.extend(threads())
        return original(*arguments, **options)

    before, seen, original = threads(), [], iteration.linalg.bicgstab
    monkeypatch.setattr(iteration.linalg, "bicgstab", bicgstab)
    matrix = sparse.csr_array(np.random.default_rng(0).dirichlet(np.ones(20), 20))
    values = Iteration(Rates.of(matrix, np.zeros(20), 0.9), 100).solve(np.ones(20), False, None, 0.0)
    assert_allclose(values, 10)
    assert set(seen) == ({1} if before else set()) and threads() == before
