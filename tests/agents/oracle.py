"""Small random models, and their answers by trying every policy in exact fractions."""

import itertools
import math
import random
from fractions import Fraction
from typing import NamedTuple

import ozgym

UNDEFINED = None
REWARDS = {
    "costs": (-3, -1, -1, Fraction(-1, 10), 0),
    "prizes": (0, 0, 0, 0, 1, Fraction(1, 3)),
    "mixed": (-2, -1, -1, 0, 0, 1, Fraction(3, 10)),
    "ties": (-1, 0, 1),
    "wide": (-(10**6), -1, 0, Fraction(1, 10**6), 10**3),
}


class Model(NamedTuple):
    """``table[s][a]`` lists ``(chance, next state, reward, terminated)`` in fractions, if legal."""

    table: list[dict[int, list[tuple]]]
    discount: Fraction

    def mdp(self):
        def outcomes(state, action):
            return [ozgym.Outcome(float(p), to, float(r), end) for p, to, r, end in self.table[state][action]]

        n_actions = 1 + max(max(actions) for actions in self.table)
        rows = {s: {a: outcomes(s, a) for a in actions} for s, actions in enumerate(self.table)}
        mdp = ozgym.MDP.from_table(rows, discount=float(self.discount))
        assert mdp.legal.shape == (len(self.table), n_actions)
        return mdp

    def as_stored(self):
        """The same model with the floats that stand for its numbers, taken exactly."""
        table = [
            {
                a: [(Fraction(float(p)), to, Fraction(float(r)), end) for p, to, r, end in row]
                for a, row in actions.items()
            }
            for actions in self.table
        ]
        return Model(table, Fraction(float(self.discount)))

    def policies(self):
        return itertools.product(*self.table)

    def chain(self, policy):
        """The matrix of going on, and the mean rewards."""
        matrix = [[Fraction(0)] * len(self.table) for _ in self.table]
        rewards = [Fraction(0)] * len(self.table)
        for state, action in enumerate(policy):
            for chance, to, reward, terminated in self.table[state][action]:
                rewards[state] += chance * reward
                matrix[state][to] += 0 if terminated else chance
        return matrix, rewards

    def q_value(self, state, action, values):
        row = self.table[state][action]
        return sum(p * (r + (0 if end else self.discount * values[to])) for p, to, r, end in row)


def random_model(seed, discount, max_states=4):
    """Ties, free loops, illegal actions, repeated next states and rewards of both signs are all common."""
    rng = random.Random(seed)
    n_states, n_actions = rng.randint(1, max_states), rng.randint(1, 3)
    rewards, ending = rng.choice(list(REWARDS.values())), rng.choice([0, 0.15, 0.3, 0.5])
    # Shaping makes loops whose gains and losses cancel.
    potential = [rng.choice([-1, 0, Fraction(7, 10)]) if seed % 5 == 0 else 0 for _ in range(n_states)]

    def row(state):
        weights = [rng.choice([1, 1, 2, 7]) for _ in range(rng.choice([1, 1, 2, 3]))]
        common, outcomes = rng.choice(rewards), []
        for weight in weights:
            to, terminated = rng.randrange(n_states), rng.random() < ending
            reward = rng.choice(rewards) if terminated or rng.random() < 0.1 else common
            reward += (0 if terminated else potential[to]) - potential[state]
            outcomes.append((Fraction(weight, sum(weights)), to, Fraction(reward), terminated))
        return outcomes

    table = []
    for state in range(n_states):
        legal = [a for a in range(n_actions) if state == 0 or rng.random() < 0.7] or [
            rng.randrange(n_actions)
        ]
        table.append({action: row(state) for action in legal})
    return Model(table, Fraction(discount))


