import pygame
import pytest

from envs.render.canvas import Canvas
from ozgym.sources import open_problem
from ozgym.viewer.controls import KEY_NAMES, Controls
from ozgym.viewer.screen import SIZE
from ozgym.viewer.session import Session

KEY_CODES = {name: code for code, name in KEY_NAMES.items()}


class User:
    """Drives the viewer by events alone, and waits for the picture after each."""

    def __init__(self, problem, policy=None, window=SIZE, **settings):
        opened = open_problem(problem, **settings) if isinstance(problem, str) else problem
        self.session, self.size = Session(opened, policy, "problem"), window
        self.controls = Controls(self.session)
        self.look()

    def look(self):
        self.session.settle()
        self.canvas = Canvas.blank(self.size)
        self.controls.paint(self.canvas)

    def send(self, kind, **details):
        self.controls.handle(pygame.Event(kind, details))

    def press(self, keys):
        for name in keys.split():
            code = KEY_CODES.get(name) or ord(name)
            self.send(pygame.KEYDOWN, key=code, unicode="" if name in KEY_CODES else name)
            self.send(pygame.KEYUP, key=code)
            self.look()

    def point(self, point):
        self.send(pygame.MOUSEMOTION, pos=point)
        self.look()

    def drag(self, first, *others):
        self.send(pygame.MOUSEBUTTONDOWN, pos=first, button=1)
        self.look()
        for point in others:
            self.point(point)
        self.send(pygame.MOUSEBUTTONUP, pos=[first, *others][-1], button=1)
        self.look()

    def click(self, label):
        buttons = self.controls.screen.widgets.buttons
        self.drag(next(box.center for box, button in buttons if button.label == label))

    def slide(self, name, share):
        track = self.controls.screen.widgets.tracks[name]
        self.drag(track.center, (round(track.left + share * track.width), track.centery))

    def cell(self, row, column, panel=0):
        return self.controls.screen.painters[panel].cell(row, column).center

    def wait(self, seconds):
        self.session.tick(seconds)
        self.look()

    @property
    def report(self):
        return self.session.answer.report

    @property
    def scene(self):
        return self.report.sheet.scene

    @property
    def texts(self):
        return [text for text, _ in self.canvas.written]


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return User
