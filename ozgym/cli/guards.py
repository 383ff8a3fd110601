"""What every command is protected from: writing over its own input, and losing a Ctrl-C."""

import _thread
import functools
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

OUTPUTS = "image", "export", "csv", "save"
INPUTS = "problem", "problems", "source", "file", "agent", "resume"


def keeping_files(command: Callable[..., None]) -> Callable[..., None]:
    """``command``, which refuses an output that is also one of its inputs or another output.

    An agent that is resumed may be saved to the file that it came from.
    """

    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        given = [arguments[name] for name in INPUTS if arguments.get(name)]
        inputs = [str(each) for value in given for each in (value if isinstance(value, list) else [value])]
        # A function in a file is named file.py:function.
        taken = {
            Path(path).resolve(): "the input" for text in inputs for path in (text, text.rpartition(":")[0])
        }
        taken = {path: use for path, use in taken.items() if path.is_file()}
        for name in filter(arguments.get, OUTPUTS):
            path = Path(arguments[name]).expanduser().resolve()
            goes_on = (
                name == "save" and arguments.get("resume") and path == Path(arguments["resume"]).resolve()
            )
            if path in taken and not goes_on:
                raise ValueError(
                    f"--{name} {arguments[name]} would overwrite {taken[path]}; name another file"
                )
            taken[path] = f"the output of --{name}"
        command(**arguments)

    return guarded


def repeat_lost_interrupt(unraisable: Any) -> None:
    """A hook for exceptions that Python ignores, as it does a Ctrl-C inside one of LLVM's callbacks."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)
