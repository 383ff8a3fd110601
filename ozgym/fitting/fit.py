"""Fit an estimator to a table, and score it on rows that it has not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from envs.markov.limits import check_count
from ozgym.files.cells import text_of
from ozgym.fitting.dataset import NEARLY_ALL, Column, Dataset, read_dataset
from ozgym.fitting.models import estimator_names, new_estimator, new_pipeline
from ozgym.fitting.scores import scores_of


@dataclass(frozen=True)
class Fit:
    """A pipeline fitted on all of ``data``.

    Attributes:
        target: what the estimator was given: numbers, or indices into its levels for a classifier.
        scores: by measure, the score on the fitted rows and the cross-validated one.
    """

    data: Dataset
    target: Column | None
    pipeline: Pipeline
    scores: dict[str, tuple[float, float]]
    folds: int

    @property
    def estimator(self) -> Any:
        return self.pipeline[-1]


def fit_table(
    path: str | Path,
    model: str,
    target: str | None = None,
    features: Sequence[str] = (),
    *,
    text: Sequence[str] = (),
    degree: int = 1,
    log_target: bool = False,
    standardize: bool = False,
    settings: dict[str, Any] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Fit:
    """The work of ``ozgym fit``, whose options these are."""
    names = estimator_names(model)
    data = read_dataset(path, target, features, text)
    classes = data.target is not None and (
        bool(data.target.levels) or np.unique(data.target.values).size == 2
    )
    estimator = new_estimator(names[-1 if classes and not log_target else 0], settings or {}, seed)
    aim = _target_for(estimator, data, log_target)
    pipeline = new_pipeline(estimator, data, degree, standardize)
    y = None if aim is None else aim.values
    pipeline.fit(data.X, y)

    splits = _splits(data.X, y if is_classifier(estimator) else None, check_count(folds, "folds", 2), seed)
    trained = scores_of([(pipeline, np.arange(len(data.X)))], data.X, y)
    refits = ((clone(pipeline).fit(data.X[seen], y if y is None else y[seen]), rest) for seen, rest in splits)
    try:
        with warnings.catch_warnings(action="ignore"):  # the fit on all rows has said the same
            held_out = scores_of(refits, data.X, y)
    except ValueError as error:
        data.notes.append(f"No cross-validated score, as a fold could not be fitted: {error}.")
        held_out = dict.fromkeys(trained, np.nan)
    return Fit(data, aim, pipeline, {name: (trained[name], held_out[name]) for name in trained}, len(splits))


def _target_for(estimator: Any, data: Dataset, log_target: bool) -> Column | None:
    name, target = type(estimator).__name__, data.target
    if log_target and not is_regressor(estimator):
        raise ValueError(f"--log-target is for regression, and {name} is no regressor")
    if not (is_classifier(estimator) or is_regressor(estimator)):
        if target is not None:
            data.notes.append(f"{name} has no target, so {target.name} is only left out of the features.")
        return None
    if target is None:
        raise ValueError(f"{name} predicts a column; name it with --target")
    distinct, codes = np.unique(target.values, return_inverse=True)
    if distinct.size == 1:
        raise ValueError(f"{data.source}: the target {target.name!r} is the same in every row")

    if is_classifier(estimator):
        if distinct.size > max(2, NEARLY_ALL * len(codes)) or (distinct.size > 20 and (distinct % 1).any()):
            raise ValueError(
                f"{name} predicts classes, but {target.name!r} has {distinct.size:,} distinct values"
            )
        return Column(target.name, codes, target.levels or list(map(text_of, distinct.tolist())))
    if len(target.levels) > 2:
        raise ValueError(f"{name} predicts a number, but {target.name!r} is text; try --model logistic")
    label = f"{target.name}={target.levels[1]}" if target.levels else target.name
    if not log_target:
        return Column(label, target.values.astype(float))
    if (bad := target.values <= 0).any():
        raise ValueError(
            f"{data.source}, row {data.rows[bad.argmax()]}: {label} is {target.values[bad][0]:g}, "
            "but --log-target needs every target above 0"
        )
    return Column(f"log({label})", np.log(target.values))


def _splits(X: np.ndarray, classes: np.ndarray | None, folds: int, seed: int) -> list[Any]:
    """Shuffled, since files are often sorted; with the classes in proportion where each has enough rows."""
    folds = min(folds, len(X))
    even = classes is not None and np.bincount(classes).min() >= folds
    return list(
        (StratifiedKFold if even else KFold)(folds, shuffle=True, random_state=seed).split(X, classes)
    )
