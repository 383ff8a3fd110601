"""What the network estimators share: the training loop, and saving and loading."""

import json
import math
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from rich.progress import Progress
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..descent import DivergenceError
from ..validation import check_choice, check_count, check_number
from .autodiff import Tensor
from .batches import backpropagation
from .inputs import Scaling, chunks, examples_to_fit, examples_to_predict
from .layers import Dense, Dropout, Flatten, Layer, ReLU, Sequential, Sigmoid, Tanh
from .optimizers import SGD, Adam, Optimizer
from .storage import read_arrays, write_arrays

ACTIVATIONS = {"relu": ReLU, "tanh": Tanh, "logistic": Sigmoid}
FILE_FORMAT = 1
TUPLES = {"hidden_layer_sizes", "channels", "image_shape", "image_shape_"}  # which JSON turns into lists


class NetworkEstimator(BaseEstimator):
    """A network trained on mini-batches. A subclass says what its targets, loss and score are."""

    _rows_are_images = False

    # Set by ``examples_to_fit`` and ``_targets``.
    image_shape_: tuple[int, ...] | None
    n_features_in_: int
    n_outputs_: int

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | int = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        batch_size: int | str = 32,
        learning_rate_init: float = 0.001,
        momentum: float = 0.9,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        shuffle: bool = True,
        rescale: bool = True,
        image_shape: tuple[int, ...] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.rescale = rescale
        self.image_shape = image_shape
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on a table, or on images: a list or an array, of any size, with pixels 0-255 or 0-1."""
        self.__dict__.pop("network_", None)  # a fit that fails leaves no mixture of two models
        self._check_parameters()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        X = examples_to_fit(self, X, self._rows_are_images)
        targets = self._targets(y, len(X))
        network = self._build(rng)
        self.input_scaling_ = self._scaling(X)
        with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported as such
            converged = self._train(network, self.input_scaling_.apply(X), targets, rng)
        self.network_, self._fit_parameters = network, self.get_params()
        if not converged:
            warnings.warn(
                f"{type(self).__name__} was still improving after max_iter={self.max_iter} epochs",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _train(self, network: Layer, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> bool:
        """Run epochs until they stop helping, and return whether that happened within ``max_iter``."""
        rows, held_out = self._split(y, rng)
        batch_size = min(200 if self.batch_size == "auto" else int(self.batch_size), len(rows))
        optimizer = self._optimizer(network, weight_decay=self.alpha / batch_size)
        twins: list[Layer] = [self._build(rng) for _ in range(self._n_threads(batch_size) - 1)]
        patience = _Patience(self.tol)
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] = []

        with (
            backpropagation(network, twins, self._loss, batch_size) as backpropagate,
            Progress(disable=not self.verbose) as progress,
        ):
            bar = progress.add_task("epoch 1", total=self.max_iter * len(rows))
            while len(self.loss_curve_) < self.max_iter and patience.idle_epochs < self.n_iter_no_change:
                order = rng.permutation(rows) if self.shuffle else rows
                total_loss = 0.0
                for start in range(0, len(order), batch_size):
                    batch = order[start : start + batch_size]
                    total_loss += len(batch) * backpropagate(X.take(batch, axis=0), y[batch])
                    optimizer.step()
                    if self.verbose:
                        progress.advance(bar, len(batch))

                self._record_loss(total_loss / len(rows) + optimizer.penalty())
                report = f"epoch {self.n_iter_}, loss {self.loss_:.4g}"
                if self.early_stopping:
                    outputs = _outputs(network, X[held_out])
                    score = self._validation_score(outputs, y[held_out])
                    self.validation_scores_.append(score)
                    patience.judge(self._loss(Tensor(outputs), y[held_out]).item(), score, network)
                    report += f", held-out score {score:.3f}"
                else:
                    patience.judge(self.loss_)
                progress.update(bar, description=report)
            progress.update(bar, total=self.n_iter_ * len(rows))

        self.best_validation_score_ = max(self.validation_scores_, default=None)
        if patience.best_weights:
            network.set_weights(patience.best_weights)
        return patience.idle_epochs >= self.n_iter_no_change

    def _record_loss(self, loss: float) -> None:
        self.loss_curve_.append(loss)
        self.loss_, self.n_iter_ = loss, len(self.loss_curve_)
        if not math.isfinite(loss):
            raise DivergenceError(
                f"training diverged in epoch {self.n_iter_}: "
                f"try a learning_rate_init below {self.learning_rate_init}"
            )

    def _n_threads(self, batch_size: int) -> int:
        """How many parts a batch is cut into. It ignores the number of cores, so that results do too."""
        return 1

    def _split(self, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on, and those held out for early stopping: an even sample of the targets."""
        n_held_out = math.ceil(self.validation_fraction * len(y)) if self.early_stopping else 0
        if self.early_stopping and not 2 <= n_held_out < len(y):
            raise ValueError(
                f"validation_fraction={self.validation_fraction} holds out {n_held_out} of "
                f"n_samples={len(y)}, but early stopping needs 2 or more, and some left to train on"
            )
        by_target = np.lexsort((rng.random(len(y)), y.reshape(len(y), -1)[:, 0]))
        held_out = by_target[((np.arange(n_held_out) + 0.5) * len(y) / n_held_out).astype(int)]
        return np.delete(np.arange(len(y)), held_out), held_out

    def _optimizer(self, network: Layer, weight_decay: float) -> Optimizer:
        if self.solver == "sgd":
            return SGD(network.parameters(), self.learning_rate_init, self.momentum, weight_decay)
        return Adam(network.parameters(), self.learning_rate_init, weight_decay=weight_decay)

    def _scaling(self, values: np.ndarray) -> Scaling:
        return Scaling.of(values) if self.rescale else Scaling.identity(values)

    def _build(self, rng: np.random.Generator) -> Sequential:
        layers, width = self._front_layers(rng)
        for size in np.ravel(self.hidden_layer_sizes):
            layers += [
                Dense(width, check_count("each of hidden_layer_sizes", size), rng),
                *self._activation(),
            ]
            # A generator of its own, or threads would take turns at one in no fixed order.
            layers += [Dropout(self.dropout, rng.spawn(1)[0])] if self.dropout else []
            width = int(size)
        return Sequential(*layers, Dense(width, self.n_outputs_, rng))

    def _front_layers(self, rng: np.random.Generator) -> tuple[list[Layer], int]:
        """The layers before the dense ones, and how many numbers they hand on."""
        return [Flatten()] if self.image_shape_ else [], self.n_features_in_

    def _activation(self) -> list[Layer]:
        return [] if self.activation == "identity" else [ACTIVATIONS[self.activation]()]

    def _check_parameters(self) -> None:
        check_choice("activation", self.activation, (*ACTIVATIONS, "identity"))
        check_choice("solver", self.solver, ("adam", "sgd"))
        for name in ("alpha", "learning_rate_init", "tol"):
            check_number(name, getattr(self, name))
        for name in ("dropout", "momentum", "validation_fraction"):
            check_number(name, getattr(self, name), most=1)
        for name in ("max_iter", "n_iter_no_change"):
            check_count(name, getattr(self, name))
        if self.batch_size != "auto":
            check_count("batch_size", self.batch_size)

    def _targets(self, y: ArrayLike, n_rows: int) -> np.ndarray:
        """``y`` as the loss takes it. Sets ``n_outputs_``."""
        raise NotImplementedError

    def _loss(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        raise NotImplementedError

    def _validation_score(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        raise NotImplementedError

    def _predict_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = examples_to_predict(self, X)
        return _outputs(self.network_, X, self.input_scaling_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def summary(self) -> str:
        """A table of the fitted network's layers, their output shapes and their parameter counts."""
        check_is_fitted(self)
        return self.network_.summary(*self.image_shape_ or [self.n_features_in_])

    def save(self, path: str | Path) -> None:
        """Write the parameters, the weights and all else that was fitted to one ``.npz`` file."""
        check_is_fitted(self)
        parameters = dict(self._fit_parameters)  # set_params since the fit has not changed the network
        if isinstance(parameters["random_state"], np.random.RandomState):
            parameters["random_state"] = None
        fitted = {
            name: value for name, value in vars(self).items() if name.endswith("_") and name != "network_"
        }
        header = {
            "format": FILE_FORMAT,
            "class": type(self).__name__,
            "parameters": parameters,
            "fitted": fitted,
        }
        weights = {f"weights{i}": value for i, value in enumerate(self.network_.get_weights())}
        write_arrays(path, {"header": json.dumps(header, default=_to_json), **weights})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The estimator that ``save`` wrote. Nothing in the file is run."""
        arrays = read_arrays(path)
        try:
            header = json.loads(str(arrays.pop("header")), object_hook=_from_json)
            if (header["class"], header["format"]) != (cls.__name__, FILE_FORMAT):
                raise ValueError(f"it holds a {header['class']} in format {header['format']}")
            estimator = cls(**header["parameters"])
            estimator.__dict__.update(header["fitted"], _fit_parameters=header["parameters"])
            estimator.network_ = estimator._build(np.random.default_rng())
            estimator.network_.set_weights(list(arrays.values()))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved {cls.__name__}: {error}") from error
        return estimator


class _Patience:
    """Counts the epochs since the loss or the score last gained ``tol``, and keeps the best weights."""

    def __init__(self, tol: float) -> None:
        self.tol, self.idle_epochs, self.lowest_loss = tol, 0, math.inf
        self.best_score, self.loss_at_best = -math.inf, math.inf
        self.best_weights: list[np.ndarray] = []

    def judge(self, loss: float, score: float = -math.inf, network: Layer | None = None) -> None:
        has_gained = loss < self.lowest_loss - self.tol or score > self.best_score + self.tol
        self.idle_epochs = 0 if has_gained else self.idle_epochs + 1
        self.lowest_loss = min(self.lowest_loss, loss)
        # Accuracy on a few rows often ties, and then the loss decides.
        if network and (score, -loss) > (self.best_score, -self.loss_at_best):
            self.best_score, self.loss_at_best, self.best_weights = score, loss, network.get_weights()


def _outputs(network: Layer, X: np.ndarray, scaling: Scaling | None = None) -> np.ndarray:
    """The network's outputs, a chunk at a time. They are float64 if ``X`` needs that precision."""
    dtype = np.result_type(X, np.float32)
    return np.concatenate(
        [network(scaling.apply(X[rows], dtype) if scaling else X[rows]).value for rows in chunks(X)]
    )


def _to_json(value: Any) -> Any:
    if isinstance(value, Scaling):
        return vars(value)
    if isinstance(value, np.ndarray):
        items = value.astype(np.int64) if value.dtype.kind in "mM" else value  # dates, as labels
        return {"dtype": value.dtype.str, "items": items.tolist()}
    if isinstance(value, np.generic | range):
        return np.asarray(value).tolist()
    raise TypeError(f"cannot save {value!r}: labels and parameters must be numbers or text")


def _from_json(fields: dict[str, Any]) -> Any:
    if fields.keys() == {"offset", "spread"}:
        return Scaling(**fields)
    if fields.keys() == {"dtype", "items"}:
        return np.array(fields["items"], fields["dtype"])
    return {
        name: tuple(value) if name in TUPLES and isinstance(value, list) else value
        for name, value in fields.items()
    }
