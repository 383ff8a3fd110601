import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from core_ml import nn

odd = st.sampled_from([1, 3, 5, 9])


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("box", np.full((3, 3), 1 / 9)),
        ("gaussian", np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]]) / 16),
        ("sharpen", [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
        ("ridge", [[0, -1, 0], [-1, 4, -1], [0, -1, 0]]),
        ("vertical_edge", [[1, 0, -1], [2, 0, -2], [1, 0, -1]]),
        ("horizontal_edge", [[1, 2, 1], [0, 0, 0], [-1, -2, -1]]),
    ],
)
def test_one_bright_pixel_convolves_to_the_kernel(name, response):
    np.testing.assert_allclose(nn.convolve(np.pad([[1]], 1), name), response)


def test_the_border_is_zero():
    np.testing.assert_allclose(nn.convolve(np.full((3, 3), 9), "box"), [[4, 6, 4], [6, 9, 6], [4, 6, 4]])


def test_an_edge_changes_sign_between_convolution_and_correlation():
    step = np.repeat(np.uint8([[0, 0, 255, 255]]), 3, axis=0)
    assert nn.convolve(step, "vertical_edge")[1, 1] == 1020
    assert np.array_equal(nn.convolve(step, "vertical_edge"), -nn.correlate(step, "vertical_edge"))


@given(st.integers(1, 12), st.integers(1, 12), odd, odd)
def test_any_filter_matches_scipy(height, width, high, wide):
    rng = np.random.default_rng(0)
    image, kernel = rng.normal(size=(height, width, 2)), rng.normal(size=(high, wide))
    for ours, theirs in [(nn.convolve, ndimage.convolve), (nn.correlate, ndimage.correlate)]:
        np.testing.assert_allclose(
            ours(image, kernel), theirs(image, kernel[..., None], mode="constant"), atol=1e-12
        )


def test_wide_kernels_match_scipy_in_little_memory():
    image = np.random.default_rng(0).random((60, 1200))
    tracemalloc.start()
    blurred = nn.convolve(image, nn.gaussian_kernel(4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(image, 4, mode="constant", truncate=3))
    np.testing.assert_allclose(
        nn.convolve(image, nn.box_kernel(5)), ndimage.uniform_filter(image, 5, mode="constant")
    )
    assert peak < 30 * image.nbytes  # all its patches at once would take 625 times the image


@pytest.mark.parametrize(
    ("image", "kernel", "message"),
    [
        ([[1]], "blur", "box, gaussian"),
        ([[1]], np.ones((2, 3)), "odd sides"),
        ([1, 2], "box", "an image has shape"),
    ],
)
def test_mistakes_are_named(image, kernel, message):
    with pytest.raises(ValueError, match=message):
        nn.convolve(image, kernel)


def test_a_palette_image_is_filtered_by_its_colours():
    image = Image.new("RGB", (3, 3), (255, 0, 51)).convert("P")
    np.testing.assert_allclose(nn.convolve(image, "box")[1, 1], [255, 0, 51])
