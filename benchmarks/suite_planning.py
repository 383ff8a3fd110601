"""`solve`, with no hints, beside the fastest method of Storm, QuantEcon and mdpsolver on each model.

Every method of every peer enters each race, the likeliest winner first. A method runs in a process of its
own, and is stopped once it has taken longer than the fastest so far. It counts only if all its values are
within 1e-6 of the optimum; if they are not, it runs again with a finer tolerance. Building a model is not
timed on either side. Our time includes the policy and the proof of the bound.
"""

import multiprocessing
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from multiprocessing.connection import Connection
from typing import Any

import mdpsolver
import numpy as np
import quantecon
import stormpy
from scipy import sparse

import ozgym
from benchmarks import models
from benchmarks.harness import Row, best_time
from benchmarks.models import Arrays

TOL = 1e-6
MAX_SECONDS, MAX_ITERATIONS = 30.0, 10**7
# A first run pays for the pages that a new process must copy.
GRACE, GRACE_SECONDS = 1.15, 0.05

# Given a tolerance, sets a run up. The run returns a function that reads its values.
Method = Callable[[float], Callable[[], Callable[[], Any]]]


class Peers:
    """One model, in the form that each peer takes."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.n_states, self.n_actions = arrays.rewards.shape

    def methods(self) -> dict[str, Callable[[], Method]]:
        """By name, a function that builds the peer's model and gives the method."""
        storm: dict[str, Callable[[], Method]] = {
            "Storm topological": partial(self.storm, "TOPOLOGICAL", "TOPOLOGICAL"),
            "Storm PI": partial(self.storm, "POLICY_ITERATION", "TOPOLOGICAL"),
            "Storm PI with LU": partial(self.storm, "POLICY_ITERATION", "EIGEN"),
            "Storm PI with GMRES": partial(self.storm, "POLICY_ITERATION", "GMMXX"),
            "Storm VI": partial(self.storm, "VALUE_ITERATION", "TOPOLOGICAL"),
        }
        if self.arrays.discount == 1:
            return storm
        return storm | {
            "QuantEcon modified PI": partial(self.quantecon, "mpi"),
            "QuantEcon PI": partial(self.quantecon, "pi"),
            "QuantEcon VI": partial(self.quantecon, "vi"),
            "mdpsolver modified PI": partial(self.mdpsolver, "standard"),
            "mdpsolver Gauss-Seidel": partial(self.mdpsolver, "gs"),
        }

    @cached_property
    def program(self) -> Any:
        transitions, rewards, discount, _ = self.arrays
        pairs = np.divmod(np.arange(rewards.size), self.n_actions)
        if 2 * transitions.nnz > rewards.size * self.n_states or self.n_states < 100:
            dense = transitions.toarray().reshape(*rewards.shape, -1)
            return quantecon.markov.DiscreteDP(rewards, dense, discount)
        return quantecon.markov.DiscreteDP(rewards.ravel(), sparse.csr_matrix(transitions), discount, *pairs)

    def quantecon(self, method: str) -> Method:
        program = self.program
        program.bellman_operator(np.zeros(self.n_states))  # compiles
        program.compute_greedy(np.zeros(self.n_states))

        def run(tol: float) -> Callable[[], Any]:
            result = program.solve(method, epsilon=2 * tol, max_iter=MAX_ITERATIONS)
            return lambda: result.v

        return lambda tol: partial(run, tol)

    @cached_property
    def nested_lists(self) -> tuple[list[Any], list[Any]]:
        transitions = self.arrays.transitions
        starts, width = transitions.indptr.tolist(), self.n_actions

        def nested(entries: list[Any]) -> list[Any]:
            rows = [entries[starts[row] : starts[row + 1]] for row in range(len(starts) - 1)]
            return [rows[first : first + width] for first in range(0, len(rows), width)]

        return nested(transitions.data.tolist()), nested(transitions.indices.tolist())

    def mdpsolver(self, update: str) -> Method:
        (chances, columns), solver = self.nested_lists, mdpsolver.model()
        solver.mdp(
            self.arrays.discount, self.arrays.rewards.tolist(), tranMatProbs=chances, tranMatColumns=columns
        )

        def run(tol: float) -> Callable[[], Any]:
            # It would start from its last answer.
            solver.solve("mpi", tol, update, initValueVector=zeros, initPolicy=firsts, makeFinalCheck=False)
            return solver.getValueVector

        zeros, firsts = [0.0] * self.n_states, self.arrays.rewards.argmax(axis=1).tolist()
        return lambda tol: partial(run, tol)

    @cached_property
    def storm_model(self) -> Any:
        """Storm adds up rewards until a last state is reached. Discounting is a chance of going there."""
        transitions, rewards, discount, terminal = self.arrays
        going_on = (
            np.full(rewards.size, discount) if terminal is None else 1.0 - terminal.repeat(self.n_actions)
        )
        matrix = sparse.block_array(
            [[transitions * going_on[:, None], (1 - going_on)[:, None]], [None, np.ones((1, 1))]],
            format="csr",
        )
        matrix.eliminate_zeros()
        entries = matrix.tocoo()
        builder = stormpy.datastructures.SparseMatrixBuilder[float](
            *matrix.shape, matrix.nnz, has_custom_row_grouping=True, row_groups=self.n_states + 1
        )
        groups = list(range(0, rewards.size + 1, self.n_actions))
        builder.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
        labels = stormpy.models.StateLabeling(self.n_states + 1)
        for label, state in ("init", 0), ("end", self.n_states):
            labels.add_label(label)
            labels.add_label_to_state(label, state)
        paid = stormpy.models.SparseRewardModel[float](None, [*(self.sign * rewards).ravel().tolist(), 0.0])
        parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, {"": paid})
        return stormpy.models.SparseMdp[float](parts)

    @property
    def sign(self) -> int:
        """Where no reward is positive, Storm must be given costs to minimise."""
        return 1 if self.arrays.rewards.max() > 0 else -1

    def storm(self, method: str, linear_solver: str) -> Method:
        model, choices = self.storm_model, stormpy.environments
        question = stormpy.parse_property(f'R{"max" if self.sign > 0 else "min"}=? [F "end"]')

        def run(environment: Any) -> Callable[[], Any]:
            result = stormpy.model_checking(model, question, environment=environment)
            return lambda: self.sign * np.array(result.get_finite_value_vector())[:-1]

        def prepare(tol: float) -> Callable[[], Callable[[], Any]]:
            environment = stormpy.Environment()
            solver = environment.solver()
            solver.force_soundness = False
            solver.set_linear_equation_solver_type(choices.EquationSolverType[linear_solver])
            solver.min_max().method = choices.MinMaxMethod[method]
            for part in solver.min_max(), solver.native():
                part.precision, part.relative_termination_criterion = stormpy.Rational(tol), False
            return partial(run, environment)

        return prepare


