"""A labelled state graph: arrows with their probabilities, and the chosen actions stressed."""

import textwrap

import numpy as np
import pygame
from pygame import Rect
from pygame.typing import Point

from envs.markov.mdp import MDP
from envs.render import palette
from envs.render.canvas import Canvas, text_width
from envs.render.painter import Camera, Key, Painter, Scene
from envs.render.palette import (
    ACCENT,
    INK,
    MISTAKE,
    MUTED,
    PAPER,
    PLAIN,
    Colour,
    action_colour,
    mix,
    number,
)
from envs.render.routes import ALONG, RADIUS, Edge, route, spread

MOST_CURVES = 90
MOST_HEADS = 400
MARGIN = 0.09
HEAD = np.array([0, -1 + 0.42j, -0.8, -1 - 0.42j])

# An arrow's colour, and whether it is stressed.
Look = tuple[Colour, bool]


def _pixels(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


class GraphPainter(Painter):
    """With more than `MOST_CURVES` edges, they are thin straight lines, and only the chosen ones."""

    def __init__(self, mdp: MDP, positions: np.ndarray, edges: list[Edge]) -> None:
        super().__init__(mdp)
        self.edges = edges
        self.nodes = spread(positions)
        self.curves = route(self.nodes, edges) if len(edges) <= MOST_CURVES else []
        self.radius = RADIUS if self.curves else 0.4
        rims = (self.nodes[:, None] + self.radius * np.array([1, 1j, -1, -1j])).ravel()
        everything = _pixels(np.concatenate([rims, *self.curves]))
        self.corner = complex(*(everything.min(axis=0) - MARGIN))
        self.extent = np.ptp(everything, axis=0) + 2 * MARGIN
        width, height = self.extent * min(340, *(np.array([1400, 860]) / self.extent))
        self.size = int(width), int(height)
        self.unit = 1.0
        self.by_action = any(len(edge.actions) < mdp.legal[edge.source].sum() for edge in edges)
        # A reward that every step from a state pays is written in the state, not on each arrow.
        paid = np.split(mdp.dynamics.rewards, mdp.dynamics.offsets[mdp.n_actions : -1 : mdp.n_actions])
        self.state_rewards = [float(rewards[0]) if np.ptp(rewards) == 0 else None for rewards in paid]

    def _on_screen(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) * self.unit + complex(*self.frame.topleft)

    def paint_states(self, canvas: Canvas, area: Rect, scene: Scene, camera: Camera) -> None:
        fitted = max(min(420, *(area.size / self.extent)), 1e-3)
        self.max_zoom = max(1.0, 300 / fitted)
        self.zoom = min(camera.zoom, self.max_zoom)
        self.unit = fitted * self.zoom
        self.area, self.frame = area, camera.frame(area, (self.extent * self.unit).tolist())
        chosen = [self.chosen_in(scene, state) for state in range(self.mdp.n_states)]
        looks = [self._look(edge, chosen[edge.source], scene) for edge in self.edges]
        if self.curves:
            self._paint_arrows(canvas, looks)
            if scene.flow is not None and scene.values is not None:
                self._paint_flow(canvas, looks, scene.values, scene.flow)
            self._paint_probabilities(canvas, looks)
        else:
            self._paint_lines(canvas, looks)
        if scene.agent is not None:  # under the state's own marks
            self.outline(canvas, scene.agent, palette.GOLD)
        fills = [PLAIN] * self.mdp.n_states if scene.values is None else scene.heat.colours(scene.values)
        for state, fill in enumerate(fills):
            if area.colliderect(self._box(state)):
                self._paint_state(canvas, scene, state, fill, chosen[state])

    def _look(self, edge: Edge, chosen: list[int], scene: Scene) -> Look:
        taken = [action for action in edge.actions if action in chosen]
        shared = len(edge.actions) == self.mdp.legal[edge.source].sum() and (
            len(edge.actions) > 1 or not self.by_action
        )
        colour = MUTED if shared else action_colour((taken or edge.actions)[0], self.mdp.n_actions)
        return colour, bool(taken) or scene.chosen is None

    def _paint_arrows(self, canvas: Canvas, looks: list[Look]) -> None:
        for (colour, stressed), curve in sorted(
            zip(looks, self.curves, strict=True), key=lambda item: item[0][1]
        ):
            points = self._on_screen(curve)
            width = max(1.2, self.unit * (0.0115 if stressed else 0.005))
            head = max(7.0, self.unit * (0.062 if stressed else 0.048))
            # The line stops under the head, which points along the line's last stretch.
            back = len(points) - 1 - int(np.argmax(np.abs(points[::-1] - points[-1]) >= head * 0.8))
            direction = np.exp(1j * np.angle(points[-1] - points[back]))
            tip = points[-1] + direction * head * HEAD
            colour = colour if stressed else mix(colour, PAPER, 0.55)
            line = np.append(points[: max(back, 1)], points[-1] - direction * head * 0.6)
            canvas.stroke(_pixels(line), colour, width)
            canvas.polygon(_pixels(tip), colour)

    def _paint_lines(self, canvas: Canvas, looks: list[Look]) -> None:
        """The likelier a move, the darker its line."""
        centres, radius = self._on_screen(self.nodes), self.radius * self.unit
        for edge, (colour, stressed) in sorted(
            zip(self.edges, looks, strict=True), key=lambda item: item[0].probability
        ):
            start, end = centres[edge.source], centres[edge.target]
            if stressed and start != end:
                direction, colour = (
                    (end - start) / abs(end - start),
                    mix(PAPER, colour, 0.25 + 0.75 * edge.probability),
                )
                head = end - direction * (radius + 1) + direction * min(11, radius / 2) * HEAD
                pygame.draw.aaline(canvas.surface, colour, (start.real, start.imag), (end.real, end.imag))
                if len(self.edges) <= MOST_HEADS:
                    canvas.polygon(_pixels(head), colour)

    def _paint_flow(self, canvas: Canvas, looks: list[Look], chances: np.ndarray, progress: float) -> None:
        """Beads run along each chosen arrow, with areas that follow the probability that it carries."""
        for edge, curve, (_, chosen) in zip(self.edges, self.curves, looks, strict=True):
            radius = max(self.unit * 0.062, 9) * np.sqrt(max(chances[edge.source], 0) * edge.probability)
            if chosen and radius >= 1.5:
                beads = np.interp((progress + np.arange(3)) / 3, ALONG, self._on_screen(curve))
                for centre in _pixels(beads).tolist():
                    canvas.disc(centre, radius * 1.2, PAPER)
                    canvas.disc(centre, radius, ACCENT)

    def _paint_probabilities(self, canvas: Canvas, looks: list[Look]) -> None:
        """Each goes as near the middle of its arrow as there is room; the stressed ones choose first."""
        if self.unit < 70:
            return
        size = int(min(max(self.unit * 0.056, 10), 20))
        occupied = [self._box(state).scale_by(0.86) for state in range(self.mdp.n_states)]
        for index in sorted(range(len(looks)), key=lambda index: not looks[index][1]):
            edge, (colour, stressed) = self.edges[index], looks[index]
            if not stressed and len(self.edges) > 4 * self.mdp.n_states and self.unit < 400:
                break  # in a crowded graph, the others wait for a closer look
            text = number(edge.probability, ".3g" if self.unit > 200 else ".2g")
            if edge.reward and self.state_rewards[edge.source] is None:
                text += f" ({number(edge.reward, '+.3g')})"
            box = Rect(0, 0, text_width(text, size, stressed) + size // 2, size * 1.3)
            for along in 24, 19, 29, 14, 34, 10:
                point = complex(self._on_screen(self.curves[index][along]))
                box.center = round(point.real), round(point.imag)
                box.clamp_ip(self.frame.union(self.area))
                if box.collidelist(occupied) < 0:
                    canvas.box(box, PAPER, size / 2)
                    canvas.text(text, box, size, mix(colour, INK if stressed else PAPER, 0.2), bold=stressed)
                    occupied.append(box)
                    break

    def _paint_state(self, canvas: Canvas, scene: Scene, state: int, fill: Colour, chosen: list[int]) -> None:
        box, mdp = self._box(state), self.mdp
        radius, rim = box.width / 2, max(1.5, box.width * 0.034)
        canvas.disc(box.center, radius, MUTED)
        if mdp.terminal[state]:
            canvas.disc(box.center, radius - rim / 2, PAPER)
            canvas.disc(box.center, radius - rim * 1.3, MUTED)
            canvas.disc(box.center, radius - rim * 1.8, fill)
        elif chosen and self.by_action:  # the rim takes the colours of the chosen actions
            for share, action in enumerate(chosen):
                stripe = Rect(
                    box.left + box.width * share // len(chosen) - 1,
                    box.top - 2,
                    box.width + 4,
                    box.height + 4,
                )
                with canvas.clipped(stripe):
                    canvas.disc(box.center, radius + 0.6, action_colour(action, mdp.n_actions))
            canvas.disc(box.center, radius - rim * 1.4, PAPER)
            canvas.disc(box.center, radius - rim * 2, fill)
        else:
            canvas.disc(box.center, radius - rim / 2, fill)
        if scene.mistakes is not None and scene.mistakes[state]:
            badge = box.scale_by(0.26).move(radius * 0.74, radius * 0.74)
            canvas.disc(badge.center, badge.width / 2 + 2, PAPER)
            canvas.disc(badge.center, badge.width / 2, MISTAKE)
            for slant in 1, -1:
                canvas.stroke(
                    np.array([[-1, -slant], [1, slant]]) * badge.width * 0.2 + badge.center, PAPER, rim * 0.7
                )
        self._write(canvas, box, self._lines(scene, state, chosen))

    def _lines(self, scene: Scene, state: int, chosen: list[int]) -> list[tuple[str, float, bool]]:
        """What a state says, the most telling first: text, relative size, and whether it is bold."""
        mdp = self.mdp
        name = self.state_names[state]
        halves = textwrap.wrap(
            name, max(10, len(name) * 3 // 5), break_long_words=False, max_lines=2, placeholder="…"
        )
        lines = [(half, 0.78, True) for half in halves] if len(halves) > 1 else [(name, 1.0, True)]
        if scene.wedges and scene.q_values is not None and not mdp.terminal[state]:
            q_values = scene.q_values[state]
            best = sorted(np.flatnonzero(mdp.legal[state]).tolist(), key=lambda action: -q_values[action])[:4]
            return lines + [
                (f"{self.action_names[action]} {scene.heat.label(q_values[action])}", 0.72, action in chosen)
                for action in sorted(best)
            ]
        if scene.values is not None:
            lines.append((scene.heat.label(scene.values[state]), 1.0, False))
        if chosen and mdp.n_actions > 1:
            side = 2 * self.radius * self.unit
            lines.append((self.name_actions(chosen, side * 0.7, side * 0.12), 0.8, True))
        if reward := self.state_rewards[state]:
            lines.append((f"pays {number(reward)}", 0.62, False))
        return lines

    def _write(self, canvas: Canvas, box: Rect, lines: list[tuple[str, float, bool]]) -> None:
        """Stack as many of ``lines`` as the disc holds."""
        size = box.width * (0.15 if len(lines) > 2 else 0.19)
        heights = np.maximum(12, [int(size * share * 1.3) for _, share, _ in lines])
        heights = heights[heights.cumsum() <= box.height * 0.76]
        top = box.centery - heights.sum() // 2
        for (text, share, bold), height in zip(lines, heights.tolist(), strict=False):
            furthest = max(abs(top - box.centery), abs(top + height - box.centery)) - height * 0.2
            chord = 2 * np.sqrt(max((box.width * 0.45) ** 2 - furthest**2, 0))
            line = Rect(box.centerx - chord / 2, top, chord, height)
            canvas.text(text, line, size * share, bold=bold, cut=bold)
            top += height

    def _box(self, state: int) -> Rect:
        centre = complex(self._on_screen(self.nodes[state]))
        side = max(4, 2 * round(self.radius * self.unit))
        return Rect(round(centre.real) - side // 2, round(centre.imag) - side // 2, side, side)

    def paint_agent(self, canvas: Canvas, state: int, action: int | None, alone: bool) -> None:
        if alone:
            self.outline(canvas, state, palette.GOLD)
        box = self._box(state)
        centre, radius = box.move(-box.width * 0.37, box.height * 0.37).center, max(4, box.width * 0.1)
        canvas.disc(centre, radius + 2, PAPER)
        canvas.disc(centre, radius, ACCENT)

    def outline(self, canvas: Canvas, state: int, colour: Colour) -> None:
        box, line = self._box(state), max(2, round(self.unit * 0.018))
        pygame.draw.aacircle(canvas.surface, colour, box.center, box.width / 2 + line, line)

    def state_at(self, point: Point) -> int | None:
        distances = np.abs(self._on_screen(self.nodes) - complex(point[0], point[1]))
        near = self.area.collidepoint(point) and distances.min() <= max(4, self.radius * self.unit)
        return int(distances.argmin()) if near else None

    def key(self, scene: Scene) -> Key:
        n_actions = self.mdp.n_actions
        if not self.by_action or n_actions > len(palette.ACTION_COLOURS):
            return []
        return [(self.action_names[action], action_colour(action, n_actions)) for action in range(n_actions)]
