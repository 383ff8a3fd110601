"""From the name that a user types to an estimator, with the transformations before it."""

import difflib
import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import core_ml
from envs.markov.limits import check_count, check_size
from ozgym.files.cells import key_of
from ozgym.fitting.dataset import Dataset

# A short name stands for its first estimator, or for its last if the target is classes.
FAMILIES = {
    "linear": ["LinearRegression"],
    "logistic": ["LogisticRegression"],
    "knn": ["KNeighborsRegressor", "KNeighborsClassifier"],
    "tree": ["DecisionTreeRegressor", "DecisionTreeClassifier"],
    "mlp": ["MLPRegressor", "MLPClassifier"],
    "svm": ["SVC"],
    "mixture": ["GaussianMixture"],
}
OTHERS = (
    *("Ridge", "Lasso", "BayesianLinearRegression", "LinearRegressor"),
    *("LeastSquaresClassifier", "LinearClassifier", "KMeans", "PCA", "Isomap"),
)
ESTIMATORS = sorted({*OTHERS, *(name for family in FAMILIES.values() for name in family)})

# What turns a default penalty off. It is left on if the user sets any of the others.
NO_PENALTY: dict[str, tuple[dict[str, Any], set[str]]] = {
    "LogisticRegression": ({"C": math.inf}, {"l1_ratio"}),
    "LinearClassifier": ({"penalty": None}, {"alpha"}),
    "MLPClassifier": ({"alpha": 0.0}, set()),
    "MLPRegressor": ({"alpha": 0.0}, set()),
}


def estimator_names(model: str) -> list[str]:
    """The estimators that ``model`` may stand for."""
    choices = {key_of(name): [name] for name in ESTIMATORS} | FAMILIES
    if key_of(model) not in choices:
        nearest = difflib.get_close_matches(key_of(model), choices, n=1)
        hint = f"did you mean {choices[nearest[0]][0]}? " if nearest else ""
        raise ValueError(
            f"there is no model {model!r}; {hint}choose from {', '.join([*FAMILIES, *ESTIMATORS])}"
        )
    return choices[key_of(model)]


def new_estimator(name: str, settings: dict[str, Any], seed: int) -> BaseEstimator:
    """A seeded estimator, with no penalty unless its name or ``settings`` ask for one."""
    estimator = getattr(core_ml, name)()
    known = estimator.get_params()
    if unknown := settings.keys() - known:
        raise ValueError(f"{name} has no setting {min(unknown)!r}; it has {', '.join(known)}")
    off, askers = NO_PENALTY.get(name, ({}, set()))
    defaults = {} if askers & settings.keys() else dict(off)
    if "random_state" in known:
        defaults["random_state"] = seed
    given = {key: math.inf if value == "inf" else value for key, value in settings.items()}
    return estimator.set_params(**defaults | given)


def new_pipeline(estimator: BaseEstimator, data: Dataset, degree: int, standardize: bool) -> Pipeline:
    """Powers and products of the numeric columns, then scaling, then ``estimator``.

    As steps of one pipeline they are fitted anew in each fold, so that no held-out row leaks in.
    """
    steps: list[tuple[str, Any]] = []
    if check_count(degree, "degree") > 1:
        if not data.n_numeric:
            raise ValueError("--degree raises numeric columns to powers, and there are none")
        check_size(len(data.X) * math.comb(data.n_numeric + degree, degree), f"cells at degree {degree}")
        powers = "powers", PolynomialFeatures(degree, include_bias=False), slice(data.n_numeric)
        steps.append(("powers", ColumnTransformer([powers], remainder="passthrough")))
    if standardize:
        steps.append(("scale", StandardScaler()))
    return Pipeline([*steps, ("model", estimator)])


def terms_of(pipeline: Pipeline, X: np.ndarray) -> np.ndarray:
    """``X`` as the pipeline's estimator sees it."""
    return pipeline[:-1].transform(X) if len(pipeline) > 1 else X


def term_names(pipeline: Pipeline, data: Dataset) -> list[str]:
    """The names of what the fitted estimator sees."""
    if "powers" not in pipeline.named_steps:
        return data.names
    powers = pipeline["powers"].named_transformers_["powers"]
    return [*powers.get_feature_names_out(data.names[: data.n_numeric]), *data.names[data.n_numeric :]]
