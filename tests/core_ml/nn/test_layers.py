from itertools import pairwise

import numpy as np
import pytest
import torch

from core_ml import nn


def perceptron(*sizes, **options):
    layers = [layer for shape in pairwise(sizes) for layer in (nn.Dense(*shape, **options), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


@pytest.mark.parametrize(("sizes", "count"), [((2, 3, 1), "13"), ((1600, 100, 100, 10), "171,210")])
def test_parameter_counts(sizes, count):
    assert perceptron(*sizes).summary().split()[-2:] == ["Total", count]


def test_the_summary_follows_an_image_through_the_layers():
    network = nn.Sequential(nn.Conv2D(3, 8, 5), nn.MaxPool2D(), nn.Flatten(), nn.Dense(1568, 3), nn.Softmax())
    assert [" ".join(line.split()) for line in network.summary(32, 32, 3).splitlines()[1:]] == [
        "Conv2D 28 x 28 x 8 608",
        "MaxPool2D 14 x 14 x 8 0",
        "Flatten 1568 0",
        "Dense 3 4,707",
        "Softmax 3 0",
        "Total 5,315",
    ]


def test_a_layer_used_twice_is_counted_once():
    layer = nn.Dense(2, 2)
    assert nn.Sequential(layer, nn.Sequential(nn.Sigmoid(), layer)).n_parameters == 6


def test_dropout_keeps_the_mean_and_rests_outside_training():
    layer, ones = nn.Dropout(0.2, seed=0), np.ones((200, 200))
    dropped = layer(ones, training=True).value
    assert set(dropped.flat) == {0, 1.25}
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert np.array_equal(layer(ones).value, ones)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-5)])
@pytest.mark.parametrize(("name", "options"), [("SGD", {}), ("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_training_follows_pytorch_step_for_step(name, options, dtype, tolerance):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 4)).astype(dtype), rng.integers(3, size=20)
    network = perceptron(4, 5, 3, seed=rng, dtype=dtype)
    ours = getattr(nn, name)(network.parameters(), 0.05, weight_decay=0.1, **options)
    w1, b1, w2, b2 = twins = [torch.tensor(each, requires_grad=True) for each in network.get_weights()]
    groups = [{"params": [w1, w2], "weight_decay": 0.1}, {"params": [b1, b2]}]
    theirs = getattr(torch.optim, name)(groups, 0.05, **options)
    for _ in range(25):
        nn.cross_entropy(network(X), y).backward()
        ours.step()
        theirs.zero_grad()
        torch.nn.functional.cross_entropy(
            (torch.tensor(X) @ w1 + b1).tanh() @ w2 + b2, torch.tensor(y)
        ).backward()
        theirs.step()
    for weights, twin in zip(network.get_weights(), twins, strict=True):
        np.testing.assert_allclose(weights, twin.detach().numpy(), atol=tolerance)


def test_an_optimiser_moves_any_tensor_but_not_the_array_it_was_made_from():
    start = np.asfortranarray([[1.0, 2], [3, 4]])
    matrix, number = nn.Tensor(start), nn.Tensor(1)
    optimizer = nn.SGD([matrix, number], 0.25)
    ((matrix.T**2).sum() + number**2).backward()
    optimizer.step()
    assert (matrix.value.tolist(), number.item()) == ([[0.5, 1], [1.5, 2]], 0.5)
    assert start[0, 0] == 1
    with pytest.raises(RuntimeError, match="backward"):
        optimizer.step()


def test_a_gradient_of_the_wrong_shape_never_reaches_the_update():
    x = nn.Tensor([1, 2, 3])
    x.grad = np.ones(2)
    with pytest.raises(ValueError, match="gradient of shape"):
        nn.Adam([x]).step()


def test_weights_are_saved_and_loaded(tmp_path):
    sizes = (2, 3, 3, 3, 3, 3, 3, 1)
    saved, fresh = perceptron(*sizes, seed=0), perceptron(*sizes, seed=1)
    saved.save_weights(tmp_path / "weights")
    fresh.load_weights(tmp_path / "weights")
    assert fresh([[1, 2]]).item() == saved([[1, 2]]).item()
    assert [file.name for file in tmp_path.iterdir()] == ["weights"]
    with pytest.raises(ValueError, match="weights have shapes"):
        perceptron(2, 1).load_weights(tmp_path / "weights")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Dense(3, 2)(np.ones((5, 4))), r"batch of shape \(rows, 3\)"),
        (lambda: nn.Dense(0, 2), "1 or more"),
        (lambda: nn.Dense(10**6, 10**6), "MAX_WEIGHTS"),
        (lambda: nn.Dropout(1), "below 1"),
        (lambda: nn.Sequential(nn.ReLU), "must be a layer"),
        (lambda: nn.SGD([], -1), "learning_rate"),
        (lambda: nn.SGD([], momentum=1), "momentum"),
        (lambda: nn.Adam([], epsilon=0), "epsilon"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake()


def test_layers_held_in_dicts_and_nested_lists_are_learned():
    class Branches(nn.Layer):
        def __init__(self):
            self.heads = {"left": nn.Dense(2, 3), "right": [[nn.Dense(3, 1)], nn.Tensor([0.0])]}

    assert Branches().n_parameters == 9 + 4 + 1


def test_a_failed_save_leaves_the_older_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    older, newer, path = nn.Dense(2, 3, seed=0), nn.Dense(2, 3, seed=1), tmp_path / "new" / "weights.npz"
    older.save_weights(path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        newer.save_weights(path)
    newer.load_weights(path)
    assert np.array_equal(newer.weights.value, older.weights.value) and list(path.parent.iterdir()) == [path]
