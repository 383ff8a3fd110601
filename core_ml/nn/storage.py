"""Named arrays in an ``.npz`` file: written whole or not at all, and never pickled."""

import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile


def write_arrays(path: str | Path, arrays: dict[str, Any]) -> None:
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / "draft.npz"
        with draft.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        draft.replace(target)


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    try:
        with Path(path).expanduser().open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, zlib.error, ValueError) as error:
        raise ValueError(f"{path} is not an .npz file of plain arrays: {error}") from error
