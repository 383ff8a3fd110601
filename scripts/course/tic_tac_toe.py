"""Tic-tac-toe against a random opponent. The opponent is just part of the transition.

A state is a board with X to move, or a finished one. A win is worth 1 and a loss -1. No play wins for
certain, as the opponent may stumble into a draw; but a corner opening comes within 1/192 of it.
"""

from functools import cache

from figures import figure_path

import ozgym

EMPTY = "." * 9
LINES = [
    slice(0, 3),
    slice(3, 6),
    slice(6, 9),
    *(slice(at, 9, 3) for at in range(3)),
    slice(0, 9, 4),
    slice(2, 7, 2),
]


@cache
def reward(board: str) -> int:
    lines = [board[line] for line in LINES]
    return ("XXX" in lines) - ("OOO" in lines)


def moves(board: str) -> list[int]:
    return [] if reward(board) else [square for square in range(9) if board[square] == "."]


def play(board: str, square: int, mark: str) -> str:
    return board[:square] + mark + board[square + 1 :]


def transition(board: str, square: int) -> list[tuple[str, float]]:
    board = play(board, square, "X")
    replies = [play(board, reply, "O") for reply in moves(board)] or [board]
    return [(reply, 1 / len(replies)) for reply in replies]


boards, newest = [], {EMPTY}
while newest:
    boards += sorted(newest)
    newest = {after for board in newest for square in moves(board) for after, _ in transition(board, square)}
finished = [board for board in boards if not moves(board)]

layout = ozgym.problems.tic_tac_toe().layout  # the ready-made problem lends its picture
game = ozgym.MDP.from_functions(
    boards, moves, reward, transition, discount=1, terminal=finished, start=EMPTY, layout=layout
)
best = ozgym.solve(game)
print(f"{len(boards) - len(finished):,} boards have X to move. The game is worth {best.expected_return:.6f}.")
print("The worth of each opening:", best.q_values[game.state_index(EMPTY)].reshape(3, 3).round(4), sep="\n")
ozgym.draw(game, best, title="Tic-tac-toe").save(figure_path("tic_tac_toe"))
