"""Draw a digit with the mouse, and watch a network's probabilities change with each stroke.

Usage: python digit_pad.py [mnist.npz | FOLDER]

Space or a right click clears the pad; Escape closes it. The network learns from scikit-learn's 8x8 digits
unless you give it others. It knows only what it was trained on, so each drawing is first framed as the
training digits are: try leaving that out. Most of scikit-learn's sevens are crossed, so cross yours.
"""

import sys
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import pygame
from figures import figure_path
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_digits

from core_ml import MLPClassifier, nn

PAD, PEN, FRAME = 400, 20, 16  # the pad's side, the pen's radius and the network's view, in pixels
PAPER, INK, PANEL, BAR, BEST = "white", "#202020", "#eef1f5", "#9db4cf", "#1f66b3"
SAMPLE_STROKE = [
    (130, 95),
    (200, 65),
    (265, 100),
    (255, 160),
    (190, 195),
    (270, 235),
    (270, 305),
    (200, 340),
    (125, 310),
]


def framed(image: np.ndarray) -> np.ndarray:
    """The ink alone, from 0 to 1: cropped, centred in a square and shrunk to the network's view."""
    grey = np.atleast_3d(image).mean(axis=2)
    paper = np.median(grey[:, [0, -1]])
    ink = np.abs(grey - paper) / (np.ptp(grey) or 1)
    for box in ndimage.find_objects((ink > 0.25).astype(int)):
        ink = ink[box]
    height, width = ink.shape
    margin = max(0, 3 * height // 4 - width) // 2  # digits are stretched to fill the view, but a 1 stays thin
    view = Image.fromarray(np.pad(ink, [(0, 0), (margin, margin)]).astype(np.float32))
    return np.asarray(view.resize((FRAME, FRAME), Image.Resampling.BILINEAR))


def draw_line(pad: pygame.Surface, start: tuple[int, int], end: tuple[int, int]) -> None:
    for point in np.linspace(start, end, 1 + int(np.hypot(*np.subtract(end, start)))):
        pygame.draw.circle(pad, INK, point.tolist(), PEN)


def read(pad: pygame.Surface) -> np.ndarray:
    """The probability of each class, or all zeros for an empty pad."""
    drawing = pygame.surfarray.array_red(pad).T
    return model.predict_proba([framed(drawing)])[0] if np.ptp(drawing) else np.zeros(len(model.classes_))


def show(pad: pygame.Surface) -> None:
    screen.fill(PANEL)
    screen.blit(pad, (0, 0))
    screen.blit(font.render("Draw a digit. Space clears, Escape closes.", True, INK), (12, PAD + 8))
    probabilities = read(pad)
    row = (PAD - 10) // len(probabilities)
    for k, (label, probability) in enumerate(zip(model.classes_, probabilities, strict=True)):
        top, colour = 14 + k * row, BEST if k == probabilities.argmax() else BAR
        pygame.draw.rect(screen, colour, (PAD + 45, top, round(200 * probability), 22))
        screen.blit(font.render(str(label), True, INK), (PAD + 20, top))
        screen.blit(font.render(f"{probability:.0%}", True, INK), (PAD + 255, top))
    pygame.display.flip()


def interact(pad: pygame.Surface) -> None:
    while True:
        show(pad)
        for event in [pygame.event.wait(500), *pygame.event.get()]:  # waking lets Ctrl-C in
            key, button = getattr(event, "key", None), getattr(event, "button", None)
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                return
            if key == pygame.K_SPACE or button == pygame.BUTTON_RIGHT:
                pad.fill(PAPER)
            elif event.type == pygame.MOUSEBUTTONDOWN and button == pygame.BUTTON_LEFT:
                draw_line(pad, event.pos, event.pos)
            elif event.type == pygame.MOUSEMOTION and event.buttons[0]:
                draw_line(pad, (event.pos[0] - event.rel[0], event.pos[1] - event.rel[1]), event.pos)


images, labels = nn.load_images(sys.argv[1]) if sys.argv[1:] else (load_digits().images, load_digits().target)
model = MLPClassifier(128, dropout=0.3, early_stopping=True, tol=0.003, random_state=0, verbose=True)
model.fit([framed(image) for image in images], labels)

pygame.display.init()
pygame.font.init()
pygame.display.set_caption("Digit pad")
screen = pygame.display.set_mode((PAD + 320, PAD + 38))
font = pygame.font.Font(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", 18)
pad = pygame.Surface((PAD, PAD))
pad.fill(PAPER)
if pygame.display.get_driver() in ("dummy", "offscreen"):
    print("There is no display to draw on, so here is a sample stroke.")
    for start, end in pairwise(SAMPLE_STROKE):
        draw_line(pad, start, end)
else:
    interact(pad)

show(pad)
chances = read(pad)
if chances.any():
    print(f"The drawing is read as {model.classes_[chances.argmax()]}, with probability {chances.max():.0%}.")
pygame.image.save(screen, figure_path("digit_pad"))
pygame.display.quit()
