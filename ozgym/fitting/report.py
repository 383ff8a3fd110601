"""What a fit found, as plain data that is printed as tables or as JSON."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ozgym.fitting.fit import Fit
from ozgym.fitting.models import term_names

TREE_DEPTH = 4

Records = list[dict[str, Any]]


def report_of(fit: Fit) -> dict[str, Any]:
    """The facts of ``fit``, and one of "coefficients", "clusters", "components" or "rules" if it has any."""
    model, terms = fit.estimator, term_names(fit.pipeline, fit.data)
    report: dict[str, Any] = {
        "model": type(model).__name__,
        "settings": model.get_params(),
        "target": fit.target and fit.target.name,
        "features": terms,
        "rows": len(fit.data.X),
        "rows_left_out": fit.data.n_dropped,
        "notes": fit.data.notes + _notes(fit),
        "folds": fit.folds,
        "scores": [
            {
                "measure": measure,
                "fitted rows": fitted,
                "cross-validated": None if np.isnan(held_out) else held_out,
            }
            for measure, (fitted, held_out) in fit.scores.items()
        ],
    }
    if hasattr(model, "coef_"):
        report["coefficients"] = _coefficients(fit, terms)
    elif hasattr(model, "components_"):
        columns = {f"component {at}": axis for at, axis in enumerate(model.components_, 1)}
        shares = model.explained_variance_ratio_
        columns = {name: [share, *axis] for (name, axis), share in zip(columns.items(), shares, strict=True)}
        report["components"] = _records({"term": ["(share of variance)", *terms], **columns})
    elif hasattr(model, "export_text"):
        report["rules"] = _rules(fit, terms)
    elif fit.target is None and hasattr(model, "predict"):
        report["labels"] = labels = fit.pipeline.predict(fit.data.X)
        members = {f"cluster {at}": fit.data.X[labels == at] for at in np.unique(labels)}
        columns = {name: [len(rows), *rows.mean(axis=0)] for name, rows in members.items()}
        report["clusters"] = _records({"mean of": ["(rows)", *fit.data.names], **columns})
    return report


def _coefficients(fit: Fit, terms: list[str]) -> Records:
    model = fit.estimator
    weights = np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])
    headings = ["coefficient"]
    if len(weights) > 1 and fit.target:
        levels = fit.target.levels
        pairs = [f"{one} against {other}" for one, other in combinations(levels, 2)]
        headings = pairs if hasattr(model, "support_") else [f"{fit.target.name}={level}" for level in levels]
    columns = dict(zip(headings, weights, strict=True))
    if hasattr(model, "standard_errors_"):
        columns["standard error"] = [model.intercept_standard_error_, *model.standard_errors_]
    return _records({"term": ["intercept", *terms], **columns})


def _rules(fit: Fit, terms: list[str]) -> str:
    """The top of the tree, with the classes called by their labels."""
    labels = {"class_names": fit.target.levels} if fit.target and fit.target.levels else {}
    return fit.estimator.export_text(terms, max_depth=TREE_DEPTH, **labels)


def _notes(fit: Fit) -> list[str]:
    notes = []
    clusters = fit.target is None and hasattr(fit.estimator, "predict")  # told in the file's units
    if "scale" in fit.pipeline.named_steps and not clusters:
        notes.append("The terms are standardized: each is in standard deviations from its mean.")
    if fit.target and is_classifier(fit.estimator):
        name, levels, counts = fit.target.name, fit.target.levels, np.bincount(fit.target.values)
        if len(levels) == 2 and hasattr(fit.estimator, "coef_"):
            notes.append(f"A positive coefficient favours {name}={levels[1]} over {name}={levels[0]}.")
        commonest = levels[int(counts.argmax())]
        notes.append(f"Always answering {commonest!r} has accuracy {counts.max() / counts.sum():.4g}.")
    return notes


def _records(columns: dict[str, Any]) -> Records:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
