"""The one saved format: a zip of NumPy arrays and a JSON header, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from envs.atomic import atomic_write
from envs.markov.limits import check_size

FORMAT = "ozgym"
VERSION = 1

# What JSON lacks is written as {tag: contents}.
_READERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "frozenset": frozenset,
    "dict": dict,
    "range": lambda bounds: range(*bounds),
    "fraction": Fraction,
    "bytes": bytes.fromhex,
}


def write_archive(path: str | Path, kind: str, contents: Mapping[str, Any]) -> None:
    """Save a ``kind`` of thing, atomically. ``contents`` may nest arrays, dicts, tuples and plain values."""
    arrays: dict[str, np.ndarray] = {}

    def encoded(value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray():
                arrays[name := f"array_{len(arrays)}"] = value
                return {"array": name}
            case list():
                return [encoded(item) for item in value]
            case tuple():
                return {"tuple": [encoded(item) for item in value]}
            case frozenset():
                return {"frozenset": [encoded(item) for item in value]}
            case Mapping():
                return {"dict": [[encoded(key), encoded(item)] for key, item in value.items()]}
            case range():
                return {"range": [value.start, value.stop, value.step]}
            case Fraction():
                return {"fraction": str(value)}
            case bytes():
                return {"bytes": value.hex()}
        raise ValueError(
            f"cannot save {value!r}: labels must be numbers, text, None, or tuples or sets of them"
        )

    header = {"format": FORMAT, "version": VERSION, "kind": kind, "contents": encoded(contents)}
    text = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, header=text, **arrays)


@contextmanager
def read_archive(path: str | Path, kind: str) -> Iterator[dict[str, Any]]:
    """The contents of a saved ``kind`` of thing. What the block finds amiss is blamed on the file."""
    with _opened(path) as (header, archive):
        if header["kind"] != kind:
            raise ValueError(f"it holds a saved {header['kind']}, not a saved {kind}")

        def decoded(value: Any) -> Any:
            if isinstance(value, list):
                return [decoded(item) for item in value]
            if isinstance(value, dict):
                ((tag, inner),) = value.items()
                return archive[inner] if tag == "array" else _READERS[tag](decoded(inner))
            return value

        yield decoded(header["contents"])


def checked_array(array: np.ndarray, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A saved array, once it has the type and shape that a kernel will assume."""
    if array.shape != shape:
        raise ValueError(f"its contents are damaged: an array has shape {array.shape}, not {shape}")
    return array.astype(dtype, order="C", casting="equiv", copy=False)


def kind_of(path: str | Path) -> str:
    """What a saved file holds: "model", "solution" or "agent"."""
    with _opened(path) as (header, _):
        return header["kind"]


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[dict[str, Any], Any]]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                for member in archive.zip.infolist():  # type: ignore[union-attr]
                    check_size(member.file_size // 16, "entries in one array")
                header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
                if header.get("format") != FORMAT:
                    raise ValueError("it was not saved by ozgym")
                if header["version"] > VERSION:
                    raise ValueError(
                        f"it has format version {header['version']}, and this ozgym reads up to {VERSION}; "
                        "upgrade ozgym"
                    )
                yield header, archive
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
            raise ValueError(f"cannot load {path}: it is cut off, damaged, or not saved by ozgym") from None
        except (KeyError, TypeError, AttributeError, RecursionError, MemoryError) as error:
            raise ValueError(f"cannot load {path}: its contents are damaged ({error!r})") from error
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
