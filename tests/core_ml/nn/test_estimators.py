from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from core_ml import ConvClassifier, DivergenceError, MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"hidden_layer_sizes": (16,), "max_iter": 15, "learning_rate_init": 0.02}
IRIS = datasets.load_iris(return_X_y=True)
DIGITS = datasets.load_digits()


@parametrize_with_checks([MLPClassifier(**QUICK), MLPRegressor(**QUICK), ConvClassifier((4,), **QUICK)])
def test_scikit_learns_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "least"), [(MLPClassifier(128, max_iter=30), 0.96), (ConvClassifier(max_iter=12), 0.97)]
)
def test_digits_are_read(model, least):
    train, test, train_labels, test_labels = train_test_split(DIGITS.images, DIGITS.target, random_state=0)
    assert model.set_params(random_state=0).fit(train, train_labels).score(test, test_labels) >= least


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_weights_and_loss_mean_what_scikit_learns_do(activation, n_classes):
    X, y = IRIS[0], IRIS[1] % n_classes
    settings = {"hidden_layer_sizes": (5, 4), "activation": activation, "alpha": 3.0, "batch_size": 150}
    settings |= {"max_iter": 1, "learning_rate_init": 1e-12}  # so that the loss is that of the weights given
    ours = MLPClassifier(**settings, rescale=False, random_state=0).fit(X, y)
    theirs = neural_network.MLPClassifier(**settings, warm_start=True).fit(X, y)
    theirs.coefs_, theirs.intercepts_ = ours.coefs_, ours.intercepts_
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert ours.loss_ == pytest.approx(theirs.fit(X, y).loss_, rel=1e-5)


def test_coefficients_are_stated_for_the_raw_data():
    X = np.random.default_rng(0).normal([2000, 0], [10, 1e-3], (200, 2))
    model = MLPRegressor((), alpha=0, solver="sgd", learning_rate_init=0.05, tol=1e-9, random_state=0)
    model.fit(X, X @ [3, -5000] + 7)
    assert model.coefs_[0].ravel() == pytest.approx([3, -5000], rel=1e-5)
    assert model.intercepts_[0] == pytest.approx([7], abs=0.05)


def test_units_and_offsets_change_nothing():
    X, y = datasets.make_friedman1(300, 5, random_state=0)
    raw = X * [1e-9, 1e9, 1, 1e200, 1] + [0, 0, 1e9, 0, 0]
    model = MLPRegressor(20, "tanh", learning_rate_init=0.01, max_iter=60, random_state=0)
    plain = model.fit(X, y).predict(X)
    assert model.score(X, y) > 0.9
    np.testing.assert_allclose(
        model.fit(raw, 1e12 + 1e3 * y).predict(raw), 1e12 + 1e3 * plain, rtol=0, atol=10
    )


def test_constant_columns_and_targets():
    X = np.c_[IRIS[0], np.zeros(150), np.full(150, 0.1)]
    model = MLPRegressor(**QUICK, random_state=0).fit(X, np.c_[IRIS[1], np.full(150, 5)])
    assert np.array_equal(model.predict(X), model.predict(X + np.array([0, 0, 0, 0, 255, 255])))
    assert np.all(model.predict(X)[:, 1] == 5)


def test_a_seed_fixes_the_fit_even_among_threads():
    def losses(seed):
        return MLPClassifier(**QUICK, dropout=0.2, random_state=seed).fit(*IRIS).loss_curve_

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(losses, [0, 0, 1])
    assert first == again != other


def test_early_stopping_keeps_the_best_epoch():
    X, y = datasets.make_classification(300, flip_y=0.4, random_state=0)
    settings = {
        "early_stopping": True,
        "validation_fraction": 0.3,
        "learning_rate_init": 0.01,
        "random_state": 0,
    }
    model = MLPClassifier(**settings).fit(X, y)
    best_epoch = 1 + np.flatnonzero(np.equal(model.validation_scores_, model.best_validation_score_))[-1]
    assert best_epoch < model.n_iter_ == len(model.loss_curve_) < 40
    stopped_there = MLPClassifier(**settings, max_iter=best_epoch).fit(X, y)
    assert np.array_equal(model.predict_proba(X), stopped_there.predict_proba(X))


