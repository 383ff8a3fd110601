"""The input checks of every estimator.

They are scikit-learn's, which cost as much as a whole fit on a thousand rows, so input that is plainly
clean skips them. Features, targets and weights come back as C-ordered, writable float64 arrays, the one
type the kernels are compiled for. They may be the caller's own arrays: never write to them.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
FLOAT_TYPES = [np.float64, np.float32]


def fit_features(
    estimator: BaseEstimator,
    X: ArrayLike,
    *,
    min_rows: int = 1,
    allow_nan: bool = False,
    check_finite: bool = True,
    as_is: bool = False,
) -> Floats:
    """The table to fit on. Records ``n_features_in_`` and, for a data frame, ``feature_names_in_``.

    ``check_finite=False`` saves a pass over the data, for a caller that goes on to ``check_squarable``.
    ``as_is`` saves a copy: it lets through single precision, and the column order of a data frame.
    """
    table: Any = X
    if _is_clean(table, 2, check_finite) and len(table) >= min_rows:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = table.shape[1]
    else:
        table = _validated(estimator, X, allow_nan, check_finite, ensure_min_samples=min_rows)
    return _for_kernels(table, as_is)


def predict_features(
    estimator: BaseEstimator,
    X: ArrayLike,
    *,
    allow_nan: bool = False,
    check_finite: bool = True,
    as_is: bool = False,
) -> Floats:
    """The table to predict or transform. The estimator must be fitted, and on the same columns."""
    names = getattr(estimator, "feature_names_in_", None)
    table: Any = X if names is None else _numbers_under(names, X)
    if _is_clean(table, 2, check_finite) and table.shape[1] == getattr(estimator, "n_features_in_", None):
        return _for_kernels(table, as_is)
    check_is_fitted(estimator)
    return _for_kernels(_validated(estimator, X, allow_nan, check_finite, reset=False), as_is)


def real_targets(y: ArrayLike | None, n_rows: int, *, multi_output: bool = False) -> Floats:
    """One finite number per row, or with ``multi_output`` also a row of them."""
    if not _is_clean(y, ndim=1):
        y = check_array(_required(y), dtype=np.float64, ensure_2d=False, input_name="y")
        y = y if multi_output else column_or_1d(y, warn=True)
    return _one_per_row(_for_kernels(y), n_rows, "y")


def class_labels(y: ArrayLike | None, n_rows: int) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and each row's index into them."""
    labels: Any = y
    if not (_is_clean(labels, ndim=1) and labels.dtype.kind != "f"):
        labels = column_or_1d(_required(y), warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    _one_per_row(labels, n_rows, "y")
    if labels.dtype == np.intp and labels.min() >= 0 and labels.max() <= n_rows:  # counting beats sorting
        is_used = np.bincount(labels) > 0
        return np.flatnonzero(is_used), (is_used.cumsum() - 1).take(labels)
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def sample_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """One non-negative weight per row, not all zero. ``None`` weighs every row 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must hold one number per row, but has shape {weights.shape}")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: row {weights.argmin()} has {weights.min()}")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")
    return _one_per_row(_for_kernels(weights), n_rows, "sample_weight")


def check_squarable(name: str, values: Floats, *, allow_tiny: bool = False) -> None:
    """Refuse NaN, and numbers so large, or all so small, that their squares leave the range of a float."""
    flat = values.reshape(-1)
    if 1e-180 < np.einsum("i,i", flat, flat) < 1e200:
        return
    assert_all_finite(values, input_name=name)
    largest = np.abs(values).max()
    if largest > 1e100 or (0 < largest < 1e-100 and not allow_tiny):
        raise ValueError(
            f"The largest magnitude in {name} is {largest:.3g}; change its units to bring that "
            "between 1e-100 and 1e100"
        )


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A parameter that must be a whole number, ``least`` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, least: float = 0.0, most: float = np.inf) -> float:
    """A parameter that must be a number from ``least`` to ``most``, both included."""
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    """A parameter that must be one of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def _is_clean(values: Any, ndim: int, check_finite: bool = True) -> bool:
    """Whether ``values`` is a plain, non-empty array of finite numbers."""
    return (
        type(values) is np.ndarray
        and values.ndim == ndim
        and values.size > 0
        and values.dtype.kind in "biuf"
        and values.itemsize <= 8
        and (not check_finite or bool(np.isfinite(values).all()))
    )


def _numbers_under(names: NDArray[Any], frame: Any) -> Floats | None:
    """The values of a pandas frame that has just these columns, all of plain numbers; otherwise ``None``."""
    is_plain = (
        type(frame).__module__.startswith("pandas")
        and frame.ndim == 2
        and frame.columns.tolist() == names.tolist()
        and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes)
    )
    return frame.to_numpy(np.float64) if is_plain else None


def _validated(
    estimator: BaseEstimator, X: ArrayLike, allow_nan: bool, check_finite: bool, **options: Any
) -> Any:
    finite = "allow-nan" if allow_nan else check_finite
    return validate_data(estimator, X, dtype=FLOAT_TYPES, ensure_all_finite=finite, **options)


def _for_kernels(values: Any, as_is: bool = False) -> Floats:
    if as_is and values.dtype in FLOAT_TYPES and values.flags.forc and values.flags.aligned:
        return np.asarray(values)
    return np.require(values, np.float64, ["C", "A", "W", "E"])


def _required(y: ArrayLike | None) -> ArrayLike:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    return y


def _one_per_row(values: NDArray[Any], n_rows: int, name: str) -> NDArray[Any]:
    if len(values) != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows, {name} has {len(values)}")
    return values
