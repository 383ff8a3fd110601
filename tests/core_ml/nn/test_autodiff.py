import math
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import core_ml
from core_ml import nn
from core_ml.nn import Tensor


@pytest.mark.parametrize(
    ("function", "point", "gradient"),
    [
        (lambda x, y, z: 2 * z * (x + y), (1, 2, 3), (6, 6, 6)),
        (lambda *w: (np.stack(w) @ [1, 3] - 1) ** 2, (0, 4), (22, 66)),
        (lambda x, y, z: 5 * x * y + 4 * x * z + 3 * y * z, (-1, 1, 2), (13, 1, -1)),
        (lambda x, y: (3 * x + x * y) ** 3, (2, -2), (12, 24)),
    ],
)
def test_the_blackboard_exercises(function, point, gradient):
    assert nn.value_and_gradient(lambda v: function(*v))(point)[1].tolist() == list(gradient)


def test_a_pixel_that_wins_two_windows_gets_both_gradients():
    image = Tensor([[1, 5, 2], [0, 3, 4]])
    nn.max_pool(image[None, :, :, None], 2, stride=1).backward([2, 3])
    assert image.grad.tolist() == [[0, 5, 0], [0, 0, 0]]


@pytest.mark.parametrize("largest", [nn.max_pool, Tensor.max, lambda x: np.maximum(x[0, 0, 0], x[0, 1, 1])])
@pytest.mark.parametrize("value", [7.0, -np.inf])
def test_tied_maxima_share_one_gradient(largest, value):
    image = Tensor(np.full((1, 2, 2, 1), value))
    largest(image).backward()
    assert image.grad.min() >= 0
    assert image.grad.sum() == 1


@pytest.mark.parametrize("position", range(4))
def test_pooling_does_not_hide_nan(position):
    image = np.where(np.arange(4) == position, np.nan, 1).reshape(1, 2, 2, 1)
    assert math.isnan(nn.max_pool(image).item())


def test_cross_entropy_is_exact_on_huge_logits():
    logits = Tensor([1000, 0, -1000])
    loss = nn.cross_entropy(logits, 1)
    loss.backward()
    assert loss.item() == 1000
    assert logits.grad.tolist() == [1, -1, 0]


@pytest.mark.filterwarnings("error")
def test_slopes_at_awkward_points_are_finite():
    for function, expected in [
        (lambda x: x**0 + x**1 + x**2, 1),
        (lambda x: 0 ** (x + 2), 0),
        (lambda x: (x - 1000).sigmoid() + (x + 1000).sigmoid(), 0),
        (np.linalg.norm, 0),
    ]:
        assert nn.value_and_gradient(function)(0.0)[1] == expected


def test_a_graph_can_be_a_hundred_thousand_operations_deep():
    x = y = Tensor(1.0)
    for _ in range(100_000):
        y = y * 1.00001
    y.backward()
    assert x.grad == pytest.approx(1.00001**100_000, rel=1e-9)
    del y  # freeing the chain must not overflow the stack either


def test_shared_nodes_are_visited_once():
    x = y = Tensor(1.0)
    for _ in range(200):
        y = y + y
    y.backward()
    assert x.grad == 2.0**200


def test_backward_replaces_earlier_gradients():
    x = Tensor(3)
    for _ in range(2):
        (x * x).backward()
    assert x.grad == 6


def test_numpy_arrays_on_the_left_keep_the_graph():
    X, y = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1, 1, 4])
    loss, gradient = nn.value_and_gradient(lambda w, X, y: np.sum((y - X @ w) ** 2))([1, 1], X, y)
    assert (loss, gradient.tolist()) == (2, [0, -2])


def test_a_branch_that_ignores_its_input_is_flat():
    hinge = nn.value_and_gradient(lambda x: max(0, 1 - x[0]))
    assert [hinge([x])[1].tolist() for x in (0.0, 2.0)] == [[-1], [0]]


def test_an_operation_of_ones_own():
    x = Tensor(0.5)
    nn.operation("asin", np.arcsin(x.value), (x, lambda g: g / np.sqrt(1 - x.value**2))).sin().backward()
    assert x.grad == pytest.approx(1)


def test_gradient_descent_needs_no_gradient():
    def bowl(point):
        x, y = point
        return x**4 + y**4 + (x - 1) ** 2 + y

    assert core_ml.gradient_descent(bowl, [0, 0], step=0.1).x == pytest.approx(
        [0.589755, -0.629961], abs=1e-5
    )


