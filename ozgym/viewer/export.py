"""Pictures and animations from the running window. They leave out the controls, as a slide would."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from envs.render.canvas import Canvas
from envs.render.picture import Picture
from ozgym.viewer.film import MOST_FRAMES, Film
from ozgym.viewer.screen import SIZE, Screen
from ozgym.viewer.session import Session

FRAME_SECONDS = 0.1
WIDEST_RECORDING = 1280


class Exporter:
    """Files are written on another thread, and ``written`` lists those that are done."""

    def __init__(self, session: Session) -> None:
        self.session, self.size = session, SIZE
        self.written: list[Path] = []
        self._screen = Screen(session)
        self._film: Film | None = None
        self._filmed_at = 0.0
        self._writer = ThreadPoolExecutor(1)
        self._jobs: list[Future[Path]] = []

    @property
    def recording(self) -> bool:
        return self._film is not None

    def save_picture(self) -> None:
        self._write(Picture(self._frame(self.size).array()), ".png")

    def toggle_recording(self) -> None:
        if self._film is None:
            shrink = min(1.0, WIDEST_RECORDING / self.size[0])
            self._film = Film((int(self.size[0] * shrink), int(self.size[1] * shrink)))
            self._film.add(self._frame(self._film.size), FRAME_SECONDS)
            self._filmed_at = self.session.clock
            self.session.say("Recording. Press G to stop.")
        else:
            film, self._film = self._film, None
            self._write(film, ".gif")
            self.session.say("Writing the GIF…")

    def tick(self) -> bool:
        """Film a frame if one is due, and announce finished files. Return whether there is news."""
        film, elapsed = self._film, self.session.clock - self._filmed_at
        if film is not None and elapsed >= FRAME_SECONDS:
            film.add(self._frame(film.size), elapsed)
            self._filmed_at = self.session.clock
            if len(film.frames) >= MOST_FRAMES:
                self.toggle_recording()
        if not (self._jobs and self._jobs[0].done()):
            return False
        try:
            self.written.append(self._jobs.pop(0).result())
            self.session.say(f"Saved {self.written[-1]}")
        except OSError as error:
            self.session.say(f"Not saved: {error}")
        return True

    def finish(self) -> None:
        """Stop any recording, and wait for the files."""
        if self.recording:
            self.toggle_recording()
        self._writer.shutdown()
        while self.tick():
            pass

    def _frame(self, size: tuple[int, int]) -> Canvas:
        canvas = Canvas.blank(size)
        self._screen.paint(canvas)
        return canvas

    def _write(self, item: Picture | Film, suffix: str) -> None:
        def write() -> Path:
            item.save(path := self.session.free_path(suffix))
            return path

        self._jobs.append(self._writer.submit(write))
