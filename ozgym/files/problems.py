"""From the name of a file to the problem in it. Each kind loads its libraries only when it is met."""

import difflib
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
from scipy import sparse

from envs.archive import kind_of
from envs.inspection import model_of
from envs.markov.chain import MarkovChain
from envs.markov.labels import Labels
from envs.markov.mdp import MDP
from envs.problems.grid import grid_world
from ozgym.files.cells import key_of, number_in
from ozgym.files.code import run_function
from ozgym.files.text import WORKBOOKS, read_text

CODE = re.compile(r"(.+\.py)(?::(.*))?")
SETTINGS = {
    **dict.fromkeys(["discount", "discountfactor", "gamma", "γ"], "discount"),
    **dict.fromkeys(["start", "startstate", "startingstate", "initialstate"], "start"),
}
SETTING_LINE = re.compile(r"#?\s*(\w+(?: \w+)?) *([=:,;\t])[\s=:,;]*(.+)")
# No row of a map has a comma, a semicolon or a word in it; its settings have an equals sign.
TABLE_LINE = re.compile(r"^[^=\n]*([,;]|[a-z]{2}[\t |]+[a-z]{2})", re.MULTILINE | re.IGNORECASE)


class NoDiscountError(ValueError):
    """A table of decisions came without a discount. Any default would decide the answer for the user."""


def read_problem(
    source: str | Path, discount: float | None = None, start: Any = None, **settings: Any
) -> MDP | MarkovChain:
    """Read a table of transitions, a square matrix, a text map, a saved model, or ``"file.py:function"``.

    A matrix, or a table without an ``action`` column, is a chain.

    Args:
        discount: replaces the file's. A table with actions needs it, or a line ``discount = 0.9`` on top.
        start: replaces the file's: a state or ``{state: chance}``. A table's labels are text.
        settings: go to a map or a function.
    """
    path = Path(source)
    if code := CODE.fullmatch(str(source)):
        problem = run_function(Path(code[1]), code[2] or "", discount, settings)
        if not isinstance(problem, MDP | MarkovChain | gym.Env):
            raise ValueError(f"{source} gave {problem!r:.60}; return an MDP, a MarkovChain or an environment")
    elif _is_saved(path):
        _refuse_settings(path, settings)
        problem = _load_model(path)
    elif _is_table(path):
        _refuse_settings(path, settings)
        return _read_table(path, discount, start)
    else:
        text = read_text(path)
        try:
            problem = grid_world(text, **settings)
        except ValueError as error:
            raise ValueError(f"{path}, read as a map: {error}") from None
    return _adjusted(problem, discount, start)


def read_chain(path: str | Path) -> MarkovChain:
    """`read_problem`, for a file that must hold a chain."""
    with suppress(NoDiscountError):
        if isinstance(problem := read_problem(path), MarkovChain):
            return problem
    raise ValueError(f"{path} holds a problem with actions, not a chain; try `ozgym solve {path}`")


def read_links(path: str | Path) -> tuple[sparse.csr_array, Labels]:
    """The adjacency matrix of a list of links, row = source, and the pages in the order first seen.

    A row is ``source, target`` and perhaps a ``weight``. Repeated links add up, and a row without a target
    names a page that has no links.
    """
    from ozgym.files import links
    from ozgym.files.reader import read_table

    labels: list[str | int] = [0, 1, *links.SOURCE, *links.TARGET]
    return links.graph_from(read_table(path, links.NAMES, text=labels, comments=True))


def _adjusted(problem: Any, discount: float | None, start: Any) -> MDP | MarkovChain:
    """The model of ``problem``, with the discount and the start that were asked for."""
    if isinstance(problem, MarkovChain):
        options: dict[str, Any] = {
            "discount": problem.discount if discount is None else discount,
            "start": problem.start if start is None else start,
        }
        return MarkovChain(problem.matrix, problem.states, problem.rewards, layout=problem.layout, **options)
    mdp = model_of(problem, discount)
    if start is None:
        return mdp
    options = {"discount": mdp.discount, "terminal": mdp.terminal, "start": start, "layout": mdp.layout}
    return MDP(mdp.states, mdp.actions, mdp.dynamics, mdp.legal, **options)


def _is_saved(path: Path) -> bool:
    """A saved model is a zip file, under any name; but so is a workbook."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4" and path.suffix.lower() not in WORKBOOKS


def _load_model(path: Path) -> MDP:
    from agents import Solution

    return Solution.load(path).mdp if kind_of(path) == "solution" else MDP.load(path)


def _is_table(path: Path) -> bool:
    if path.suffix.lower() in (".csv", ".tsv", *WORKBOOKS):
        return True
    return bool(TABLE_LINE.search(read_text(path)))


def _refuse_settings(path: Path, settings: dict[str, Any]) -> None:
    if settings:
        raise ValueError(f"{path} has no setting {min(settings)!r}; it takes discount and start")


def _read_table(path: Path, discount: float | None, start: Any) -> MDP | MarkovChain:
    from ozgym.files import transitions
    from ozgym.files.reader import read_table

    table = read_table(path, transitions.NAMES, text=[0, *transitions.LABEL_NAMES])
    written = _settings_in(table.preamble, path)
    if discount is None and "discount" in written:
        discount = number_in(typed := written["discount"], table.decimal)
        if not 0 <= discount <= 1:
            raise ValueError(f"{path}: the discount must be a number from 0 to 1, not {typed!r}")
    options: dict[str, Any] = {"discount": 1.0 if discount is None else discount}
    options["start"] = written.get("start") if start is None else _as_text(start)

    if transitions.is_matrix(table):
        return transitions.chain_from_matrix(table, **options)
    if not transitions.has_actions(table):
        return transitions.chain_from(table, **options)
    mdp = transitions.process_from(table, **options)
    if discount is None:
        raise NoDiscountError(
            f"{path} gives no discount; pass one (--discount 0.9), or write discount = 0.9 above the header"
        )
    return mdp


def _settings_in(preamble: list[str], path: Path) -> dict[str, str]:
    """The settings above a header. Other lines are a title, but a near miss would change the problem."""
    written: dict[str, str] = {}
    for row, line in enumerate(preamble, 1):
        if not (setting := SETTING_LINE.fullmatch(line)):
            continue
        typed, sign, value = setting.groups()
        if name := SETTINGS.get(key_of(typed)):
            if written.setdefault(name, value) != value:
                raise ValueError(f"{path}, row {row}: the {name} is set twice; delete one line")
        elif sign == "=":
            fault = f"{path}, row {row}: there is no setting {typed!r}"
            if nearest := difflib.get_close_matches(key_of(typed), SETTINGS):
                raise ValueError(f"{fault}; write {SETTINGS[nearest[0]]!r}")
            warnings.warn(f"{fault}, so the line is read as a title", stacklevel=2)
    return written


def _as_text(start: Any) -> Any:
    """A table's labels are text, while a command line makes numbers of what it can."""
    if isinstance(start, dict):
        return {str(state): chance for state, chance in start.items()}
    return str(start) if isinstance(start, int | float | tuple) else start
