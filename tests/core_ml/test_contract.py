"""Every estimator keeps scikit-learn's protocol. The neural ones are checked with the networks."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import core_ml

NEURAL = {"MLPClassifier", "MLPRegressor", "ConvClassifier"}
NAMES = [name for name in core_ml.__all__ if name[0].isupper() and name not in {*NEURAL, "DivergenceError"}]
WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
EXCUSED = {
    "KMeans": {WEIGHTS: "random starts differ between a weighted row and its copies"},
    "SVC": {WEIGHTS: "the check wants more digits than the default tol gives"},
}
GRIDS = {
    "BayesianLinearRegression": {"alpha": [0.1, 1e4]},
    "DecisionTreeClassifier": {"max_depth": [1, 3]},
    "DecisionTreeRegressor": {"max_depth": [1, 3]},
    "GaussianMixture": {"n_components": [1, 2]},
    "Isomap": {"n_components": [1, 3]},
    "KMeans": {"n_clusters": [1, 3]},
    "KNeighborsClassifier": {"n_neighbors": [3, 90]},
    "KNeighborsRegressor": {"n_neighbors": [3, 90]},
    "Lasso": {"alpha": [0.01, 10]},
    "LeastSquaresClassifier": {"fit_intercept": [True, False], "alpha": [0, 1e3]},
    "LinearClassifier": {"alpha": [0.001, 10]},
    "LinearRegression": {"fit_intercept": [True, False]},
    "LinearRegressor": {"loss": ["squared", "absolute"]},
    "LogisticRegression": {"C": [0.001, 10]},
    "LowRankImputer": {"n_components": [1, 3]},
    "PCA": {"n_components": [1, 3]},
    "Ridge": {"alpha": [0.1, 1e4]},
    "SVC": {"gamma": [0.3, 100]},
}

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.filterwarnings("ignore")]


def make(name):
    estimator = getattr(core_ml, name)()
    assert isinstance(estimator, BaseEstimator)
    return estimator.set_params(random_state=0) if "random_state" in estimator.get_params() else estimator


def flowers(estimator):
    frame, species = load_iris(return_X_y=True, as_frame=True)
    return (frame.iloc[:, :3], frame.iloc[:, 3]) if is_regressor(estimator) else (frame, species)


def output(estimator, X):
    return estimator.predict(X) if hasattr(estimator, "predict") else estimator.transform(X)


def test_passes_the_estimator_checks(name):
    results = check_estimator(make(name), expected_failed_checks=EXCUSED.get(name), on_fail=None)
    assert len(results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_a_data_frame_gives_the_same_as_its_array(name):
    estimator = make(name)
    frame, y = flowers(estimator)
    from_array = output(clone(estimator).fit(frame.to_numpy(), y.to_numpy()), frame.to_numpy())
    np.testing.assert_allclose(output(estimator.fit(frame, y), frame), from_array, atol=1e-9)
    assert list(estimator.feature_names_in_) == list(frame.columns)
    check_dataframe_column_names_consistency(name, make(name))


@pytest.mark.parametrize("form", [np.asfortranarray, np.float32])
def test_any_layout_and_precision_is_worked_in_double(name, form):
    estimator = make(name)
    X, y = map(np.asarray, flowers(estimator))
    X = np.float32(X + 1000).astype(float)
    many = np.tile(X, (80, 1))
    expected = output(clone(estimator).fit(X, y), X)
    found = output(estimator.fit(form(X), y), form(many))
    np.testing.assert_allclose(found, np.concatenate([expected] * 80), atol=1e-9)


def test_a_fit_that_fails_leaves_the_estimator_as_it_was(name):
    estimator = make(name)
    X, y = map(np.asarray, flowers(estimator))
    narrow = np.where(X[:, :2] > 7, np.inf, X[:, :2])
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(narrow, y)
    with pytest.raises(NotFittedError):
        output(estimator, X[:, :2])
    before = output(estimator.fit(X, y), X)
    with pytest.raises(ValueError, match="infinity"):
        estimator.fit(narrow, y)
    np.testing.assert_array_equal(output(estimator, X), before)
    with pytest.raises(ValueError, match="2 features"):
        output(estimator, X[:, :2])


def test_is_tuned_inside_a_pipeline(name):
    estimator = make(name)
    frame, y = flowers(estimator)
    if get_tags(estimator).input_tags.allow_nan:
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    judge = [] if hasattr(estimator, "predict") else [core_ml.LogisticRegression()]
    pipeline = make_pipeline(StandardScaler(), estimator, *judge)
    grid = {f"{name.lower()}__{parameter}": values for parameter, values in GRIDS[name].items()}
    folds = [(np.flatnonzero(y.index % 3 != k), np.flatnonzero(y.index % 3 == k)) for k in range(3)]
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(frame, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0, "the parameter changed nothing"
    assert len(search.predict(frame)) == len(frame)