def _enter(method: Method, optimum: ozgym.Solution, pipe: Connection) -> None:
    """Send None after each run that is not accurate enough, then the time of a first run and the best."""
    for tol in TOL * 10.0 ** -np.arange(6):
        run = method(tol)
        started = time.perf_counter()
        values = run()
        first = time.perf_counter() - started
        if np.abs(values() - optimum.values).max() <= TOL + optimum.error_bound:
            pipe.send(first)
            pipe.send(min(first, best_time(run, 50, 0.5)) if first < 1 else first)
            return
        pipe.send(None)


def time_within(method: Method, optimum: ozgym.Solution, limit: float) -> float:
    """The seconds that ``method`` takes to come near ``optimum``; infinite if one run passes ``limit``."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_enter, args=(method, optimum, theirs))
    process.start()
    theirs.close()
    try:
        while ours.poll(GRACE * limit + GRACE_SECONDS):
            if ours.recv() is not None:
                return ours.recv()
    except EOFError:  # it never came near enough
        pass
    finally:
        process.kill()
        process.join()
    return np.inf


def race(what: str, arrays: Arrays, favourite: str, target: float = 2, among: str = "") -> Row:
    mdp = arrays.mdp()
    optimum, ours = ozgym.solve(mdp, tol=TOL), best_time(lambda: ozgym.solve(mdp, tol=TOL), 200, 1.0)
    if not optimum.converged:
        raise RuntimeError(f"{what}: our own bound is only {optimum.error_bound:.2g}")
    methods, fastest, winner = Peers(arrays).methods(), MAX_SECONDS, ""
    for name in sorted((name for name in methods if among in name), key=lambda name: name != favourite):
        if (seconds := time_within(methods[name](), optimum, fastest)) < fastest:
            fastest, winner = seconds, name
    note = f"bound {optimum.error_bound:.0e}" + ("" if winner else "; every peer was stopped")
    return Row(f"solve, {what}", ours, winner or "any", fastest, target, note)


def headline_rows() -> Iterator[Row]:
    rows = []
    for what, build, favourite in (
        ("grid, 90,000 states", models.grid, "Storm topological"),
        ("garnet, 100,000 states", models.garnet, "QuantEcon modified PI"),
        ("queue, 100,000 states", models.queue, "Storm PI with GMRES"),
        ("inventory, 5,000 states", models.inventory, "QuantEcon PI"),
    ):
        arrays = build()
        rows.append(race(what, arrays, favourite))
        yield rows[-1]
        yield Row(f"building the {what}", best_time(arrays.mdp, 2))
    ours, theirs = np.exp(np.log(np.array([(row.ours, row.theirs) for row in rows])).mean(axis=0))
    yield Row("solve, geometric mean of those four", ours, "the fastest on each", theirs, 5)


def other_rows() -> Iterator[Row]:
    yield race("4x3 world, beside QuantEcon", models.four_by_three(), "QuantEcon PI", 1, among="QuantEcon")
    yield race("4x3 world", models.four_by_three(), "mdpsolver Gauss-Seidel")
    yield race("grid, 900 states", models.grid(30), "Storm topological")
    yield race("queue, 400 states", models.queue(400), "Storm PI with GMRES")
    yield race("garnet, 1,000 states", models.garnet(1_000), "QuantEcon modified PI")
    yield race("grid, 22,500 shuffled states", models.grid(150, seed=1).shuffled(), "Storm topological")
    yield race("grid, 22,500 states, discount 0.9", models.grid(150, 0.9), "Storm topological")
    yield race("grid, 10,000 states that all pay", models.orchard(100), "QuantEcon modified PI")
    yield race("queue, 10,000 shuffled states", models.queue(10_000).shuffled(), "Storm PI with LU")
    yield race("inventory, 2,000 shuffled states", models.inventory(2_000).shuffled(), "QuantEcon PI")
    yield race("deterministic garnet, 20,000 states", models.garnet(20_000, width=1), "Storm PI")
    yield race("dense, 400 states", models.dense(400), "QuantEcon modified PI")
    yield race("acyclic, 50,000 shuffled states", models.acyclic(50_000).shuffled(), "Storm topological")
    yield race("forest, 20,000 states", models.forest(20_000), "Storm PI with GMRES")
    yield race("shortest path, 22,500 states, discount 1", models.shortest_path(150), "Storm topological")


def horizon_row(what: str, arrays: Arrays, horizon: int) -> Row:
    ours = partial(ozgym.solve, arrays.mdp(), horizon=horizon)
    theirs = partial(quantecon.markov.backward_induction, Peers(arrays).program, horizon)
    np.testing.assert_allclose(ours().values, theirs()[0][0], rtol=0, atol=1e-9)
    return Row(f"horizon {horizon}, {what}", best_time(ours), "QuantEcon", best_time(theirs), 2)


def million_row() -> Row:
    arrays = models.grid(1_000)
    tracemalloc.start()
    mdp = arrays.mdp()
    started = time.perf_counter()
    bound = ozgym.solve(mdp, tol=TOL).error_bound
    seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"bound {bound:.0e}; the model and the solver allocate at most {peak / 1e9:.2f} GB"
    return Row("solve, grid, 1,000,000 states", seconds, note=note)


def run() -> Iterator[Row]:
    yield from headline_rows()
    yield from other_rows()
    yield horizon_row("grid, 10,000 states", models.grid(100), 200)
    yield horizon_row("garnet, 10,000 states", models.garnet(10_000), 100)
    yield million_row()
