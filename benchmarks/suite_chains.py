"""Markov chains and the scoring of policies, beside QuantEcon, igraph and scipy's sparse LU.

Stationary distributions are timed from the bare matrix, so checking it and finding its classes count on both
sides. Simulation, PageRank and `evaluate` start from a chain, graph or model that is already built. Solutions
are compared with the peer's; where no peer can run, the note gives the residual. PageRank runs at our default
``tol=1e-12``. Policies are drawn at random. For those that QuantEcon cannot score, the peer is the few lines
of scipy that a user would write.
"""

from collections.abc import Callable, Iterator

import igraph
import numpy as np
import quantecon
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import linalg

import ozgym
from benchmarks import models
from benchmarks.harness import Row, best_time

MILLION = 1_000_000


def dense_matrix(size: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(size), size)


def sparse_matrix(next_states: np.ndarray, scales: ArrayLike = 1.0) -> sparse.csr_array:
    """Random chances of going to each of ``next_states`` (S, moves), in rough proportion to ``scales``."""
    size, width = next_states.shape
    chances = np.random.default_rng(1).gamma(5.0, size=(size, width)) * np.asarray(scales)
    chances /= chances.sum(axis=1, keepdims=True)
    return sparse.csr_array(
        (chances.ravel(), (np.arange(size).repeat(width), next_states.ravel())), (size, size)
    )


def stationary_rows() -> Iterator[Row]:
    for size, target in (10, None), (200, 2), (2_000, 5):
        yield dense_row(dense_matrix(size), target)
    states = np.arange(MILLION)[:, None]
    neighbours = states + np.array([-1, 0, 1])
    yield sparse_row("birth-death", neighbours.clip(0, MILLION - 1))
    yield sparse_row("ring", neighbours % MILLION)
    anywhere = np.random.default_rng(0).integers(MILLION, size=(MILLION, 5))
    yield sparse_row("random", anywhere)
    clustered = np.c_[anywhere[:, :4] // 4 + states // 250_000 * 250_000, anywhere[:, 4]]
    yield sparse_row("four clusters joined by 1e-20", clustered, [1, 1, 1, 1, 1e-20])
    yield sparse_row("torus", (states[:250_000] + np.array([-500, -1, 1, 500])) % 250_000)


def dense_row(matrix: np.ndarray, target: float | None) -> Row:
    def ours() -> np.ndarray:
        return ozgym.MarkovChain(matrix).stationary_distribution()

    def theirs() -> np.ndarray:
        return quantecon.MarkovChain(matrix).stationary_distributions[0]

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-11)
    what = f"stationary distribution, {len(matrix):,} dense states"
    return Row(what, best_time(ours, 20), "QuantEcon", best_time(theirs, 20), target)


def sparse_row(family: str, next_states: np.ndarray, scales: ArrayLike = 1.0) -> Row:
    matrix = sparse_matrix(next_states, scales)
    found: list[np.ndarray] = []
    seconds = best_time(lambda: found.append(ozgym.MarkovChain(matrix).stationary_distribution()), 1)
    note = f"residual {np.abs(found[0] @ matrix - found[0]).sum():.0e}; QuantEcon needs a dense copy"
    return Row(f"stationary distribution, {len(next_states):,} sparse states, {family}", seconds, note=note)


def pagerank_row(size: int, family: str, draw_targets: Callable[[np.ndarray], np.ndarray]) -> Row:
    sources = np.random.default_rng(0).integers(size, size=5 * size)
    targets = draw_targets(sources)
    links = sparse.csr_array((np.ones(sources.size), (sources, targets)), (size, size))
    graph = igraph.Graph(size, np.c_[sources, targets], directed=True)
    found: list[list[float]] = []
    theirs = best_time(lambda: found.append(graph.pagerank(damping=0.85)), 2)
    note = f"L1 gap {np.abs(ozgym.pagerank(links) - found[0]).sum():.0e}"
    what = f"PageRank, {size:,} pages, {sources.size:,} {family} links"
    return Row(what, best_time(lambda: ozgym.pagerank(links)), "igraph", theirs, 2, note)


def pagerank_rows() -> Iterator[Row]:
    rng = np.random.default_rng(2)
    yield pagerank_row(MILLION, "random", lambda sources: rng.integers(MILLION, size=sources.size))
    yield pagerank_row(
        200_000, "local", lambda sources: (sources + rng.integers(-50, 51, sources.size)) % 200_000
    )
    yield pagerank_row(10_000, "skewed", lambda sources: (10_000 * rng.random(sources.size) ** 4).astype(int))


