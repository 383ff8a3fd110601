"""The optional libraries, loaded only when they are needed."""

import importlib
from typing import Any, NoReturn

MISSING = 'this needs stable-baselines3 and sb3-contrib; in your clone of ozgym, run: pip install ".[sb3]"'


def imported(name: str) -> Any:
    """``"module:attribute"``, or an ImportError that gives the install line."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except ModuleNotFoundError as error:
        raise ImportError(MISSING) from error


def base_class(name: str) -> Any:
    """`imported`, but the error waits until a subclass is called, so that ``from ozgym import *`` works."""
    try:
        return imported(name)
    except ImportError:
        return _Unavailable


class _Unavailable:
    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:  # type: ignore[misc]
        raise ImportError(MISSING)
