import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from core_ml import KMeans
from core_ml.validation import (
    check_squarable,
    class_labels,
    fit_features,
    predict_features,
    real_targets,
    sample_weights,
)

TABLE = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    "X",
    [
        TABLE.tolist(),
        TABLE.astype(np.int8),
        np.asfortranarray(TABLE),
        np.broadcast_to(TABLE, (3, 2)),
        pd.DataFrame(TABLE),
    ],
)
def test_every_form_of_table_becomes_the_kernels_one_type(X):
    table = fit_features(KMeans(), X)
    assert (table.dtype, table.flags.c_contiguous, table.flags.writeable) == (np.float64, True, True)
    assert table.tolist() == TABLE.tolist()


def test_the_short_cut_keeps_the_rules_about_columns():
    model = KMeans()
    with pytest.raises(NotFittedError):
        predict_features(model, TABLE)
    fit_features(model, pd.DataFrame(TABLE, columns=["a", "b"]))
    with pytest.warns(UserWarning, match="feature names"):
        predict_features(model, TABLE)
    mixed = pd.DataFrame({"a": [True, False], "b": [2, 3]})
    assert predict_features(model, mixed).tolist() == [[1, 2], [0, 3]]
    for frame, cause in [
        (mixed[["b", "a"]], "same order"),
        (mixed.assign(b=[1, np.nan]), "NaN"),
        (mixed.assign(b=["x", "y"]), "string"),
    ]:
        with pytest.raises(ValueError, match=cause):
            predict_features(model, frame)
    assert fit_features(model, TABLE) is TABLE
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="expecting 2 features"):
        predict_features(model, TABLE.T)


def test_labels_become_indices_into_the_sorted_classes():
    classes, codes = class_labels(["b", "a", "b"], 3)
    assert (classes.tolist(), codes.tolist()) == (["a", "b"], [1, 0, 1])
    for low in (-1, 1):
        classes, codes = class_labels(np.array([3, low, 3]), 3)
        assert (classes.tolist(), codes.tolist()) == ([low, 3], [1, 0, 1])


@pytest.mark.parametrize(
    "check, cause",
    [
        (lambda: fit_features(KMeans(), TABLE * np.nan), "NaN"),
        (lambda: class_labels(np.array([0.5, 1.5]), 2), "continuous"),
        (lambda: class_labels(np.array([0, 1]), 3), "X has 3 rows, y has 2"),
        (lambda: real_targets(None, 2), "requires y"),
        (lambda: real_targets(np.array([1, np.inf]), 2), "infinity"),
        (lambda: sample_weights([1, -1], 2), "row 1"),
        (lambda: sample_weights([0, 0], 2), "zero for every row"),
        (lambda: check_squarable("X", TABLE * 1e-200), "5e-200"),
        (lambda: check_squarable("X", TABLE * 1e200), r"5e\+200"),
    ],
)
def test_bad_input_names_its_cause(check, cause):
    with pytest.raises(ValueError, match=cause):
        check()
