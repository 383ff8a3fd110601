"""Find the model behind an environment, and refuse where it would not tell the truth."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from envs.encoding import Encoding
from envs.env import MDPEnv
from envs.markov.from_code import read_table
from envs.markov.labels import Labels
from envs.markov.layout import (
    CLIFF,
    DOWN,
    FLOOR,
    GOAL,
    LEFT,
    RIGHT,
    START,
    UP,
    GridLayout,
    Layout,
    TableLayout,
)
from envs.markov.mdp import MDP

# For learning on, and for commands about, an environment that has no discount of its own.
DISCOUNT_WITHOUT_MODEL = 0.99

MAKE_WRAPPERS = gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing, gym.wrappers.TimeLimit

# Wrappers that only watch. They go by name, so that stable-baselines3 need not be imported.
WATCHERS = {
    "gymnasium": {
        *(wrapper.__name__ for wrapper in MAKE_WRAPPERS),
        *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
    },
    "stable_baselines3": {"Monitor"},
}

GYMNASIUM_ACTIONS = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("south", "north", "east", "west", "pickup", "dropoff"),
}


def wrappers_of(env: Any) -> Iterator[Any]:
    """The wrappers around ``env``, from the outside in."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env


def model_of(problem: Any, discount: float | None = None) -> MDP:
    """The model of an `MDP` or of an environment, at ``discount`` if one is given."""
    problem = _native(problem)
    if not isinstance(problem, MDP):
        if not isinstance(problem, gym.Env | gym.vector.VectorEnv):
            raise TypeError(f"a problem is an MDP or one environment as gym.make gives it, not {problem!r}")
        if not isinstance(getattr(problem.unwrapped, "mdp", None), MDP):
            if discount is None and hasattr(problem.unwrapped, "P"):
                raise ValueError(f"{_name(problem)} has no discount of its own; pass discount=")
            return imported_model(problem, discount=discount)
        _refuse_changes(problem)
        problem = problem.unwrapped.mdp  # type: ignore[union-attr]
    return problem if discount is None else problem.with_discount(discount)


def time_limit_of(problem: Any) -> int | None:
    """The number of steps after which ``problem`` truncates an episode, if it does."""
    problem = _native(problem)
    limits = [w._max_episode_steps for w in wrappers_of(problem) if isinstance(w, gym.wrappers.TimeLimit)]
    if isinstance(problem, gym.vector.VectorEnv):
        limits.append(getattr(problem.unwrapped, "max_episode_steps", 0))
    return min(filter(None, limits), default=None)


def encoding_of(problem: Any, mdp: MDP) -> Encoding:
    """How ``problem``, whose model is ``mdp``, shows its states to an agent."""
    encoding = getattr(getattr(_native(problem), "unwrapped", None), "encoding", None)
    return encoding if isinstance(encoding, Encoding) else Encoding(mdp)


def is_plain(env: gym.Env) -> bool:
    """Whether sampling the model directly would skip nothing that ``env.step`` does."""
    layers = [*wrappers_of(env), env.unwrapped]
    return (
        type(env.unwrapped) is MDPEnv
        and env.render_mode != "human"
        and all(type(wrapper) in MAKE_WRAPPERS for wrapper in layers[:-1])
        and not any(vars(layer).keys() & {"step", "reset"} for layer in layers)
    )