def test_gradient_descent_passes_data_to_the_function():
    data = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, 1, 4])
    result = core_ml.gradient_descent(lambda w, X, y: np.mean((X @ w - y) ** 2), [0, 0], data=data)
    assert result.x == pytest.approx([0.5, 1.5], abs=1e-4)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: math.exp(x[0]), TypeError, "lose its gradient"),
        (lambda x: np.array([x[0], x[1]]), TypeError, "np.stack"),
        (np.cumsum, TypeError, "cumsum cannot be differentiated"),
        (lambda x: x + "one", TypeError, "real numbers"),
        (lambda x: x.backward(), ValueError, "one number"),
        (lambda x: x.backward([1, 2, 3]), ValueError, "upstream has shape"),
        (nn.value_and_gradient(lambda x: x), TypeError, "lose its gradient"),
        (lambda x: nn.value_and_gradient(abs)(x.value), ValueError, "must return one number"),
        (lambda x: nn.cross_entropy(x, 2), ValueError, "must be a class index"),
        (lambda x: nn.cross_entropy(x, -1), ValueError, "must be a class index"),
        (lambda x: nn.cross_entropy(x, [0.0, 1.0]), ValueError, "whole-number label per row"),
        (nn.max_pool, ValueError, "must be a batch"),
        (lambda x: nn.max_pool(x.reshape(1, 1, 2, 1)), ValueError, "does not fit"),
        (lambda x: nn.max_pool(x.reshape(1, 1, 2, 1), 1, stride=-1), ValueError, "1 or more"),
        (lambda x: nn.conv2d(x.reshape(1, 1, 2, 1), np.ones((1, 1, 3, 1))), ValueError, "kernels must have"),
        (
            lambda x: nn.conv2d(x.reshape(1, 1, 2, 1), np.ones((1, 1, 1, 1)), padding=-1),
            ValueError,
            "padding",
        ),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(Tensor([1.0, 2.0]))


def test_a_drawn_graph_shows_every_value_and_gradient():
    x, y = Tensor(2, "x"), Tensor(-2, "$y")
    output = (3 * x + x * y) ** 3
    output.backward()
    figure = nn.draw_graph(output)
    figure.canvas.draw()
    texts = [text.get_text() for text in figure.axes[0].texts]
    plt.close(figure)
    for node in (["x", "2", "12"], ["$y", "-2", "24"], ["+", "2", "12"], ["^", "8", "1"]):
        assert texts[texts.index(node[0]) :][:3] == node


def test_a_graph_too_large_to_read_is_refused():
    with pytest.raises(ValueError, match="cannot be read"):
        nn.draw_graph(sum(Tensor(np.ones(200))))


def test_the_engine_loads_no_heavy_library():
    program = (
        "import sys; from core_ml import nn; nn.Tensor(1).exp().backward();"
        "assert not {'numba', 'sklearn', 'matplotlib', 'torch'} & set(sys.modules);"
        "nn.Dense, nn.Adam, nn.convolve; assert not {'sklearn', 'matplotlib', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_array_may_be_refilled_before_backward():
    x, total = Tensor([1, 2, 3]), 0
    weights, index, mask = np.zeros(3), np.zeros(1, int), np.zeros(3, bool)
    for i in range(3):
        weights[:], index[:], mask[:] = np.eye(3)[i] * (i + 1), i, np.arange(3) == i
        total += (x * weights).sum() + 10 * x[index].sum() + 100 * np.where(mask, x, 0).sum()
    total.backward()
    assert x.grad.tolist() == [111, 112, 113]


def test_each_variable_has_a_gradient_of_its_own():
    a, b = Tensor([1, 2]), Tensor([[1, 2]])
    ((a + b.reshape(2)) ** 2).sum().backward()
    a.grad *= 0.5
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 4], [[4, 8]])


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: nn.SGD(layer.parameters()).step(),
        lambda layer: layer.set_weights([np.ones((1, 1)), np.ones(1)]),
        lambda layer: setattr(layer.weights, "value", [[3]]),
    ],
)
def test_an_output_from_older_values_gives_no_gradient(change):
    layer = nn.Dense(1, 1, seed=0)
    loss = layer(layer([[2.0]])).sum()
    loss.backward()
    change(layer)
    with pytest.raises(RuntimeError, match="compute it again"):
        loss.backward()
    layer([[2.0]]).sum().backward()
    assert layer.weights.grad == 2


def test_a_step_that_would_change_nothing_is_refused():
    w = Tensor([3.0])
    shifted = w
    shifted -= 1
    (shifted**2).backward()
    with pytest.raises(TypeError, match=r"w\.value -= step"):
        w -= 0.25 * w.grad
    w.value -= 0.25 * w.grad
    assert f"{w.sum():.2f}" == "2.00"


def test_an_optimiser_takes_one_tensor_for_a_list_of_one():
    w = Tensor([3.0, 4.0])
    optimizer = nn.SGD(w, learning_rate=5)
    np.linalg.norm(w, 2).backward()
    optimizer.step()
    assert w.value == pytest.approx([0, 0])
    with pytest.raises(TypeError, match="order 2"):
        np.linalg.norm(Tensor(np.eye(2)), 2)  # the largest singular value


def test_masks_and_clipping_keep_float32():
    x = Tensor(np.float32([-1, 0.5, 2]))
    y = x * (x > 0) + np.where(x > 1, 0, x) + 10 * np.clip(x, 0, 1) + 100 * np.clip(x, None, 0)
    y.sum().backward()
    assert y.value.dtype == np.float32 and x.grad.tolist() == [101, 12, 1]
