"""How well each kind of estimator does on some rows."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import is_classifier
from sklearn.manifold import trustworthiness
from sklearn.pipeline import Pipeline

from ozgym.fitting.models import terms_of

MAX_ROWS_FOR_TRUST = 2000  # trustworthiness compares every pair of rows

Trials = Iterable[tuple[Pipeline, np.ndarray]]


def scores_of(trials: Trials, X: np.ndarray, y: np.ndarray | None) -> dict[str, float]:
    """Score fitted pipelines, each on its own rows, which together are all rows once.

    The rows are pooled before scoring: a mean of R² over small folds would be mostly noise.
    """
    if y is None:
        return _unsupervised(trials, X)
    predicted = np.empty_like(y)
    for pipeline, rows in trials:
        predicted[rows] = pipeline.predict(X[rows])
    if is_classifier(pipeline):
        return {"accuracy": float(np.mean(predicted == y))}
    squared_error = float(np.mean((predicted - y) ** 2))
    return {"R²": 1 - squared_error / float(y.var()), "root mean squared error": squared_error**0.5}


def _unsupervised(trials: Trials, X: np.ndarray) -> dict[str, float]:
    amount = out_of = 0.0
    for pipeline, rows in trials:
        model, terms = pipeline[-1], terms_of(pipeline, X)
        own = terms[rows]
        if hasattr(model, "score_samples"):
            measure, part, whole = "log-likelihood per row", model.score_samples(own).sum(), len(own)
        elif hasattr(model, "embedding_"):
            own = own[:: len(own) // MAX_ROWS_FOR_TRUST + 1]
            trust = trustworthiness(own, model.transform(own), n_neighbors=min(5, (len(own) - 1) // 2))
            measure, part, whole = "trustworthiness", trust * len(rows), len(rows)
        else:
            clusters = hasattr(model, "cluster_centers_")
            kept = (
                model.cluster_centers_[model.predict(own)]
                if clusters
                else model.inverse_transform(model.transform(own))
            )
            whole = np.sum((own - terms.mean(axis=0)) ** 2)
            measure, part = "share of variance explained", whole - np.sum((own - kept) ** 2)
        amount, out_of = amount + part, out_of + whole
    return {measure: float(amount / out_of) if out_of else np.nan}
