"""Neural networks as scikit-learn estimators."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from ..validation import check_count, class_labels, real_targets
from .autodiff import Tensor, as_tensor
from .functions import cross_entropy, softmax
from .layers import Conv2D, Flatten, Layer, MaxPool2D
from .numpy_calls import concatenate
from .training import NetworkEstimator

# Convolving fewer pixels than this does not pay for a thread.
PIXELS_PER_THREAD = 12_000
MAX_THREADS = 8


class _Classifier(ClassifierMixin, NetworkEstimator):
    """A network whose outputs are logits, trained on their cross-entropy."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each example's probability of each of ``classes_``."""
        return softmax(_logits(as_tensor(self._predict_outputs(X).astype(float)))).value

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _targets(self, y: ArrayLike, n_rows: int) -> np.ndarray:
        self.classes_, codes = class_labels(y, n_rows)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}: a classifier needs two or more")
        self.n_outputs_ = 1 if len(self.classes_) == 2 else len(self.classes_)
        return codes

    def _loss(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        return cross_entropy(_logits(outputs), targets)

    def _validation_score(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        return float(np.mean(_logits(as_tensor(outputs)).value.argmax(axis=1) == targets))


def _logits(outputs: Tensor) -> Tensor:
    """Two classes need one output, the second's log-odds: the softmax of (0, z) is the sigmoid of z."""
    return concatenate([np.zeros_like(outputs.value), outputs], axis=1) if outputs.shape[1] == 1 else outputs


class _Perceptron(NetworkEstimator):
    """Dense layers only, whose weights can be stated for the data as it was before scaling."""

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, shaped (inputs, outputs)."""
        return self._unscaled_weights()[::2]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases."""
        return self._unscaled_weights()[1::2]

    def _unscaled_weights(self) -> list[np.ndarray]:
        check_is_fitted(self)
        weights = [each.astype(float) for each in self.network_.get_weights()]
        scaling = self.input_scaling_
        weights[0] /= np.resize(scaling.spread, self.n_features_in_)[:, None]  # a channel's, for each pixel
        weights[1] -= np.resize(scaling.offset, self.n_features_in_) @ weights[0]
        return weights


class MLPClassifier(_Classifier, _Perceptron):
    """A multi-layer perceptron: dense layers, then a softmax.

    Each step lowers a batch's mean cross-entropy plus ``alpha / (2 batch_size)`` times the squared weights.

    Parameters
    ----------
    hidden_layer_sizes : the width of each hidden layer.
    activation : "relu", "tanh", "logistic" or "identity".
    solver : "adam", or "sgd" with ``momentum``; both step at ``learning_rate_init``.
    alpha, dropout : the L2 penalty; the share of hidden units silenced at each step.
    batch_size, shuffle : rows per step ("auto" is 200); whether each epoch takes them in a new order.
    max_iter, tol, n_iter_no_change : training ends after ``max_iter`` epochs, with a warning, or once
        ``n_iter_no_change`` in a row have each gained less than ``tol``.
    early_stopping : judge epochs on a held-out ``validation_fraction`` of the rows, and keep the best.
    rescale : bring the data to unit scale inside. The penalty is on the weights for the scaled data.
    image_shape : (height, width) or (height, width, channels). Images are resized to it, and a table's
        rows are read as images of that shape.
    random_state, verbose : the seed; whether to show a progress bar.

    Attributes
    ----------
    network_ : the trained ``Sequential``, which takes scaled inputs.
    coefs_, intercepts_ : its weights and biases, restated for unscaled inputs.
    loss_curve_, validation_scores_ : by epoch, the training loss and the held-out accuracy.
    """


class MLPRegressor(MultiOutputMixin, RegressorMixin, _Perceptron):
    """A multi-layer perceptron trained on half the mean squared error, for one target or several.

    It takes ``MLPClassifier``'s parameters. ``rescale`` covers the targets too, and ``loss_curve_`` is in
    their scaled units. ``validation_scores_`` holds R².
    """

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._predict_outputs(X)
        predictions = self.target_scaling_.undo(outputs)
        return predictions[:, 0] if self.n_outputs_ == 1 else predictions

    def _targets(self, y: ArrayLike, n_rows: int) -> np.ndarray:
        targets = real_targets(y, n_rows, multi_output=True).reshape(n_rows, -1)
        self.n_outputs_, self.target_scaling_ = targets.shape[1], self._scaling(targets)
        return self.target_scaling_.apply(targets)

    def _loss(self, outputs: Tensor, targets: np.ndarray) -> Tensor:
        errors = outputs - targets
        return (errors * errors).sum() / (2 * errors.size)

    def _validation_score(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        return float(r2_score(targets, outputs))

    def _unscaled_weights(self) -> list[np.ndarray]:
        *earlier, weights, bias = super()._unscaled_weights()
        scaling = self.target_scaling_
        return [*earlier, weights * np.nan_to_num(scaling.spread, posinf=0), scaling.undo(bias)]


class ConvClassifier(_Classifier):
    """A convolutional network: rounds of convolution and 2x2 max-pooling, then dense layers and a softmax.

    ``channels`` gives the number of kernels in each round, and ``kernel_size`` their side. The other
    parameters are ``MLPClassifier``'s. Without ``image_shape``, a table's rows are read as square images
    if their length is a square, and otherwise as strips one pixel high.
    """

    _rows_are_images = True

    def __init__(
        self,
        channels: tuple[int, ...] | int = (16, 32),
        kernel_size: int = 3,
        hidden_layer_sizes: tuple[int, ...] | int = (64,),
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
        self.channels = channels
        self.kernel_size = kernel_size
        super().__init__(
            hidden_layer_sizes,
            activation,
            solver=solver,
            alpha=alpha,
            dropout=dropout,
            batch_size=batch_size,
            learning_rate_init=learning_rate_init,
            momentum=momentum,
            max_iter=max_iter,
            tol=tol,
            n_iter_no_change=n_iter_no_change,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            shuffle=shuffle,
            rescale=rescale,
            image_shape=image_shape,
            random_state=random_state,
            verbose=verbose,
        )

    def _n_threads(self, batch_size: int) -> int:
        assert self.image_shape_ is not None
        n_pixels = batch_size * math.prod(self.image_shape_[:2])
        return max(1, min(n_pixels // PIXELS_PER_THREAD, batch_size, MAX_THREADS))

    def _front_layers(self, rng: np.random.Generator) -> tuple[list[Layer], int]:
        assert self.image_shape_ is not None
        height, width, depth = self.image_shape_
        size = check_count("kernel_size", self.kernel_size)
        layers: list[Layer] = []
        for n_kernels in np.ravel(self.channels).tolist():
            layers.append(
                Conv2D(depth, check_count("each of channels", n_kernels), size, padding="same", seed=rng)
            )
            window = (1 + (height >= 4), 1 + (width >= 4))  # a side that is already tiny is not halved
            # The activations all rise, so pooling first gives the same result for a quarter of the work.
            layers += [MaxPool2D(window), *self._activation()]
            height, width, depth = height // window[0], width // window[1], n_kernels
        return [*layers, Flatten()], math.prod((height, width, depth))
