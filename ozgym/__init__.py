"""Write a problem once; get the environment, the exact answer, the score of any agent, and the picture.

Importing registers the Gymnasium ids. Every name loads on first use, so the import itself is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

import agents
import envs
from envs.registry import register

if TYPE_CHECKING:
    from agents import *  # noqa: F403
    from envs import *  # noqa: F403
    from ozgym.comparison.compare import compare as compare
    from ozgym.comparison.results import Comparison as Comparison
    from ozgym.drawing import draw as draw
    from ozgym.files.export import export_csv as export_csv
    from ozgym.files.problems import read_problem as read_problem
    from ozgym.viewer.app import view as view

_HOMES = {
    **{name: package.__name__ for package in (envs, agents) for name in vars(package)["__all__"]},
    "compare": "ozgym.comparison.compare",
    "Comparison": "ozgym.comparison.results",
    "draw": "ozgym.drawing",
    "export_csv": "ozgym.files.export",
    "read_problem": "ozgym.files.problems",
    "view": "ozgym.viewer.app",
}
__all__ = sorted(_HOMES)

# At once if Gymnasium is loaded, else as it loads: `ozgym --help` should not wait for it.
wrapt.register_post_import_hook(register, "gymnasium")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ozgym' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
