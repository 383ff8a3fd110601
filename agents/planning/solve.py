"""The planner to use when only the answer matters."""

from collections.abc import Callable
from typing import Any, Literal

from agents.planning.bracket import tightened
from agents.planning.horizon import horizon_of, induct_backwards
from agents.planning.moves import Moves
from agents.planning.optimiser import Optimiser
from agents.planning.refinement import certified_optimum
from agents.planning.solution import Solution
from agents.planning.tolerance import Tolerance
from agents.planning.total import FinitePart
from envs.inspection import encoding_of, model_of


def solve(
    problem: Any,
    discount: float | None = None,
    tol: float | None = None,
    horizon: int | Literal["env"] | None = None,
    *,
    progress: Callable[[float], object] | None = None,
) -> Solution:
    """The optimal values and policy of a model or an environment, by whichever method suits it.

    The optimum, and the value of the returned policy, are both within ``error_bound`` of ``values``.
    At discount 1 a value may be infinite; where the total has no meaning, a ValueError names the states.

    Args:
        discount: the model's own unless given.
        tol: the error bound to reach. Default: 1e-6, or the floor that rounding sets if that is higher.
        horizon: plan for this many steps; "env" is the environment's time limit.
        progress: called now and then with an estimate of the bound so far.
    """
    mdp, tolerance = model_of(problem, discount), Tolerance(tol)
    if horizon is not None:
        found = induct_backwards(Moves.of(mdp), horizon_of(problem, horizon), progress)
        return Solution(
            mdp=mdp,
            encoding=encoding_of(problem, mdp),
            values=found.values,
            policy=found.policies[0].astype(int),
            error_bound=found.bound,
            converged=tolerance.judge(found.bound, at_floor=True),
            iterations=len(found.policies),
            policies=found.policies,
            next_values=found.next_values,
        )

    part = FinitePart(mdp)
    optimiser = Optimiser(part.moves, progress)
    certificate = tightened(optimiser, certified_optimum(optimiser, tolerance.tol), tolerance.tol)
    values, policy = part.lifted(certificate)
    return Solution(
        mdp=mdp,
        encoding=encoding_of(problem, mdp),
        values=values,
        policy=policy,
        error_bound=certificate.bound,
        converged=tolerance.judge(certificate.bound, certificate.at_floor),
        iterations=optimiser.iterations,
    )
