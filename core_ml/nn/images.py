"""Images as users have them, brought to one array of shape (images, height, width, channels)."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .storage import read_arrays

# Unless a size is asked for, larger images are shrunk to this many pixels on their longer side.
LONGEST_SIDE = 128
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def load_images(path: str | Path) -> tuple[Any, np.ndarray]:
    """Images and their labels, from a folder with one subfolder per class, or from an ``.npz`` file.

    The file holds ``x_train`` and ``y_train`` (MNIST's layout; ``x_test`` and ``y_test`` are appended),
    ``x`` and ``y``, or ``images`` and ``labels``. Flattened square images are made square again.
    """
    path = Path(path).expanduser()
    return _load_folder(path) if path.is_dir() else _load_archive(path)


def holds_images(X: Any) -> bool:
    """Whether ``X`` is a collection of images, rather than a table with a row for each example."""
    is_collection = isinstance(X, list | tuple) or getattr(X, "ndim", 2) not in (0, 2)
    return is_collection and np.ndim(next(iter(X), 0)) >= 2


def is_one_image(X: Any, shape: tuple[int, ...]) -> bool:
    """Whether ``X``, given to a model of images of this ``shape``, is an image and not several."""
    given: Any = getattr(X, "shape", ())
    has_channels = len(given) == 3 and given[2] <= 4 < shape[1]  # or else they are images 4 pixels wide
    return isinstance(X, Image.Image) or has_channels or (shape[0] > 1 and given == shape[:2])


def as_stacks(images: Any) -> list[np.ndarray]:
    """An array as one stack, and a list as a stack per image, since each may have its own size and scale."""
    if getattr(images, "ndim", 1) > 2:
        return [_stack(np.asarray(images), first=0)]
    return [_stack(pixels_of(image)[None], first=i) for i, image in enumerate(images)]


def common_shape(stacks: list[np.ndarray], wanted: tuple[int, ...] | None) -> tuple[int, ...]:
    """(height, width, channels): what is ``wanted``, or else the commonest size, in colour if any is."""
    if wanted is None:
        size = Counter(stack.shape[1:3] for stack in stacks).most_common(1)[0][0]
        wanted = tuple(max(1, side * LONGEST_SIDE // max(*size, LONGEST_SIDE)) for side in size)
    return (*wanted, max(stack.shape[3] for stack in stacks))[:3]


def has_usual_range(stacks: list[np.ndarray]) -> bool:
    """Whether the pixels run over 0-1 or 0-255, and not over 0-16, say, or around zero."""
    brightest = max(stack.max() for stack in stacks)
    return bool(min(stack.min() for stack in stacks) >= 0 and (brightest <= 1 or 64 <= brightest <= 255))


def conform(stacks: list[np.ndarray], shape: tuple[int, ...], to_unit_range: bool) -> np.ndarray:
    """One array of images of the given shape, with 0-255 brought to 0-1 if ``to_unit_range``."""
    conformed = []
    for stack in stacks:
        # Noise or resampling can push 0-1 floats past 1, but not far.
        if to_unit_range and stack.max() > (8 if stack.dtype.kind == "f" else 1):
            stack = stack / np.float32(65535 if stack.dtype == np.uint16 and stack.max() > 255 else 255)
        conformed.append(_resized(_with_channels(stack, shape[2]), *shape[:2]))
    return conformed[0] if len(conformed) == 1 else np.concatenate(conformed)


def _stack(images: np.ndarray, first: int) -> np.ndarray:
    """``images`` checked and with channels last. ``first`` is the first one's place in the user's data."""
    if images.ndim not in (3, 4) or images.size == 0 or images.dtype.kind not in "biuf":
        raise ValueError(
            f"image {first} must be numbers of shape (height, width) or (height, width, channels), "
            f"not {images.dtype} of shape {images.shape[1:]}"
        )
    finite = np.isfinite(images).reshape(len(images), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"image {first + finite.argmin()} contains NaN or infinity")
    if images.ndim == 3:
        return images[..., None]
    channels_first = images.shape[1] in (1, 3) and images.shape[3] > 4  # PyTorch's order
    return images.transpose(0, 2, 3, 1) if channels_first else images


def pixels_of(image: Any) -> np.ndarray:
    """An array. A Pillow image gives the colours one would see on white paper, whatever its mode."""
    if isinstance(image, Image.Image):
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        if image.mode.startswith("I;16"):
            return np.asarray(image) / np.float32(65535)
        if image.mode not in ("L", "I", "F"):
            image = image.convert("RGB")
    return np.asarray(image)


def _with_channels(stack: np.ndarray, n_channels: int) -> np.ndarray:
    """Convert among grey, RGB and RGBA."""
    if stack.shape[3] == n_channels:
        return stack
    if not {stack.shape[3], n_channels} <= {1, 3, 4}:
        raise ValueError(f"an image has {stack.shape[3]} channels where {n_channels} are needed")
    rgb = np.broadcast_to(stack[..., :3], (*stack.shape[:3], 3))
    if n_channels == 1:
        return rgb @ LUMA
    return np.pad(rgb, [(0, 0), (0, 0), (0, 0), (0, n_channels - 3)], constant_values=1)  # opaque


def _resized(stack: np.ndarray, height: int, width: int) -> np.ndarray:
    if stack.shape[1:3] == (height, width):
        return stack
    resized = np.empty((len(stack), height, width, stack.shape[3]), np.float32)
    for n, channel in np.ndindex(len(stack), stack.shape[3]):
        plane = Image.fromarray(stack[n, :, :, channel].astype(np.float32))
        resized[n, :, :, channel] = np.asarray(plane.resize((width, height), Image.Resampling.BILINEAR))
    return resized


def _load_folder(folder: Path) -> tuple[list[np.ndarray], np.ndarray]:
    readable = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    files = sorted(
        file
        for file in folder.glob("[!.]*/[!.]*")  # hidden files are the system's, not examples
        if file.suffix.lower() in readable
    )
    if not files:
        raise ValueError(f"{folder} has no images by class: lay them out as {folder / 'stop' / '1.png'}")
    images = []
    for file in files:
        try:
            with Image.open(file) as image:
                image.thumbnail((4 * LONGEST_SIDE, 4 * LONGEST_SIDE))  # a folder of photos must fit in memory
                images.append(pixels_of(ImageOps.exif_transpose(image)))
        except OSError as error:
            raise ValueError(f"{file} cannot be read as an image: {error}") from error
    return images, np.array([file.parent.name for file in files])


def _load_archive(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    arrays = {name.lower(): array for name, array in read_arrays(path).items()}
    names = [("x_train", "y_train"), ("x_test", "y_test"), ("x", "y"), ("images", "labels")]
    pairs = [(arrays[x], arrays[y].ravel()) for x, y in names if x in arrays and y in arrays]
    if not pairs:
        raise ValueError(
            f"{path} holds {', '.join(arrays)}, not x_train and y_train, x and y, or images and labels"
        )
    images, labels = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
    if len(images) != len(labels):
        raise ValueError(f"{path} holds {len(images)} images but {len(labels)} labels")
    side = math.isqrt(images[0].size)
    return images.reshape(-1, side, side) if images.shape[1:] == (side * side,) else images, labels
