"""The estimators take images as users have them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from core_ml import ConvClassifier, MLPClassifier, nn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CORNERS = {"yield": 3, "warning": 4, "stop": 8}


def road_signs(count, seed):
    """Grey 32x32 signs of three shapes, in varied places and light."""
    rng = np.random.default_rng(seed)
    labels, images = np.resize(list(CORNERS), count), []
    for label in labels:
        image = Image.new("L", (32, 32), int(rng.integers(20, 70)))
        circle = (*rng.uniform(15, 17, 2).tolist(), rng.uniform(12, 14))
        ImageDraw.Draw(image).regular_polygon(
            circle, CORNERS[label], 45 * (label == "warning"), int(rng.integers(180, 240))
        )
        images.append(np.asarray(image) + rng.integers(0, 15, (32, 32), np.uint8))
    return np.array(images), labels


TRAIN, TEST = road_signs(150, seed=0), road_signs(30, seed=1)

FORMS = {
    "0-1": lambda X: X / 255,
    "0-255 floats": lambda X: X.astype(np.float32),
    "list of arrays": list,
    "nested lists": lambda X: X.tolist(),
    "each on its own scale": lambda X: [image / 255 if i % 2 else image for i, image in enumerate(X)],
    "Pillow": lambda X: [Image.fromarray(image) for image in X],
    "one channel": lambda X: X[..., None],
    "channels first": lambda X: X[:, None],
}


@pytest.fixture(
    scope="module", params=[MLPClassifier(128), ConvClassifier((4, 8))], ids=["dense", "convolutional"]
)
def model(request):
    return request.param.set_params(max_iter=15, random_state=0).fit(*TRAIN)


def test_signs_are_read_and_a_blend_of_two_is_the_least_certain(model):
    assert model.score(*TEST) == 1
    blend = TEST[0][1] / 2 + TEST[0][2] / 2
    assert model.predict_proba([*TEST[0], blend]).max(axis=1).argmin() == len(TEST[0])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_probabilities(model, form):
    np.testing.assert_allclose(
        model.predict_proba(FORMS[form](TEST[0])), model.predict_proba(TEST[0]), atol=1e-5
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form):
    plain, other = (
        MLPClassifier(8, max_iter=2, random_state=0).fit(X, TEST[1]) for X in (TEST[0], FORMS[form](TEST[0]))
    )
    np.testing.assert_allclose(other.predict_proba(TEST[0]), plain.predict_proba(TEST[0]), atol=1e-4)


def test_other_sizes_colours_and_flat_rows_are_brought_to_the_fitted_shape(model):
    modes = ["RGB", "RGBA", "P", "L", "LA"]
    photos = [
        Image.fromarray(x).resize((28 + 3 * i, 50)).convert(modes[i % 5]) for i, x in enumerate(TEST[0])
    ]
    assert model.score(photos, TEST[1]) == 1
    assert model.score(TEST[0].reshape(30, -1) / 255, TEST[1]) == 1


@pytest.mark.parametrize(
    ("shapes", "wanted", "fitted"),
    [
        ([(28, 28)] * 4, None, (28, 28, 1)),
        ([(1, 1)] * 4, None, (1, 1, 1)),
        ([(5, 13, 2)] * 4, None, (5, 13, 2)),
        ([(9, 7), (30, 20, 3), (9, 7), (8, 8)], None, (9, 7, 3)),
        ([(300, 600)] * 4, None, (64, 128, 1)),
        ([(40, 40, 3)] * 4, (16, 12, 1), (16, 12, 1)),
        ([(72,)] * 4, (4, 6), (4, 6, 3)),
        ([(49,)] * 4, None, (7, 7, 1)),
    ],
)
def test_images_of_any_size(shapes, wanted, fitted):
    images = [np.full(shape, 255 * (i % 2)) for i, shape in enumerate(shapes)]
    model = ConvClassifier(
        (4, 4), image_shape=wanted, max_iter=25, learning_rate_init=0.01, random_state=0
    ).fit(images, [0, 1, 0, 1])
    assert model.image_shape_ == fitted
    assert model.predict(images).tolist() == [0, 1, 0, 1]


def test_images_on_another_scale_are_left_on_it():
    images = (TEST[0] / 255) ** 2 * 12  # some peak below 8 and some above
    model = MLPClassifier(8, max_iter=2, random_state=0).fit(images, TEST[1])
    one_by_one = [model.predict_proba([image])[0] for image in images]
    np.testing.assert_allclose(one_by_one, model.predict_proba(images), atol=1e-12)


def test_bad_images_are_named(model):
    spoiled = TEST[0].astype(float)
    spoiled[7, 3, 3] = np.nan
    for images, message in [
        (spoiled, "image 7 contains NaN"),
        (list(spoiled), "image 7 contains NaN"),
        ([TEST[0][0], "stop.png"], "image 1 must be numbers"),
        (np.zeros((1, 32, 32, 7)), "7 channels"),
        (TEST[0][0], r"pass \[image\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(images)


def test_a_folder_of_images_by_class(model, tmp_path):
    with pytest.raises(ValueError, match="no images by class"):
        nn.load_images(tmp_path)
    for i, (image, label) in enumerate(zip(*TEST, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        Image.fromarray(image).resize((40, 40 + i)).save(tmp_path / label / f"{i}.{['png', 'JPG'][i % 2]}")
    (tmp_path / "stop" / "notes.txt").write_text("taken on Main Street")
    (tmp_path / "stop" / "._1.png").write_text("hidden")
    images, labels = nn.load_images(tmp_path)
    assert len(images) == 30
    assert model.score(images, labels) == 1
    (tmp_path / "stop" / "broken.png").write_text("not a picture")
    with pytest.raises(ValueError, match=r"broken\.png cannot be read"):
        nn.load_images(tmp_path)


def test_an_archive_of_images(tmp_path):
    path = tmp_path / "signs.npz"
    np.savez(path, x_train=TRAIN[0], y_train=TRAIN[1], x_test=TEST[0], y_test=TEST[1])
    images, labels = nn.load_images(path)
    assert np.array_equal(images[150:], TEST[0])
    assert np.array_equal(labels[:150], TRAIN[1])
    np.savez(path, X=TEST[0].reshape(30, -1), y=TEST[1])
    assert np.array_equal(nn.load_images(path)[0], TEST[0])
    np.savez(path, pictures=TEST[0])
    with pytest.raises(ValueError, match="holds pictures"):
        nn.load_images(path)


@pytest.mark.parametrize("n_images", [33, 75])
def test_sharing_a_batch_among_threads_changes_nothing(n_images, monkeypatch):
    def probabilities():
        model = ConvClassifier(
            (4,), solver="sgd", learning_rate_init=0.02, max_iter=3, shuffle=False, random_state=0
        )
        return model.fit(TRAIN[0][:n_images], TRAIN[1][:n_images]).predict_proba(TEST[0])

    shared = probabilities()
    monkeypatch.setattr("core_ml.nn.estimators.PIXELS_PER_THREAD", 10**9)
    np.testing.assert_allclose(shared, probabilities(), atol=1e-4)


def test_dropout_on_several_threads_follows_the_seed():
    model = ConvClassifier((4,), dropout=0.5, max_iter=2, random_state=0)
    assert len({model.fit(*TRAIN).loss_ for _ in range(4)}) == 1


def test_one_image_is_not_taken_for_many_and_16_bits_are_scaled():
    model, images = MLPClassifier(4, max_iter=2, random_state=0).fit(*TRAIN), TEST[0]
    for image in images[0, :, :, None], np.dstack([images[0]] * 3)[:20], Image.fromarray(images[0]):
        with pytest.raises(ValueError, match="single image"):
            model.predict(image)
    assert model.predict_proba(images * np.uint16(257)) == pytest.approx(model.predict_proba(images), 1e-4)