def test_early_stopping_outlasts_a_plateau_of_accuracy_on_few_rows():
    model = MLPClassifier(early_stopping=True, random_state=0).fit(*IRIS)
    assert log_loss(IRIS[1], model.predict_proba(IRIS[0])) < 0.15


def test_the_cap_warns_and_convergence_does_not(recwarn):
    assert MLPClassifier(tol=0.01, random_state=0).fit(*IRIS).n_iter_ < 200
    assert not recwarn
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        MLPClassifier(max_iter=2).fit(*IRIS)


def test_divergence_is_an_error_and_leaves_no_model():
    model = MLPRegressor(**QUICK, random_state=0).fit(*IRIS)
    with pytest.raises(DivergenceError, match="learning_rate_init"):
        model.set_params(solver="sgd", learning_rate_init=1e3).fit(*IRIS)
    with pytest.raises(NotFittedError):
        model.predict(IRIS[0])


def test_the_progress_bar_shows_only_when_asked_for(capsys):
    MLPClassifier(max_iter=3).fit(*IRIS)
    assert capsys.readouterr().out == ""
    MLPClassifier(max_iter=3, verbose=True).fit(*IRIS)
    assert "epoch 3, loss" in capsys.readouterr().out


def test_a_grid_search_finds_that_circles_need_a_hidden_layer():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(**QUICK, random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__hidden_layer_sizes": [(), (16,)]}, cv=2)
    search.fit(*datasets.make_circles(200, noise=0.05, factor=0.4, random_state=0))
    assert search.best_estimator_[-1].hidden_layer_sizes == (16,)
    assert search.best_score_ > 0.95


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (MLPClassifier(**QUICK), pd.DataFrame(IRIS[0], columns=list("abcd")), pd.Series(IRIS[1]).astype(str)),
        (
            MLPRegressor(np.array([3, 4]), random_state=np.random.RandomState(0), max_iter=2),
            IRIS[0],
            IRIS[0][:, :2],
        ),
        (
            ConvClassifier(max_iter=2, dropout=0.5, early_stopping=True),
            DIGITS.images[:99],
            DIGITS.target[:99] > 4,
        ),
    ],
)
def test_a_saved_model_predicts_the_same(model, X, y, tmp_path):
    model.fit(X, y).save(tmp_path / "model.npz")
    loaded = type(model).load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert (loaded.loss_curve_, loaded.summary()) == (model.loss_curve_, model.summary())
    assert vars(loaded).keys() == vars(model).keys()


def test_other_files_are_refused(tmp_path):
    MLPRegressor(max_iter=1).fit(*IRIS).save(tmp_path / "regressor.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "regressor.npz").read_bytes()[:999])
    np.savez(tmp_path / "pickled.npz", header=np.array([{}]))
    np.savez(tmp_path / "data.npz", x=[1])
    for name, message in [
        ("regressor", "holds a MLPRegressor"),
        ("cut", "plain"),
        ("pickled", "plain"),
        ("data", "not a saved"),
    ]:
        with pytest.raises(ValueError, match=f"{name}.npz.*{message}"):
            MLPClassifier.load(tmp_path / f"{name}.npz")


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden_layer_sizes": (4, 0)},
        {"channels": (2.5,)},
        {"kernel_size": 0},
        {"activation": "swish"},
        {"solver": "lbfgs"},
        {"alpha": -1},
        {"dropout": 1},
        {"batch_size": 0},
        {"max_iter": 0},
        {"image_shape": 28},
        {"validation_fraction": 0, "early_stopping": True},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ConvClassifier(**setting).fit(*IRIS)


def test_the_file_holds_the_model_that_was_fitted(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    X, dates = IRIS[0], IRIS[1].astype("datetime64[D]")
    model = MLPClassifier(range(4, 6), max_iter=2).fit(X, dates).set_params(activation="tanh")
    model.save("~/model.npz")
    MLPClassifier.load("~/model.npz").save(tmp_path / "again.npz")
    loaded = MLPClassifier.load(tmp_path / "again.npz")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert np.array_equal(loaded.classes_, model.classes_) and (tmp_path / "model.npz").exists()
