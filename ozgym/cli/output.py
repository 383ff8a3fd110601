"""What commands print. Results go to standard output; progress and remarks go to standard error."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from numbers import Number
from typing import Any

MAX_ROWS = 60
SECONDS_BEFORE_BAR = 0.5


def cell(value: Any) -> str:
    """A value as a table shows it. Control characters in a user's label must not reach the terminal."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "", total: int = 0
) -> None:
    """Print ``rows``; of a ``total`` that would flood the screen, only the first few."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = list(islice(rows, MAX_ROWS if total > MAX_ROWS else None))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], Number) for row in shown)
        table.add_column(Text(cell(name)), justify="right" if numeric else "left", overflow="fold")
    for row in shown:
        table.add_row(*(Text(cell(value)) for value in row))
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 160)
    with console.capture() as capture:
        if title:
            console.print(Text(cell(title), style="bold"), soft_wrap=True)
        console.print(table)
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n")
    if total > len(shown):
        print(f"... and {total - len(shown):,} more rows; --json prints them all")
    print()


def print_json(result: Any) -> None:
    """Strict JSON: infinities become "inf" and "-inf", NaN becomes null, and other labels become text."""
    import json

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items()}
        return [plain(item) for item in value] if isinstance(value, Sequence) else str(value)

    print(json.dumps(plain(result), allow_nan=False))


def remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields ``advance(amount=1, status="")``. On a terminal, a bar appears once the work proves long."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from threading import Timer

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, delay = bar.add_task(escape(description), total=total), Timer(SECONDS_BEFORE_BAR, bar.start)

    def advance(amount: float = 1, status: str = "") -> None:
        bar.update(task, advance=amount, description=escape(f"{description} {status}".strip()))

    delay.start()
    try:
        yield advance
    finally:
        delay.cancel()
        delay.join()
        bar.live.stop()


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if numba turns out to have something to compile."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                remark("Compiling kernels for this machine. They are cached, so later runs start quickly.")
            self.given = True

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
