"""How every ``fit`` behaves when it fails or has a doubt."""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from itertools import takewhile
from traceback import walk_stack
from typing import Any, TypeVar, cast

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """A fit that raises, or is interrupted, leaves the estimator as it was.

    Otherwise the width of the new table could stand beside the old model, and a kernel would read past a row.
    """

    @wraps(fit)
    def guarded(self: Any, *args: Any, **options: Any) -> Any:
        before = vars(self).copy()
        try:
            return fit(self, *args, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the line that called ``fit``."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(inspect.currentframe()))
    inside = takewhile(lambda module: module.startswith(("core_ml.", "contextlib")), modules)
    warnings.warn(message, category, stacklevel=len(list(inside)) + 1)
