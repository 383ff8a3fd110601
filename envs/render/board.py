"""A board game: one position with what each move is worth, beside the positions that can follow."""

import math

import numpy as np
import pygame
from pygame import Rect
from pygame.typing import Point

from envs.markov.layout import BoardLayout
from envs.markov.mdp import MDP
from envs.render.canvas import Canvas
from envs.render.painter import Camera, Painter, Scene
from envs.render.palette import ACTION_COLOURS, INK, MISTAKE, MUTED, PAPER, PLAIN, Colour, counted, number

MOST_REPLIES = 12


class BoardPainter(Painter):
    size, rigid = (1060, 520), False

    def __init__(self, mdp: MDP, layout: BoardLayout) -> None:
        super().__init__(mdp)
        self.n_rows, self.n_columns = layout.shape
        self.boards: list[tuple[int, Rect]] = []

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        self.area = self.frame = area
        state = self._shown(scene)
        chosen = self.chosen_in(scene, state)
        area = area.inflate(-6, -6)  # room for a ring round a board
        main, rest = area.copy(), area.copy()
        if scene.chosen is None:
            self.boards = [(state, self._fitted(area))]
            self._paint_board(canvas, *self.boards[0], scene)
            return
        if area.width >= area.height:
            main.width = min(area.height, int(area.width * 0.47))
            rest = Rect(main.right + 24, area.top, area.width - main.width - 24, area.height)
        else:
            main.height = min(area.width, int(area.height * 0.47))
            rest = Rect(area.left, main.bottom + 8, area.width, area.height - main.height - 8)
        self.boards = [(state, self._paint_captioned(canvas, main, state, scene, "", 20))]
        if chosen:
            self._paint_replies(canvas, rest, state, chosen[0] if scene.move is None else scene.move, scene)

    def _shown(self, scene: Scene) -> int:
        return next(
            state for state in (scene.agent, scene.focus, int(self.mdp.start.argmax())) if state is not None
        )

    def _paint_replies(self, canvas: Canvas, area: Rect, state: int, action: int, scene: Scene) -> None:
        mdp = self.mdp
        replies = sorted(mdp.outcomes(mdp.states[state], mdp.actions[action]), key=lambda o: -o.probability)
        replies = replies[:MOST_REPLIES]
        heading = "What can follow a chosen move"
        canvas.text(heading, (area.left, area.top, area.width, 24), 15, MUTED, cut=True)
        area = Rect(area.left, area.top + 28, area.width, area.height - 28)
        across = max(
            range(1, 7), key=lambda n: min(area.width / n, area.height / math.ceil(len(replies) / n) - 20)
        )
        width = min(area.width // across, 220)
        height = min(area.height // math.ceil(len(replies) / across), width + 20)
        left = area.centerx - width * min(across, len(replies)) // 2
        for index, reply in enumerate(replies):
            box = Rect(left + index % across * width, area.top + index // across * height, width, height)
            target, chance = mdp.state_index(reply.state), f"chance {number(reply.probability, '.3g')}"
            self.boards.append(
                (target, self._paint_captioned(canvas, box.inflate(-12, -6), target, scene, chance, 13))
            )

    def _paint_captioned(
        self, canvas: Canvas, area: Rect, state: int, scene: Scene, note: str, size: int
    ) -> Rect:
        line = int(size * 1.5)
        board = self._fitted(Rect(area.topleft, (area.width, max(1, area.height - line))))
        self._paint_board(canvas, state, board, scene)
        if not note and scene.values is not None:
            value = scene.values[state]
            note = counted(int(value), "visit") if scene.heat.logarithmic else f"worth {number(value, '.3f')}"
            note = "game over" if self.mdp.terminal[state] else note
        canvas.text(note, (area.left, board.bottom, area.width, line), size, MUTED if size < 16 else INK)
        return board

    def _fitted(self, area: Rect) -> Rect:
        side = max(1, min(area.width // self.n_columns, area.height // self.n_rows))
        board = Rect(0, 0, side * self.n_columns, side * self.n_rows)
        board.center = area.center
        return board

    def _squares(self, board: Rect) -> list[Rect]:
        side = board.width // self.n_columns
        places = np.ndindex(self.n_rows, self.n_columns)
        return [
            Rect(board.left + column * side, board.top + row * side, side, side) for row, column in places
        ]

    def _paint_board(self, canvas: Canvas, state: int, board: Rect, scene: Scene) -> None:
        squares, chosen = self._squares(board), self.chosen_in(scene, state)
        side = squares[0].width
        for action, (square, mark) in enumerate(zip(squares, self.mdp.states[state], strict=False)):
            if action == scene.move and state == self._shown(scene):
                mark = "X"
            tile = square.inflate(-max(2, side // 24), -max(2, side // 24))
            if mark == "." and scene.q_values is not None and not self.mdp.terminal[state]:
                q_value = scene.q_values[state, action : action + 1]
                canvas.box(tile, scene.heat.colours(q_value)[0], side / 12)
                if side >= 36:
                    text = number(q_value[0], ".3f" if side > 60 else ".2f")
                    canvas.text(
                        text, tile.scale_by(0.9), 5 + side * 0.14, bold=action in chosen and side > 60
                    )
            else:
                canvas.box(tile, PLAIN, side / 12)
            if action in chosen:
                canvas.box(tile, INK, side / 12, max(2, side // 36))
            self._paint_mark(canvas, square, mark)
        if scene.mistakes is not None and scene.mistakes[state]:
            canvas.box(board.inflate(4, 4), MISTAKE, side / 10, 3)

    def _paint_mark(self, canvas: Canvas, square: Rect, mark: str) -> None:
        side = square.width
        if mark in "Xx":
            for slant in 1, -1:
                stroke = np.array([[-1, -slant], [1, slant]]) * side * 0.23 + square.center
                canvas.stroke(stroke, ACTION_COLOURS[0], side * 0.1)
        elif mark in "Oo":
            pygame.draw.aacircle(
                canvas.surface, ACTION_COLOURS[1], square.center, side * 0.29, max(1, side // 10)
            )
        elif mark != ".":
            canvas.text(mark, square, side * 0.6, bold=True)

    def paint_agent(self, canvas: Canvas, state: int, action: int | None, alone: bool) -> None:
        """The position is the agent's state, so it replaces any other that the large board shows."""
        shown, board = self.boards[0]
        if shown != state:
            canvas.fill(board, PAPER)
            self._paint_board(canvas, state, board, Scene())

    def outline(self, canvas: Canvas, state: int, colour: Colour) -> None:
        for shown, board in self.boards[1:]:
            if shown == state:
                canvas.box(board.inflate(6, 6), colour, 6, 2)

    def state_at(self, point: Point) -> int | None:
        return next((state for state, board in self.boards if board.collidepoint(point)), None)

    def square_at(self, point: Point) -> int | None:
        """The square of the large board under a pixel, which is also the action that marks it."""
        squares = self._squares(self.boards[0][1]) if self.boards else []
        return next((index for index, square in enumerate(squares) if square.collidepoint(point)), None)
