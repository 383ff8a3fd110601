"""Digests of everything that decides a run, so that a kept result is reused only where it is still true."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

ROOT = Path(__file__).parents[2]
# All of our code that a run can pass through.
FOLDERS = "agents", "envs", "ozgym/comparison"
PACKAGES = "agents", "envs", "ozgym", "core_ml"
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


@cache
def source_digest() -> str:
    """Changes with any edit to the learners, the models or their defaults, and with what they run on."""
    files = sorted(file.as_posix() for folder in FOLDERS for file in (ROOT / folder).rglob("*.py"))
    versions = [sys.version_info[:2], *map(version, ("numpy", "scipy", "numba"))]
    return digest([versions, *(Path(file).read_text(encoding="utf-8") for file in files)])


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
        case ModuleType() if is_users(value):  # held in a variable, so any of it may be used
            return described([{k: v for k, v in vars(value).items() if not k.startswith("__")}])
        case ModuleType():
            return value.__name__, _version(value.__name__)
        case type() | FunctionType() if _is_installed(value.__module__):
            return value.__module__, value.__qualname__, _version(value.__module__)
        case FunctionType() if value.__module__.partition(".")[0] in FOLDERS:
            return value.__module__, value.__qualname__  # `source_digest` vouches for it
        case FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            codes = list(_codes_in(value.__code__))
            names = {name for code in codes for name in code.co_names}
            imports = [module for code in codes for module in _imported_by(code, value.__globals__)]
            reached = [_reached(names, space) for space in (value.__globals__, *map(vars, imports))]
            return described([value.__code__, closure, defaults, reached])
        case MethodType():
            return described([value.__func__, value.__self__])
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


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _imported_by(code: CodeType, namespace: dict[str, Any]) -> Iterator[ModuleType]:
    """The user's own modules that ``code`` imports as it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, wanted, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):  # the run will report it, if it gets that far
                if is_users(module := __import__(step.argval, namespace, None, wanted.argval, level.argval)):
                    yield module


def _reached(names: set[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What ``names`` can mean in a namespace, and in those of the user's own modules that they lead to."""
    found = {name: namespace[name] for name in names & namespace.keys()}
    for name, value in found.items():
        if isinstance(value, ModuleType) and is_users(value):
            found[name] = _reached(names - {name}, vars(value))
    return found


def is_users(module: ModuleType) -> bool:
    """Whether it is neither ours nor an installed library, and so may change at any time."""
    return module.__name__.partition(".")[0] not in PACKAGES and not _is_installed(module.__name__)


def _is_installed(name: str) -> bool:
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    in_library = file.startswith(STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file
    return name in sys.builtin_module_names or (name != "__main__" and in_library)


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
