"""Every operation's gradient, against finite differences and against PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from core_ml import nn

MASK = np.array([[True, False, True], [False, False, True]])
LABELS = np.array([2, 0, 2, 1])


def torch_conv(images, kernels, bias=None, **options):
    kernels = kernels.permute(3, 2, 0, 1).clone(memory_format=torch.contiguous_format)
    images = images.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)
    return F.conv2d(images, kernels, bias, **options).permute(0, 2, 3, 1)


def torch_pool(images, size, stride=None):
    return F.max_pool2d(images.permute(0, 3, 1, 2), size, stride).permute(0, 2, 3, 1)


def case(ours, *shapes, theirs=None):
    return ours, theirs or ours, shapes


ROWS, ROW = (2, 3), (3,)
OPERATIONS = {
    "add": case(lambda a, b: a + b, (2, 1, 3), (4, 1)),
    "subtract": case(lambda a, b: a - b, ROWS, ()),
    "multiply": case(lambda a, b: a * b, ROWS, ROW),
    "divide": case(lambda a, b: a / b, (2, 1), ROW),
    "negate": case(lambda a: -a, ROWS),
    "numbers on the left": case(lambda a: (2 + a) * (3 - a) * (4 * a) * (5 / a) * 2**a, ROW),
    "whole power": case(lambda a: a**3 + a**-2, ROWS),
    "variable power": case(lambda a, b: abs(a) ** b, ROWS, ROW),
    "matrix @ matrix": case(lambda a, b: a @ b, ROWS, (3, 4)),
    "matrix @ vector": case(lambda a, b: a @ b, ROWS, ROW),
    "vector @ matrix": case(lambda a, b: a @ b, (2,), ROWS),
    "vector @ vector": case(lambda a, b: a @ b, ROW, ROW),
    "stack @ stack": case(lambda a, b: a @ b, (5, 1, 2, 3), (4, 3, 2)),
    "vector @ stack": case(lambda a, b: a @ b, ROW, (4, 3, 2)),
    "stack @ vector": case(lambda a, b: a @ b, (4, 2, 3), ROW),
    "exp": case(lambda a: a.exp(), ROWS),
    "log": case(lambda a: abs(a).log(), ROWS),
    "sin and cos": case(lambda a: a.sin() + 2 * a.cos(), ROWS),
    "tanh": case(lambda a: a.tanh(), ROWS),
    "sigmoid": case(lambda a: a.sigmoid(), ROWS),
    "relu": case(lambda a: a.relu(), (4, 5)),
    "sum": case(lambda a: a.sum(), ROWS),
    "sum over axes": case(lambda a: a.sum((0, -1)), (2, 3, 4)),
    "sum keeping axes": case(lambda a: a.sum(1, keepdims=True), ROWS),
    "mean": case(lambda a: a.mean(0) + a.mean(), ROWS),
    "max": case(lambda a: a.max(), ROWS),
    "max over an axis": case(lambda a: a.max(-1), ROWS, theirs=lambda a: a.amax(-1)),
    "min": case(lambda a: a.min(0, keepdims=True), ROWS, theirs=lambda a: a.amin(0, keepdim=True)),
    "reshape": case(lambda a: a.reshape(3, -1), ROWS),
    "T": case(lambda a: a.T, ROWS),
    "transpose": case(lambda a: a.transpose((1, -1, 0)), (2, 3, 4), theirs=lambda a: a.permute(1, 2, 0)),
    "slice": case(lambda a: a[1:, None, ::2], (3, 4)),
    "repeated index": case(lambda a: a[[0, 2, 0, 0]], (3, 2)),
    "mask": case(lambda a: a[MASK], ROWS),
    "one tensor used twice": case(lambda a: (a * a + a) / a.exp(), ROW),
    "np.maximum": case(np.maximum, ROWS, ROW, theirs=torch.maximum),
    "np.minimum": case(np.minimum, ROWS, ROW, theirs=torch.minimum),
    "np.logaddexp": case(np.logaddexp, ROWS, ROW, theirs=torch.logaddexp),
    "np.log1p": case(lambda a: np.log1p(np.square(a)), ROW, theirs=lambda a: torch.log1p(a * a)),
    "np.sqrt": case(lambda a: np.sqrt(np.abs(a)), ROW, theirs=lambda a: a.abs().sqrt()),
    "np.where": case(
        lambda a, b: np.where(a > b, a, 2 * b), ROWS, ROW, theirs=lambda a, b: a.where(a > b, 2 * b)
    ),
    "np.dot": case(np.dot, ROWS, ROW, theirs=torch.matmul),
    "np.linalg.norm": case(lambda a: np.linalg.norm(a, axis=1), ROWS, theirs=lambda a: a.norm(dim=1)),
    "np.concatenate": case(
        lambda *parts: np.concatenate(parts, -1), ROWS, (2, 1), theirs=lambda *p: torch.cat(p, -1)
    ),
    "np.stack": case(lambda *parts: np.stack(parts, axis=1), ROWS, ROWS, theirs=lambda *p: torch.stack(p, 1)),
    "affine": case(nn.affine, (4, 2), ROWS, ROW, theirs=lambda x, w, b: x @ w + b),
    "softmax": case(nn.softmax, ROWS, theirs=lambda z: z.softmax(-1)),
    "cross-entropy": case(
        lambda z: nn.cross_entropy(z, LABELS),
        (4, 3),
        theirs=lambda z: F.cross_entropy(z, torch.tensor(LABELS)),
    ),
    "convolution": case(nn.conv2d, (2, 4, 5, 2), (3, 2, 2, 3), ROW, theirs=torch_conv),
    "convolution of grey images": case(nn.conv2d, (2, 4, 5, 1), (2, 3, 1, 3), theirs=torch_conv),
    "convolution, padded and strided": case(
        lambda x, w: nn.conv2d(x, w, stride=2, padding=1),
        (1, 6, 5, 2),
        (3, 3, 2, 2),
        theirs=lambda x, w: torch_conv(x, w, stride=2, padding=1),
    ),
    "convolution that keeps the size": case(
        lambda x, w: nn.conv2d(x, w, padding="same"),
        (1, 4, 4, 2),
        (2, 3, 2, 1),
        theirs=lambda x, w: torch_conv(F.pad(x, (0, 0, 1, 1, 0, 1)), w),
    ),
    "max-pool": case(nn.max_pool, (2, 5, 4, 3), theirs=lambda x: torch_pool(x, 2)),
    "overlapping max-pool": case(
        lambda x: nn.max_pool(x, 3, 1), (1, 5, 4, 2), theirs=lambda x: torch_pool(x, 3, 1)
    ),
    "dropout": case(
        lambda x: nn.Dropout(0.5, seed=0)(x, training=True),
        (4, 5),
        theirs=lambda x: x * torch.tensor(nn.Dropout(0.5, seed=0)(np.ones((4, 5)), training=True).value),
    ),
}


def differentiate(function, shapes, dtype=np.float64):
    """Random inputs, the output, and the random upstream gradient that was sent back from it."""
    rng = np.random.default_rng(0)
    inputs = [nn.Tensor(np.asarray(rng.normal(size=shape), dtype)) for shape in shapes]
    output = function(*inputs)
    upstream = np.asarray(rng.normal(size=output.shape), dtype)
    output.backward(upstream)
    return inputs, output, upstream


def assert_matches_torch(ours, theirs, shapes, dtype=np.float64, tolerance=1e-11):
    inputs, output, upstream = differentiate(ours, shapes, dtype)
    twins = [torch.tensor(each.value, requires_grad=True) for each in inputs]
    expected = theirs(*twins)
    expected.backward(torch.tensor(upstream))
    np.testing.assert_allclose(output.value, expected.detach().numpy(), tolerance, tolerance, strict=True)
    for each, twin in zip(inputs, twins, strict=True):
        np.testing.assert_allclose(each.grad, twin.grad.numpy(), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_gradient_matches_finite_differences(name):
    function, _, shapes = OPERATIONS[name]
    inputs, _, upstream = differentiate(function, shapes)
    for each in inputs:
        for index in np.ndindex(each.shape):
            heights = []
            for shift in (1e-6, -2e-6, 1e-6):
                each.value[index] += shift
                heights.append(np.sum(function(*inputs).value * upstream))
            assert each.grad[index] == pytest.approx((heights[0] - heights[1]) / 2e-6, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("name", OPERATIONS)
def test_value_and_gradient_match_pytorch(name):
    assert_matches_torch(*OPERATIONS[name])


@pytest.mark.parametrize("name", OPERATIONS)
def test_single_precision_stays_single(name):
    function, _, shapes = OPERATIONS[name]
    inputs, output, _ = differentiate(function, shapes, np.float32)
    assert {output.value.dtype, *(each.grad.dtype for each in inputs)} == {np.dtype(np.float32)}


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=4, max_side=3))
def test_any_broadcast_matches_pytorch(shapes):
    def function(a, b, c):
        return a * b - c / (1 + a * a)

    assert_matches_torch(function, function, shapes.input_shapes)


@settings(max_examples=60)
@given(st.data())
def test_any_convolution_and_pooling_matches_pytorch(data):
    n_images, depth, n_kernels, high, wide, stride, pool_stride = (
        data.draw(st.integers(1, 3)) for _ in range(7)
    )
    height, width, padding = (data.draw(st.integers(*limits)) for limits in [(6, 9), (6, 9), (0, 2)])
    window = data.draw(st.tuples(st.integers(1, 2), st.integers(1, 2)))
    assert_matches_torch(
        lambda *inputs: nn.max_pool(nn.conv2d(*inputs, stride=stride, padding=padding), window, pool_stride),
        lambda *inputs: torch_pool(torch_conv(*inputs, stride=stride, padding=padding), window, pool_stride),
        [(n_images, height, width, depth), (high, wide, depth, n_kernels), (n_kernels,)],
    )


@pytest.mark.parametrize("depth", [1, 3, 16])
def test_a_full_size_round_of_convolution_matches_pytorch(depth):
    assert_matches_torch(
        lambda *inputs: nn.max_pool(nn.conv2d(*inputs, padding="same")).relu(),
        lambda *inputs: torch_pool(torch_conv(*inputs, padding=1), 2).relu(),
        [(8, 14, 14, depth), (3, 3, depth, 32), (32,)],
        np.float32,
        tolerance=2e-4,
    )


@pytest.mark.parametrize("n_rows", [33, 64])
def test_a_mostly_zero_batch_matches_pytorch(n_rows):
    kept = np.random.default_rng(1).random((n_rows, 301)) < np.linspace(0.3, 0, n_rows)[:, None]
    assert_matches_torch(
        lambda x, w, b: nn.affine(x * kept.astype(np.float32), w, b),
        lambda x, w, b: (x * torch.tensor(kept)) @ w + b,
        [(n_rows, 301), (301, 107), (107,)],
        np.float32,
        tolerance=1e-4,
    )


@pytest.mark.parametrize(
    ("depth", "n_kernels", "window", "stride"),
    [(1, 1, (1, 1), 1), (3, 5, (2, 3), 1), (8, 40, (3, 2), 2), (16, 3, (1, 1), 1), (70, 64, (3, 3), 1)],
)
def test_a_convolution_of_several_blocks_of_patches_matches_pytorch(depth, n_kernels, window, stride):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(depth, 31, 29, 3)).T  # not contiguous
    arrays = images, rng.normal(size=(*window, depth, n_kernels)), rng.normal(size=n_kernels)
    ours, theirs = (
        [nn.Tensor(each) for each in arrays],
        [torch.tensor(each, requires_grad=True) for each in arrays],
    )
    y = nn.conv2d(*ours, stride=stride)
    x, w, b = theirs
    expected = torch.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), b, stride).permute(0, 2, 3, 1)
    upstream = rng.normal(size=y.shape)
    y.backward(upstream)
    expected.backward(torch.tensor(upstream))
    assert np.allclose(y.value, expected.detach().numpy())
    assert np.allclose(nn.conv2d(*arrays, stride=stride).value, y.value)
    for mine, other in zip(ours, theirs, strict=True):
        assert np.allclose(mine.grad, other.grad.numpy())


def test_a_convolution_refuses_a_bias_of_another_length():
    with pytest.raises(ValueError, match="3 kernels take a bias of shape"):
        nn.conv2d(np.ones((1, 4, 4, 1)), np.ones((2, 2, 1, 3)), np.ones(2))
