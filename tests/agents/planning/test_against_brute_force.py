"""Thousands of small random models, against every policy tried in exact fractions."""

import math
import warnings
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ozgym
from tests.agents import oracle

NEARLY_ONE = Fraction(999_999, 1_000_000)


def solve_without(*shortcuts):
    """`solve`, made to use the methods that it keeps for larger models."""

    def solve(mdp):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in shortcuts:
                patch.setattr(f"agents.planning.{name}", value)
            return ozgym.solve(mdp)

    return solve


def capped(planner, max_iterations):
    def plan(mdp):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "not converged")
            return planner(mdp, max_iterations=max_iterations)

    return plan


CONVERGING = {
    "solve": ozgym.solve,
    "modified": solve_without(("optimiser.TINY_WORK", 0), ("ceilings.SHORT_ROW", 0)),
    "sweeps": solve_without(("optimiser.TINY_WORK", 0), ("optimiser.iterate_modified", lambda *_: None)),
    "policy iteration": ozgym.policy_iteration,
}
CAPPED = {
    "value iteration": capped(ozgym.value_iteration, 150),
    "two sweeps": capped(ozgym.value_iteration, 2),
    "one round": capped(ozgym.policy_iteration, 1),
}


def check(model, best, solution, where):
    bound = solution.error_bound
    assert oracle.distance(solution.values, best) <= bound, where
    assert oracle.distance(solution.values, oracle.policy_values(model, solution.policy.tolist())) <= bound, (
        where
    )
    for state, actions in enumerate(model.table):
        for action in actions:
            if math.isfinite(best[state]) and model.q_value(state, action, best) == best[state]:
                assert solution.optimal_actions[state, action], where
    assert not (solution.optimal_actions & ~solution.mdp.legal).any(), where


def check_planners(seed, discount):
    model = oracle.random_model(seed, discount)
    mdp, (best, doubtful) = model.mdp(), oracle.optimum(model)
    scale = max([1, *(abs(value) for value in best if value is not None and math.isfinite(value))])
    scale = max(scale, abs(mdp.dynamics.rewards).max())
    for name, planner in (CONVERGING | CAPPED).items():
        where = f"{name} on seed {seed}"
        try:
            solution = planner(mdp)
        except ValueError as error:
            assert "has no meaning" in str(error), where
            assert all(doubtful[state] for state in error.states), where
            continue
        assert oracle.UNDEFINED not in best, where
        check(model, best, solution, where)
        if name in CONVERGING:
            assert solution.converged, where
            assert solution.error_bound <= max(1e-6, scale * (1e-8 if discount == NEARLY_ONE else 1e-10)), (
                where
            )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("discount", "count"),
    [(0, 100), (Fraction(1, 2), 200), (Fraction(9, 10), 300), (NEARLY_ONE, 400), (1, 1000)],
)
def test_the_bound_covers_the_optimum_and_the_policy(discount, count):
    for seed in range(count):
        check_planners(seed, discount)


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.fractions(0, 1, max_denominator=1000))
def test_the_bound_holds_at_any_discount(seed, discount):
    check_planners(seed, discount)


def test_the_bound_covers_the_stored_floats_taken_exactly():
    for seed in range(300):
        model = oracle.random_model(seed, NEARLY_ONE)
        stored = model.as_stored()
        check(stored, oracle.optimum(stored)[0], ozgym.solve(model.mdp()), seed)


@pytest.mark.parametrize("short_row", [0, 100], ids=["with ceilings", "without"])
@pytest.mark.parametrize("discount", [0, Fraction(9, 10), NEARLY_ONE, 1])
def test_a_horizon_matches_exact_backward_induction(discount, short_row, monkeypatch):
    monkeypatch.setattr("agents.planning.ceilings.SHORT_ROW", short_row)
    for seed in range(150):
        model, horizon = oracle.random_model(seed, discount), 1 + seed % 12
        solution = ozgym.solve(model.mdp(), horizon=horizon)
        for policies in None, solution.policies.tolist():
            exact = oracle.horizon_values(model, horizon, policies)
            assert oracle.distance(solution.values, exact) <= solution.error_bound <= 1e-6, seed


@pytest.mark.filterwarnings("error")
def test_the_average_has_the_best_gain_and_then_the_best_bias():
    for seed in range(400):
        model = oracle.random_model(seed, 1)
        solution, (gain, bias) = ozgym.solve_average(model.mdp()), oracle.average_optimum(model)
        assert oracle.distance(solution.gain, gain) <= solution.error_bound <= 1e-6, seed
        assert oracle.gain_and_bias(*model.chain(solution.policy.tolist())) == (gain, bias), seed
        assert oracle.distance(solution.bias, bias) <= 1e-6, seed
