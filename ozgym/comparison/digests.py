"""Digests of everything that decides a run, so that a kept result is reused only where it is still true."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

ROOT = Path(__file__).parents[2]
# All of our code that a run can pass through.
FOLDERS = "agents", "envs", "ozgym/comparison"
LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@cache
def source_digest() -> str:
    """Changes with any edit to the learners, the models or their defaults."""
    files = sorted(file.as_posix() for folder in FOLDERS for file in (ROOT / folder).rglob("*.py"))
    return digest([Path(file).read_text(encoding="utf-8") for file in files])


def digest(value: Any) -> str:
    """The same for equal values in any process. A user's code counts with all that it refers to."""
    return hashlib.sha256(repr(_described(value, ())).encode()).hexdigest()


def _described(value: Any, within: tuple[int, ...]) -> Any:
    """``value`` as nested lists of plain values. ``within`` holds what is being described, to cut cycles."""
    if id(value) in within:
        return "itself", within.index(id(value))
    described = partial(_described, within=(*within, id(value)))
    match value:
        case None | int() | float() | str() | bytes():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case list() | tuple():
            return [type(value).__name__, *map(described, value)]
        case set() | frozenset():
            return sorted(map(described, value), key=repr)
        case Mapping():
            return sorted(map(described, value.items()), key=repr)
        case CodeType():
            return described([value.co_code, value.co_consts, value.co_names])
        case ModuleType():
            return value.__name__, _version(value.__name__)
        case type() | FunctionType() if _is_installed(value.__module__):
            return value.__module__, value.__qualname__, _version(value.__module__)
        case FunctionType() if value.__module__.partition(".")[0] in FOLDERS:
            return value.__module__, value.__qualname__  # `source_digest` vouches for it
        case FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            names = set(_names_in(value.__code__))
            return described([value.__code__, closure, defaults, _reached(names, value.__globals__)])
        case type():
            members = {
                name: member
                for name, member in vars(value).items()
                if callable(member) or not name.startswith(("__", "_abc_"))
            }
            return described([value.__bases__, members])
        case property():
            return described([value.fget, value.fset])
        case cached_property():
            return described(value.func)
        case partial():
            return described([value.func, value.args, value.keywords])
        case _ if hasattr(value, "__wrapped__"):  # static methods, and what numba has compiled
            return described(value.__wrapped__)
        case _ if hasattr(value, "__dict__") and not _is_installed(type(value).__module__):
            return described([type(value), vars(value)])
    return joblib.hash(value)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _reached(names: set[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What ``names`` can mean in a namespace, and in those of the user's own modules that they lead to."""
    found = {name: namespace[name] for name in names & namespace.keys()}
    for name, value in found.items():
        if isinstance(value, ModuleType) and not _is_installed(value.__name__):
            found[name] = _reached(names - {name}, vars(value))
    return found


def _is_installed(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module in sys.builtin_module_names or (module != "__main__" and file.startswith(LIBRARY_FOLDERS))


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