def solved(matrix, right):
    """A solution of a consistent linear system; unknowns that it leaves free are 0."""
    rows, pivots = [[*row, b] for row, b in zip(matrix, right, strict=True)], []
    for column in range(len(rows)):
        done = len(pivots)
        found = next((i for i in range(done, len(rows)) if rows[i][column]), None)
        if found is None:
            continue
        rows[done], rows[found] = rows[found], rows[done]
        pivot = rows[done] = [x and Fraction(x) / rows[done][column] for x in rows[done]]
        for i, row in enumerate(rows):
            if i != done and row[column]:
                rows[i] = [x - row[column] * y if y else x for x, y in zip(row, pivot, strict=True)]
        pivots.append(column)
    solution = [Fraction(0)] * len(rows)
    for row, column in zip(rows, pivots, strict=False):
        solution[column] = row[-1]
    return solution


def identity_minus(matrix, discount=1):
    return [
        [(i == j) - discount * p if p else int(i == j) for j, p in enumerate(row)]
        for i, row in enumerate(matrix)
    ]


def gain_and_bias(matrix, rewards):
    """From (I - P) g = 0, g + (I - P) h = r and h + (I - P) w = 0, which fix g and h."""
    n, lhs = len(rewards), identity_minus(matrix)
    zero, unit = [0] * n, [[int(i == j) for j in range(n)] for i in range(n)]
    system = [lhs[i] + zero + zero for i in range(n)]
    system += [unit[i] + lhs[i] + zero for i in range(n)]
    system += [zero + unit[i] + lhs[i] for i in range(n)]
    solution = solved(system, zero + rewards + zero)
    return solution[:n], solution[n : 2 * n]


def totals(matrix, rewards):
    """Each state's total reward: a fraction, an infinity or UNDEFINED."""
    states = range(len(rewards))
    reach = [{s} | {t for t in states if matrix[s][t]} for s in states]
    for _ in states:
        reach = [set().union(*(reach[t] for t in reach[s])) for s in states]
    final = {s for s in states if all(s in reach[t] and sum(matrix[t]) == 1 for t in reach[s])}
    paying = {s for s in final if rewards[s]}
    gain = gain_and_bias(matrix, rewards)[0] if paying else None
    passing = [[0] * len(rewards) if s in final else matrix[s] for s in states]
    finite = solved(identity_minus(passing), [0 if s in final else rewards[s] for s in states])

    def total(state):
        signs = {(gain[t] > 0) - (gain[t] < 0) for t in reach[state] & paying}
        if not signs:
            return finite[state]
        return signs.pop() * math.inf if signs in ({1}, {-1}) else UNDEFINED

    return [total(state) for state in states]


def policy_values(model, policy):
    matrix, rewards = model.chain(policy)
    if model.discount == 1:
        return totals(matrix, rewards)
    return solved(identity_minus(matrix, model.discount), rewards)


def optimum(model):
    """Each state's best value among the policies that have one there, and whether some policy has none."""
    columns = list(zip(*(policy_values(model, policy) for policy in model.policies()), strict=True))
    best = [
        max((value for value in column if value is not UNDEFINED), default=UNDEFINED) for column in columns
    ]
    return best, [UNDEFINED in column for column in columns]


def average_optimum(model):
    """The best gain, and the best bias among the policies that have that gain everywhere."""
    results = [gain_and_bias(*model.chain(policy)) for policy in model.policies()]
    gain = [max(column) for column in zip(*(gain for gain, _ in results), strict=True)]
    return gain, [max(column) for column in zip(*(h for g, h in results if g == gain), strict=True)]


def horizon_values(model, horizon, policies=None):
    """The optimum over ``horizon`` steps, or the value of ``policies[step][state]``."""
    values = [Fraction(0)] * len(model.table)
    for step in reversed(range(horizon)):
        values = [
            max(
                model.q_value(state, a, values)
                for a in (actions if policies is None else [policies[step][state]])
            )
            for state, actions in enumerate(model.table)
        ]
    return values


def distance(floats, exact):
    """The largest gap, worked out exactly. Equal infinities have none."""
    gaps = [0]
    for ours, theirs in zip(floats.tolist(), exact, strict=True):
        if theirs is UNDEFINED or math.isinf(theirs) or not math.isfinite(ours):
            gaps.append(0 if ours == theirs else math.inf)
        else:
            gaps.append(abs(Fraction(ours) - theirs))
    return max(gaps)
