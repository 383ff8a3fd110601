import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import tree
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine

from core_ml import DecisionTreeClassifier, DecisionTreeRegressor

IMPURITIES = {
    "gini": lambda y, w: 1 - ((np.bincount(y, w) / w.sum()) ** 2).sum(),
    "entropy": lambda y, w: entropy(np.bincount(y, w), base=2),
    "squared_error": lambda y, w: np.cov(y, aweights=w, bias=True).item(),
}


def make_tree(criterion, **options):
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, **options)


@given(
    st.integers(0, 999),
    st.sampled_from(list(IMPURITIES)),
    st.integers(1, 4),
    st.booleans(),
    st.sampled_from([0, 0.7]),
)
@settings(max_examples=60)
def test_every_node_takes_the_best_split_there_is(seed, criterion, min_leaf, weighted, zeros):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 5, (30, 3)) * (random.random((30, 3)) >= zeros), random.integers(0, 3, 30)
    w = random.uniform(0.1, 2, 30) if weighted else np.ones(30)
    grown = make_tree(criterion, min_samples_leaf=min_leaf).fit(X, y, w).tree_

    def cost(rows):
        return w[rows].sum() * IMPURITIES[criterion](y[rows], w[rows])

    waiting = [(0, np.ones(30, bool))]
    while waiting:
        node, rows = waiting.pop()
        assert grown.n_node_samples[node] == rows.sum()
        assert grown.impurity[node] * grown.weighted_n_node_samples[node] == pytest.approx(cost(rows))
        sides = [(rows & (column <= cut), rows & (column > cut)) for column in X.T for cut in range(4)]
        costs = [
            cost(left) + cost(right) for left, right in sides if min(left.sum(), right.sum()) >= min_leaf
        ]
        if grown.feature[node] < 0:
            assert not costs or len(set(y[rows])) == 1
            continue
        left = rows & (X[:, grown.feature[node]] <= grown.threshold[node])
        assert cost(left) + cost(rows & ~left) == pytest.approx(min(costs))
        waiting += [(grown.children_left[node], left), (grown.children_right[node], rows & ~left)]


@pytest.mark.parametrize(
    "load, criterion",
    [
        (load_wine, "entropy"),
        (load_breast_cancer, "gini"),
        (load_digits, "gini"),
        (load_diabetes, "squared_error"),
    ],
)
@pytest.mark.parametrize(
    "limits",
    [{"max_depth": 2}, {"min_samples_split": 90}, {"min_samples_leaf": 40}, {"min_impurity_decrease": 0.03}],
)
def test_it_agrees_with_scikit_learn_on_real_data(load, criterion, limits):
    X, y = load(return_X_y=True)
    if load is load_diabetes and "min_impurity_decrease" in limits:
        limits = {"min_impurity_decrease": 50}
    ours = make_tree(criterion, **limits).fit(X, y)
    theirs = getattr(tree, type(ours).__name__)(criterion=criterion, random_state=0, **limits).fit(X, y)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    np.testing.assert_allclose(np.sort(ours.tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-9)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_importances_are_shares_of_the_impurity_removed():
    X = [[0, 0, 7], [0, 1, 7], [1, 0, 7], [1, 1, 7]]
    assert DecisionTreeRegressor().fit(X, [0, 1, 3, 4]).feature_importances_ == pytest.approx([0.9, 0.1, 0])
    assert DecisionTreeRegressor().fit(X, [2, 2, 2, 2]).feature_importances_.tolist() == [0, 0, 0]


@pytest.mark.parametrize("start", [1.0, 1e9, -1e300, 0.0, 1.7e308])
def test_values_one_float_apart_are_told_apart(start):
    X, y = start + abs(np.spacing(start)) * np.arange(9.0)[:, None], np.arange(9) % 2
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y.tolist()


def test_units_and_offsets_do_not_change_the_tree():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 4)), random.integers(0, 100, 300).astype(float)
    plain = DecisionTreeRegressor(max_depth=4).fit(X, y)
    raw = X * [1e-9, 1, 1, 1e9] + [0, 1e6, 0, 0]
    for scale, offset in [(1, 1e12), (1e-30, 0)]:
        model = DecisionTreeRegressor(max_depth=4).fit(raw, y * scale + offset)
        assert model.apply(raw).tolist() == plain.apply(X).tolist()


def test_it_splits_through_a_question_that_gains_nothing():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("criterion", IMPURITIES)
def test_row_order_does_not_matter_and_a_weight_is_a_repeat(criterion):
    random = np.random.default_rng(1)
    X, y, repeats = random.integers(0, 6, (200, 4)), random.integers(0, 3, 200), random.integers(0, 4, 200)
    rows = random.permutation(np.repeat(np.arange(200), repeats))
    weighted, repeated = (
        make_tree(criterion).fit(X, y, repeats).tree_,
        make_tree(criterion).fit(X[rows], y[rows]).tree_,
    )
    assert weighted.feature.tolist() == repeated.feature.tolist()
    assert weighted.threshold.tolist() == repeated.threshold.tolist()


def test_a_seed_chooses_among_equally_good_columns():
    X, y = np.tile([[0], [1]], 5), [0, 1]
    assert DecisionTreeClassifier().fit(X, y).tree_.feature[0] == 0
    assert (
        len({DecisionTreeClassifier(random_state=seed).fit(X, y).tree_.feature[0] for seed in range(9)}) > 2
    )


def test_a_tree_thousands_deep_is_grown_in_instalments():
    X, y = np.tile(np.arange(3000.0)[:, None], 3), np.arange(3000) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2999
    assert model.score(X, y) == 1


def test_the_rules_read_with_the_data_frames_names():
    iris = load_iris(as_frame=True)
    model = DecisionTreeClassifier(max_depth=2).fit(iris.data, iris.target_names[iris.target])
    assert model.export_text().splitlines() == [
        "all rows",
        "  petal length (cm) <= 2.45: setosa (n = 50)",
        "  petal length (cm) > 2.45",
        "    petal width (cm) <= 1.75: versicolor (n = 54)",
        "    petal width (cm) > 1.75: virginica (n = 46)",
    ]
    assert model.export_text(max_depth=1).endswith("(n = 100) ...")
    assert model.export_text(class_names=["a", "b", "c"]).endswith("> 1.75: c (n = 46)")
    with pytest.raises(ValueError, match="2 names for 3 classes"):
        model.export_text(class_names=["a", "b"])


@pytest.mark.parametrize(
    "options", [{"criterion": "squared_error"}, {"max_depth": 0}, {"min_samples_leaf": 0.1}]
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DecisionTreeClassifier(**options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    "low, high", [(0.123451, 0.123453), (1e9 + 1e-6, 1e9 + 2e-6), (0.1, np.nextafter(0.1, 1))]
)
def test_a_printed_rule_splits_the_rows_as_the_tree_does(low, high):
    rule = DecisionTreeClassifier().fit([[low], [high]], [0, 1]).export_text().splitlines()[1]
    assert low <= float(rule.split("<=")[1].split(":")[0]) < high
