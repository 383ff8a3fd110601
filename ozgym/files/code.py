"""A problem from the user's own Python file."""

import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any


def run_function(path: Path, name: str, discount: float | None, settings: dict[str, Any]) -> Any:
    """What the function ``name`` of a file returns, or the value of a variable of that name.

    The function gets ``settings``, and ``discount`` too if it has that parameter. The file can import its
    neighbours, as it could if it were run.
    """
    try:
        return _run(path, name, discount, settings)
    except SyntaxError as error:
        raise ValueError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except Exception as error:  # a command prints a ValueError as one line
        frames = traceback.extract_tb(error.__traceback__)
        if lines := [frame.lineno for frame in frames if Path(frame.filename) == path.absolute()]:
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            raise ValueError(f"{path}, line {lines[-1]}: {kind}{error}") from error
        raise


def _run(path: Path, name: str, discount: float | None, settings: dict[str, Any]) -> Any:
    spec = importlib.util.spec_from_file_location(f"ozgym_problem_{path.stem}", path.absolute())
    assert spec is not None and spec.loader is not None  # holds for every name that ends in .py
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    spec.loader.exec_module(module)

    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == spec.name]
        fault = f"{path} has no {name!r}" if name else f"name a function, as in {path}:function"
        raise ValueError(f"{fault}; it defines {', '.join(own) or 'no function'}")
    found = getattr(module, name)
    function = found if callable(found) else lambda: found
    signature = inspect.signature(function)
    if discount is not None and "discount" in signature.parameters:
        settings = settings | {"discount": discount}
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise ValueError(f"{path}:{name}: {error}") from None
    return function(**settings)
