"""All that the user has chosen, and the commands that change it. Nothing here draws, or waits for work."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from envs.atomic import atomic_write
from envs.inspection import encoding_of, model_of, time_limit_of
from envs.markov.chain import MarkovChain
from envs.markov.layout import BoardLayout, Cell
from envs.markov.mdp import MDP
from envs.render.painter import Camera
from envs.render.painters import as_model
from ozgym.viewer.activities.base import Activity, Report, Sheet, Subject, Tuning, World
from ozgym.viewer.activities.learning import Learning
from ozgym.viewer.draft import BRUSHES, PAYING_BRUSHES, Draft
from ozgym.viewer.engine import Answer, Engine, Order
from ozgym.viewer.modes import Mode, modes_for
from ozgym.viewer.sliders import SLIDERS

NOTICE_SECONDS = 6.0
SLOW_SECONDS = 0.4
MOST_UNDO_STEPS = 100


def _after(current: Any, choices: Iterable[Any], step: int = 1) -> Any:
    choices = list(choices)
    return choices[(choices.index(current) + step) % len(choices)]


def _checked(kind: str, choice: str, choices: Iterable[str]) -> str:
    if choice not in choices:
        raise ValueError(f"there is no {kind} {choice!r} here; choose from {', '.join(choices)}")
    return choice


class Session:
    """Commands take effect on the choices at once, and on `answer` as `tick` hears back from the engine.

    Attributes:
        answer: the latest model and report.
        brush: what a click puts on the map; None to inspect.
        hovered: the panel and the state under the pointer.
        pinned: the state that was clicked.
        quitting: whether the user is being asked about unsaved edits.
    """

    def __init__(
        self,
        problem: Any,
        policy: Any = None,
        name: str = "problem",
        seed: int = 0,
        discount: float | None = None,
    ) -> None:
        if isinstance(problem, MarkovChain):
            mdp, subject = as_model(problem), Subject(chain=problem)
        else:
            mdp = model_of(problem, discount)
            observation = encoding_of(problem, mdp).kind
            subject = Subject(time_limit_of(problem), observation, seed, policy, mdp.states)
        self.name = name
        self.draft = self._saved = Draft.of(mdp)
        self.map_path: Path | None = None
        self._history: deque[Draft] = deque(maxlen=MOST_UNDO_STEPS)

        self.modes = modes_for(mdp, subject)
        self.mode_name = next(iter(self.modes))
        self._methods = {name: next(iter(mode.methods)) for name, mode in self.modes.items()}
        self._speeds = {name: mode.speed for name, mode in self.modes.items()}
        self._settings: dict[str, Any] = {"exploration": None, "step_size": None, "amount": 1.0}
        self.view, self.compare, self.camera = "values", True, Camera()
        self.brush: str | None = None
        self.hovered: tuple[int, int] | None = None
        self.pinned: int | None = None
        self._selected = 0
        self.running = self.quitting = self.closed = False
        self.clock, self.notice, self._notice_ends = 0.0, "", 0.0

        self.answer = Answer(World(subject, mdp), Report(Sheet("Solving…")))
        self._engine = Engine(subject, self.draft)
        self._job: Future[Answer] | None = None
        self._commands: list[Callable[[Activity], object]] = []
        self._stale, self._credit, self._waited = True, 0.0, 0.0

    @property
    def mdp(self) -> MDP:
        return self.answer.world.mdp

    @property
    def mode(self) -> Mode:
        return self.modes[self.mode_name]

    @property
    def method(self) -> str:
        return self._methods[self.mode_name]

    @property
    def on_board(self) -> bool:
        return isinstance(self.mdp.layout, BoardLayout)

    # Time

    def tick(self, seconds: float, patience: float | None = 0.0) -> bool:
        """Let time pass, and give the engine ``patience`` seconds to answer. Return whether there is news."""
        self.clock += seconds
        changed = bool(self.notice) and self.clock > self._notice_ends
        if changed:
            self.notice = ""
        if self.running:
            speed = self.value_of("speed")
            most = max(1.5, speed / 4)  # so that a slow engine runs up no debt
            self._credit = min(self._credit + speed * seconds, most)
        if self._job is None:
            self._order()
        if self._job is None:
            return changed
        status = self.status
        self._waited += seconds
        if not wait([self._job], patience).done:
            return changed or self.status != status
        job, self._job, self._waited = self._job, None, 0.0
        self._accept(job.result())
        return True

    @property
    def status(self) -> str:
        """Words for a long wait. They change once a second, so that drawing leaves the solver its time."""
        return f"working… {self._waited:.0f} s" if self._waited > SLOW_SECONDS else ""

    def settle(self) -> None:
        """Wait until all that was asked for is done."""
        while self._job is not None or self._stale:
            self.tick(0.0, patience=0.2)

    def _order(self) -> None:
        if due := int(self._credit):
            self._credit -= due
            self._send(lambda activity: setattr(activity, "owed", max(activity.owed, due)))
        if self._stale:
            tuning = Tuning(self._settings["exploration"], self._settings["step_size"])
            activity = self.mode.methods[self.method]
            self._job = self._engine.start(
                Order(self.draft, activity, self.method, tuning, self._commands, self.running)
            )
            self._commands, self._stale = [], False

    def _accept(self, answer: Answer) -> None:
        if answer.world.mdp.states is not self.mdp.states:
            self.hovered, self.pinned = None, answer.world.state_like(self.pinned, self.mdp)
        self.answer = answer
        self.running &= self._stale or not answer.finished
        self._stale |= answer.busy
        if answer.trouble:
            self.say(answer.trouble)

    def _send(self, command: Callable[[Activity], object]) -> None:
        self._commands.append(command)
        self._stale = True

    def say(self, notice: str) -> None:
        self.notice, self._notice_ends = notice, self.clock + NOTICE_SECONDS

    # Running

    def open_in(self, mode: str | None, method: str | None) -> None:
        """A method implies its mode."""
        owners = {method: name for name, offered in self.modes.items() for method in offered.methods}
        self.set_mode(mode or (owners[_checked("algorithm", method, owners)] if method else self.mode_name))
        if method:
            self.set_method(method)

    def set_mode(self, name: str) -> None:
        self.mode_name = _checked("mode", name, self.modes)
        self.view = self.view if self.view in self.mode.views else "values"
        self.running, self._credit, self._commands, self._stale = False, 0.0, [], True

    def next_mode(self) -> None:
        self.set_mode(_after(self.mode_name, self.modes))

    def set_method(self, method: str) -> None:
        self._methods[self.mode_name] = _checked("algorithm", method, self.mode.methods)
        self.set_mode(self.mode_name)

    def next_method(self, step: int = 1) -> None:
        self.set_method(_after(self.method, self.mode.methods, step))

    def toggle_running(self) -> None:
        if self.running:
            self._send(lambda activity: setattr(activity, "owed", 0))
        elif self.answer.finished:
            self.restart()
        self.running = not self.running
        self._credit = float(self.running)

    def step(self, count: int = 1) -> None:
        if self.running:
            self.toggle_running()
        self._send(lambda activity: setattr(activity, "owed", activity.owed + count))

    def restart(self) -> None:
        self._send(lambda activity: activity.restart())

    def choose(self, choice: int) -> None:
        """Take an action when playing; start from a state when flowing."""
        seen = self.mdp.states

        def command(activity: Activity) -> None:
            if activity.world.mdp.states is seen:  # or an edit has given the number another meaning
                activity.choose(choice)

        self._send(command)

    @property
    def selected_action(self) -> int:
        """The action that Enter takes: the one selected, or the nearest that is legal."""
        return min(self._legal_actions(), key=lambda action: abs(action - self._selected))

    def select_action(self, step: int) -> None:
        self._selected = _after(self.selected_action, self._legal_actions(), step)

    def _legal_actions(self) -> list[int]:
        return self.mdp.legal[self.answer.report.sheet.scene.agent or 0].nonzero()[0].tolist()

    # Looking

    def set_view(self, view: str) -> None:
        self.view = _checked("view", view, self.mode.views)

    def next_view(self) -> None:
        self.view = _after(self.view, self.mode.views)

    def toggle_compare(self) -> None:
        self.compare = not self.compare

    # Sliders

    def sliders(self) -> list[str]:
        """The names of those that apply now."""
        model = [] if self.answer.world.subject.chain is not None else ["discount"]
        model += ["slip", "living_reward"] if self.draft.grid else []
        tuning = self.mode.sliders if issubclass(self.mode.methods[self.method], Learning) else ()
        return [*(["speed"] if self.mode.speed else []), *tuning, *model]

    def value_of(self, slider: str) -> Any:
        rules = self.draft.grid.rules if self.draft.grid else None
        model = {"slip": sum(rules.slip) / 2, "living_reward": rules.living_reward} if rules else {}
        return (
            self._settings | model | {"speed": self._speeds[self.mode_name], "discount": self.draft.discount}
        )[slider]

    def set_value(self, slider: str, value: Any) -> None:
        if value == self.value_of(slider):
            return
        match slider:
            case "speed":
                self._speeds[self.mode_name] = value
            case "discount":
                self._change(replace(self.draft, discount=value))
            case "slip":
                self._change(self.draft.with_rules(slip=(value, value)))
            case "living_reward":
                self._change(self.draft.with_rules(living_reward=float(value)))
            case _:
                self._settings[slider] = value

    def nudge(self, slider: str, steps: int) -> None:
        stops, place = SLIDERS[slider].stops, SLIDERS[slider].place_of(self.value_of(slider))
        self.begin_edit()
        self.set_value(slider, stops[min(max(place + steps, 0), len(stops) - 1)])

    # Editing

    def set_brush(self, brush: str | None) -> None:
        self.brush = brush

    def next_brush(self) -> None:
        self.brush = _after(self.brush, [None, *BRUSHES])

    @property
    def brush_pays(self) -> bool:
        return self.brush in PAYING_BRUSHES

    def begin_edit(self) -> None:
        """Mark the point that `undo` goes back to: a whole drag is one edit."""
        if not self._history or self._history[-1] is not self.draft:
            self._history.append(self.draft)

    def paint(self, cells: list[Cell], brush: str) -> None:
        try:
            self._change(self.draft.painted(cells, brush, self.value_of("amount")))
        except ValueError as error:
            self.say(f"Not changed: {error}")

    def undo(self) -> None:
        while self._history:
            if (earlier := self._history.pop()) is not self.draft:
                self._change(earlier)
                return
        self.say("There is nothing to undo.")

    def _change(self, draft: Draft) -> None:
        self._stale |= draft is not self.draft
        self.draft = self._engine.wanted = draft

    @property
    def unsaved(self) -> bool:
        return not self.draft.same_map(self._saved)

    def free_path(self, suffix: str) -> Path:
        """A name in the working folder that no file has."""
        stem = re.sub(r"[^\w.-]+", "-", self.name).strip(".-")[:80] or "problem"
        paths = (Path(f"{stem}-{count}{suffix}") for count in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def save(self) -> None:
        """Write the map to a new file, and to that same file from then on."""
        path = self.map_path or self.free_path(".txt")
        try:
            with atomic_write(path) as file:
                file.write(self.draft.text().encode())
        except OSError as error:
            self.say(f"Not saved: {error}")
            return
        self.map_path, self._saved = path, self.draft
        self.say(f"Saved the map as {path}")

    # Leaving

    def quit(self) -> None:
        """Close, unless there are edits to ask about."""
        self.quitting = self.unsaved
        self.closed = not self.quitting

    def save_and_quit(self) -> None:
        self.save()
        self.quitting, self.closed = False, not self.unsaved

    def discard_and_quit(self) -> None:
        self._saved = self.draft
        self.quit()

    def stay(self) -> None:
        self.quitting = False
