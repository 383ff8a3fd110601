"""Frames, kept small while they are gathered, and written as one animated GIF."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.vq import vq

from envs.atomic import atomic_write
from envs.render.canvas import Canvas

MOST_FRAMES = 600
LAST_FRAME_SECONDS = 1.5


class Film:
    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.frames: list[bytes] = []
        self.seconds: list[float] = []

    def add(self, canvas: Canvas, seconds: float) -> None:
        """A frame like the last one only makes that one stay longer."""
        frame = zlib.compress(canvas.array().data, 1)
        if self.frames and frame == self.frames[-1]:
            self.seconds[-1] += seconds
        else:
            self.frames.append(frame)
            self.seconds.append(seconds)

    def save(self, path: str | Path) -> None:
        """All frames share one palette, so that the file need only hold what changes."""
        images = self._indexed(self._palette())
        seconds = [*self.seconds[:-1], max(self.seconds[-1], LAST_FRAME_SECONDS)]
        durations = [min(round(1000 * length), 600_000) for length in seconds]
        with atomic_write(path) as file:
            next(images).save(file, "GIF", save_all=True, append_images=images, duration=durations, loop=0)

    def _pixels(self, frame: bytes) -> np.ndarray:
        return np.frombuffer(zlib.decompress(frame), np.uint8).reshape(-1, 3)

    def _palette(self) -> np.ndarray:
        """The commonest colours exactly, so that flat areas stay true, and the rest by median cut."""
        sample = np.concatenate(
            [self._pixels(frame)[::7] for frame in self.frames[:: len(self.frames) // 12 + 1]]
        )
        codes, counts = np.unique(_packed(sample), return_counts=True)
        common = _unpacked(codes[np.argsort(-counts)[:48]])
        cut = Image.fromarray(_unpacked(codes)[None]).quantize(200).getpalette()
        return np.unique(np.concatenate([common, np.reshape(cut, (-1, 3))]).astype(np.uint8), axis=0)  # type: ignore[arg-type]

    def _indexed(self, palette: np.ndarray) -> Iterator[Image.Image]:
        """Pillow's own mapping rounds colours first, which turns white paper grey."""
        unknown = 255
        nearest = np.full(1 << 24, unknown, dtype=np.uint8)
        for frame in self.frames:
            codes = _packed(self._pixels(frame))
            if (new := np.unique(codes[nearest[codes] == unknown])).size:
                nearest[new] = vq(_unpacked(new).astype(float), palette.astype(float))[0]
            image = Image.frombytes("P", self.size, nearest[codes].tobytes())
            image.putpalette(palette.tobytes())
            yield image


def _packed(colours: np.ndarray) -> np.ndarray:
    red, green, blue = colours.T.astype(np.int32)
    return red << 16 | green << 8 | blue


def _unpacked(codes: np.ndarray) -> np.ndarray:
    return np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(np.uint8)
