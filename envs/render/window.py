"""Opening a window, or saying why there can be none."""

import os

import pygame
from pygame.typing import Point


def open_window(title: str, size: Point, instead: str) -> pygame.Window:
    """A resizable window no larger than the screen. Without a display, an OSError advises ``instead``."""
    try:
        pygame.display.init()
        # SDL falls back on drivers that show nothing. They count only if they were asked for.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ
    except pygame.error:
        unseen = True
    if unseen:
        raise OSError(f"there is no display to open a window on; {instead}")
    screen = pygame.display.get_desktop_sizes()[0]
    shrink = min(1.0, 0.95 * screen[0] / size[0], 0.9 * screen[1] / size[1])
    return pygame.Window(title, (int(size[0] * shrink), int(size[1] * shrink)), resizable=True)


def present(window: pygame.Window, picture: pygame.Surface) -> None:
    """Show ``picture`` as large as the window allows."""
    surface = window.get_surface()
    place = picture.get_rect().fit(surface.get_rect())
    surface.fill("white")
    surface.blit(pygame.transform.smoothscale(picture, place.size), place)
    window.flip()