def simulation_row(what: str, matrix: np.ndarray | sparse.csr_matrix) -> Row:
    ours, theirs = ozgym.MarkovChain(matrix), quantecon.MarkovChain(matrix)
    return Row(
        f"simulating 10,000,000 steps, {what}",
        best_time(lambda: ours.simulate(10 * MILLION, start=0, seed=0), 3),
        "QuantEcon",
        best_time(lambda: theirs.simulate_indices(10 * MILLION, init=0, random_state=0), 3),
        2,
    )


def simulation_rows() -> Iterator[Row]:
    yield simulation_row("Land of Oz", ozgym.problems.oz_weather().matrix.toarray())
    yield simulation_row("300 dense states", dense_matrix(300))
    next_states = np.random.default_rng(0).integers(10_000, size=(10_000, 5))
    yield simulation_row("10,000 sparse states", sparse.csr_matrix(sparse_matrix(next_states)))


def evaluation_row(what: str, model: models.Arrays) -> Row:
    mdp, (transitions, rewards, discount, _) = model.mdp(), model
    if mdp.n_states < 100:  # where QuantEcon's dense form is its faster one
        peer = quantecon.markov.DiscreteDP(
            rewards, transitions.toarray().reshape(*rewards.shape, -1), discount
        )
    else:
        states, actions = np.divmod(np.arange(rewards.size), mdp.n_actions)
        peer = quantecon.markov.DiscreteDP(rewards.ravel(), transitions, discount, states, actions)
    policy = np.random.default_rng(0).integers(mdp.n_actions, size=mdp.n_states)
    np.testing.assert_allclose(ozgym.evaluate(mdp, policy).values, peer.evaluate_policy(policy), 1e-9, 1e-9)
    ours = best_time(lambda: ozgym.evaluate(mdp, policy).values, 200, 0.5)
    return Row(
        f"evaluate, {what}", ours, "QuantEcon", best_time(lambda: peer.evaluate_policy(policy), 200, 0.5), 2
    )


def stochastic_row(what: str, model: models.Arrays, horizon: int | None = None) -> Row:
    mdp = model.mdp()
    policy = np.random.default_rng(0).dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    offsets = np.arange(0, policy.size + 1, mdp.n_actions)
    mixing = sparse.csr_array((policy.ravel(), np.arange(policy.size), offsets))
    transitions = mdp.transitions

    def ours() -> np.ndarray:
        return ozgym.evaluate(mdp, policy, horizon=horizon).values

    def theirs() -> np.ndarray:
        matrix, rewards = mdp.discount * (mixing @ transitions), mixing @ model.rewards.ravel()
        if horizon is None:
            return linalg.spsolve(sparse.eye_array(mdp.n_states, format="csr") - matrix, rewards)
        values = np.zeros(mdp.n_states)
        for _ in range(horizon):
            values = rewards + matrix @ values
        return values

    np.testing.assert_allclose(ours(), theirs(), 1e-7, 1e-9)
    what = f"evaluate a stochastic policy, {what}"
    return Row(what, best_time(ours, 200, 0.5), "scipy", best_time(theirs, 200, 0.5), 2)


def evaluation_rows() -> Iterator[Row]:
    yield evaluation_row("grid, 16 states", models.grid(4))
    yield evaluation_row("grid, 400 states", models.grid(20))
    yield evaluation_row("grid, 90,000 states", models.grid())
    yield evaluation_row("garnet, 2,000 states", models.garnet(2_000))
    yield evaluation_row("queue, 100,000 states", models.queue())
    yield evaluation_row("inventory, 5,000 states", models.inventory())
    yield evaluation_row("forest, 20,000 states", models.forest(20_000))
    yield evaluation_row("shuffled grid, 10,000 states", models.grid(100).shuffled())
    yield stochastic_row("shortest path, 90,000 states, discount 1", models.shortest_path())
    yield stochastic_row("grid, 64 states, horizon 200", models.grid(8), 200)
    yield stochastic_row("grid, 90,000 states, horizon 200", models.grid(), 200)


def run() -> Iterator[Row]:
    for rows in stationary_rows, pagerank_rows, simulation_rows, evaluation_rows:
        yield from rows()
