"""Read stable-baselines3's own files without unpickling, which would run whatever code a file names.

Such a file is a zip of weights and JSON. Whatever JSON cannot hold is pickled, but also described in words,
and the words are enough to rebuild the standard policies.
"""

import ast
import base64
import json
import pickletools
import re
import zipfile
import zlib
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.sb3.extra import imported
from agents.sb3.training import ALGORITHMS
from envs.atomic import atomic_write

PICKLED = ":serialized:"
POLICY_MODULES = {
    "stable_baselines3.common.policies": "ppo",
    "stable_baselines3.dqn.policies": "dqn",
    "sb3_contrib.common.maskable.policies": "maskable-ppo",
}
# An activation or an optimiser, as Python prints its class.
TORCH_CLASS = re.compile(r"<class 'torch\.(nn(?=\.modules\.activation\.)|optim)\.[\w.]*\.(\w+)'>")
NEEDS_PICKLE = (
    "which only unpickling could rebuild; if you trust the file, load it with stable-baselines3 itself"
)


def save_model(model: Any, path: str | Path) -> None:
    """``model.save``, but whole or not at all, and under exactly this name."""
    with atomic_write(path) as file:
        model.save(file)


def is_model_file(path: str | Path) -> bool:
    """Whether stable-baselines3 saved this file. It need not be installed."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, "policy.pth").exists()


def load_model(path: str | Path) -> Any:
    """A saved PPO, A2C, DQN or MaskablePPO, ready to predict. Its training schedules are not restored."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        algorithm = imported(ALGORITHMS[_algorithm_name(saved)].home)
        # `load` unpickles no entry that it is given a replacement for.
        pickled = [key for key, value in saved.items() if isinstance(value, dict) and PICKLED in value]
        defaults = vars(algorithm("MlpPolicy", None, _init_setup_model=False))
        replacements = {key: defaults.get(key) for key in pickled} | {
            "policy_class": defaults["policy_class"],
            "policy_kwargs": _policy_settings(saved["policy_kwargs"]),
            "observation_space": _space(saved["observation_space"]),
            "action_space": _space(saved["action_space"]),
            # Scoring tells from these whether the model learned behind VecNormalize.
            **{key: _observations(saved, key) for key in ("_last_obs", "_last_original_obs")},
            # Room for experience that will never be gathered.
            **dict.fromkeys(["n_envs", "n_steps", "buffer_size"], 1),
            "env": None,  # or a name in the file would be imported
            "seed": None,  # or loading would reseed the global generators
        }
        return algorithm.load(path, device="cpu", custom_objects=replacements)
    except (zipfile.BadZipFile, zlib.error, UnpicklingError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"cannot load {path}: it is damaged, or not saved by stable-baselines3") from error
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _algorithm_name(saved: dict[str, Any]) -> str:
    module = saved["policy_class"]["__module__"]
    if module not in POLICY_MODULES:
        raise ValueError(f"its policy comes from {module}, {NEEDS_PICKLE}")
    name = POLICY_MODULES[module]
    return "a2c" if name == "ppo" and "clip_range" not in saved else name


def _observations(saved: dict[str, Any], key: str) -> np.ndarray | None:
    """A batch of vectors, picked out of its pickle's listing: the longest bytes, and the name of a dtype."""
    if saved.get(key) is None or "n" in saved["observation_space"]:
        return None
    listing = [value for _, value, _ in pickletools.genops(base64.b64decode(saved[key][PICKLED]))]
    numbers: Any = max((value for value in listing if isinstance(value, bytes | bytearray)), key=len)
    (dtype,) = (value for value in listing if isinstance(value, str) and re.fullmatch(r"[fiub]\d", value))
    return np.frombuffer(numbers, dtype).reshape(-1, *saved["observation_space"]["_shape"])


def _policy_settings(saved: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in saved.items() if not name.startswith(":")}
    for name, value in settings.items():
        if not isinstance(value, str):
            continue
        if match := TORCH_CLASS.fullmatch(value):
            settings[name] = imported("torch.{}:{}".format(*match.groups()))
        else:
            try:
                settings[name] = ast.literal_eval(value)
            except (ValueError, SyntaxError):
                raise ValueError(f"its {name} is {value}, {NEEDS_PICKLE}") from None
    return settings


def _space(saved: dict[str, Any]) -> spaces.Space[Any]:
    if "n" in saved:
        return spaces.Discrete(int(saved["n"]), start=int(saved.get("start", 0)))
    if [set(re.findall(r"[-\w]+", saved.get(bound, ""))) for bound in ("low", "high")] == [{"0"}, {"1"}]:
        return spaces.Box(0, 1, tuple(saved["_shape"]), np.float32)
    raise ValueError("its observations or actions are not those of a finite problem")
