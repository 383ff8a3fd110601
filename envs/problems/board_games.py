"""Tic-tac-toe. A board is nine letters, row by row, with "." for an empty square."""

from collections.abc import Iterator
from functools import cache

from envs.markov.layout import BoardLayout
from envs.markov.mdp import MDP
from envs.markov.outcomes import Outcome

LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)


def tic_tac_toe(opponent: str = "random", discount: float = 1.0) -> MDP:
    """Play X, and go first, against a random or a perfect O. A win pays 1 and a loss -1.

    A state is a board such as "X...O....", and the action is the square to mark, 0 to 8 row by row. One step
    is your move and the reply. The ``"perfect"`` opponent picks at random among its best moves.
    """
    if opponent not in ("random", "perfect"):
        raise ValueError(f"opponent must be 'random' or 'perfect', not {opponent!r}")

    def outcomes(board: str, square: int) -> Iterator[Outcome]:
        board = _marked(board, square, "X")
        boards = [board] if _result(board) is not None else _moves(board, "O")
        if opponent == "perfect":
            boards = [reply for reply in boards if _minimax(reply) == _minimax(board)]
        for after in boards:
            result = _result(after)
            yield Outcome(1 / len(boards), after, result or 0, result is not None)

    return MDP.explore("." * 9, _free_squares, outcomes, discount=discount, layout=BoardLayout())


def _free_squares(board: str) -> list[int]:
    return [square for square, mark in enumerate(board) if mark == "."]


def _marked(board: str, square: int, mark: str) -> str:
    return board[:square] + mark + board[square + 1 :]


@cache
def _moves(board: str, mark: str) -> list[str]:
    return [_marked(board, square, mark) for square in _free_squares(board)]


@cache
def _result(board: str) -> int | None:
    """1 if X has won, -1 if O has, 0 for a draw, and None while the game goes on."""
    for one, two, three in LINES:
        if board[one] == board[two] == board[three] != ".":
            return 1 if board[one] == "X" else -1
    return None if "." in board else 0


@cache
def _minimax(board: str) -> int:
    """The result if both play perfectly from here."""
    if (result := _result(board)) is not None:
        return result
    if board.count("X") == board.count("O"):
        return max(map(_minimax, _moves(board, "X")))
    return min(map(_minimax, _moves(board, "O")))