def imported_model(env: Any, **options: Any) -> MDP:
    """See `MDP.from_env`."""
    _refuse_changes(env)
    inner = env.unwrapped
    if isinstance(own := getattr(inner, "mdp", None), MDP):
        defaults: dict[str, Any] = {"terminal": own.terminal, "start": own.start, "layout": own.layout}
        if "terminal" in options:
            options["terminal"] = own.terminal | own.states.mask(options["terminal"])
        return MDP(own.states, own.actions, own.dynamics, own.legal, **defaults | options)
    if not isinstance(getattr(inner, "P", None), Mapping | Sequence):
        raise ValueError(f"{_name(env)} has no transition table P, so it has no exact model")
    if getattr(inner, "fickle_passenger", False):
        raise ValueError("with fickle_passenger, Taxi's table is not its dynamics, so it has no exact model")
    numbered = [range(s.n) for s in (inner.observation_space, inner.action_space) if _counts_from_zero(s)]
    states, actions, *arrays = read_table(inner.P, *numbered[1:])
    if [states, actions] != numbered:
        raise ValueError(
            f"the spaces of {_name(env)} must be Discrete from 0, and be the keys of its table P; "
            "for the model alone, use MDP.from_table(env.unwrapped.P)"
        )
    kind = type(inner).__name__
    actions = Labels(GYMNASIUM_ACTIONS.get(kind, actions), "action")
    start = getattr(inner, "initial_state_distrib", None)
    if start is None and "start" not in options:
        raise ValueError(f"{_name(env)} has no initial_state_distrib; use MDP.from_env(env, start=...)")
    defaults = {"start": start, "layout": _gymnasium_layout(inner)}
    return MDP(states, actions, *arrays, **defaults | options)  # type: ignore[arg-type]


def _counts_from_zero(space: gym.Space[Any]) -> bool:
    return isinstance(space, gym.spaces.Discrete) and space.start == 0


def _gymnasium_layout(env: Any) -> Layout | None:
    match type(env).__name__:
        case "FrozenLakeEnv":
            tiles, moves = np.char.replace(env.desc.astype(str), "F", FLOOR), (LEFT, DOWN, RIGHT, UP)
        case "CliffWalkingEnv":
            tiles, moves = np.where(env._cliff, CLIFF, FLOOR), (UP, RIGHT, DOWN, LEFT)
            tiles[-1, 0], tiles[-1, -1] = START, GOAL
        case "TaxiEnv":  # a 5x5 map for each place of the passenger and each destination
            row, column, passenger, goal = np.unravel_index(np.arange(500), (5, 5, 5, 4))
            rows = tuple(f"to {stop}, {r}" if r < 5 else "" for stop in "RGYB" for r in range(6))[:-1]
            panels = (*(f"from {stop}" for stop in "RGYB"), "aboard")
            cells = np.c_[passenger, 6 * goal + row, column]
            return TableLayout(cells, rows, tuple("01234"), panels, "taxi's row", "taxi's column")
        case _:
            return None
    return GridLayout(tiles, np.argwhere(np.ones(tiles.shape)), moves)


def _refuse_changes(env: Any) -> None:
    """A wrapper or subclass with its own ``step`` or ``reset`` could change anything."""
    for layer in *wrappers_of(env), env.unwrapped:
        for method in "step", "reset":
            author = next(kind for kind in type(layer).__mro__ if method in vars(kind))
            package = author.__module__.partition(".")[0]
            if layer is env.unwrapped:
                # The class that writes `step` vouches for the table, unless it overrides one that did.
                trusted = not any(_has_model(base) for base in author.__mro__[1:])
            else:
                passes_on = author in (gym.Wrapper, gym.vector.VectorWrapper)
                trusted = passes_on or author.__name__ in WATCHERS.get(package, ())
            if not trusted or method in vars(layer):
                raise ValueError(
                    f"{type(layer).__name__} may change rewards, observations or actions, so the model may "
                    "not describe this environment; to use the model anyway, pass "
                    + ("env.unwrapped" if layer is not env.unwrapped else "the model itself")
                )


def _has_model(kind: type) -> bool:
    return kind.__module__.startswith(("envs.env", "envs.vector_env", "gymnasium.envs.toy_text"))


def _native(problem: Any) -> Any:
    """Our stable-baselines3 adapter stands for the vector environment in it. A wrapped one does not."""
    return getattr(problem, "__dict__", {}).get("native", problem)


def _name(env: Any) -> str:
    return env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
