"""The work behind the picture. It runs on a thread of its own, so that no solve can freeze the window."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from agents.planning.solve import solve
from ozgym.viewer.activities.base import Activity, Report, Sheet, Subject, Tuning, World
from ozgym.viewer.draft import Draft

SECONDS_BETWEEN_REPORTS = 0.04
# A shorter solve is finished even if the draft has moved on, so that the picture follows a drag.
SECONDS_BEFORE_GIVING_UP = 0.25


class _SupersededError(Exception):
    """The draft that is being solved is no longer the user's."""


class Order(NamedTuple):
    """All that the engine needs to know of a session, at one moment."""

    draft: Draft
    activity: type[Activity]
    method: str
    tuning: Tuning
    commands: list[Callable[[Activity], object]]
    running: bool


class Answer(NamedTuple):
    """``busy`` asks for another order, to go on with."""

    world: World
    report: Report
    steps: int = 0
    busy: bool = False
    finished: bool = False
    trouble: str = ""


class Engine:
    """Keeps the model, its optimum and each method's progress. It takes one order at a time.

    Attributes:
        wanted: the user's latest draft. It may be set at any time, and ends a long solve of an older one.
    """

    def __init__(self, subject: Subject, draft: Draft) -> None:
        self.wanted = draft
        self.draft: Draft | None = None
        self.world = World(subject, draft.original)
        self.activities: dict[str, Activity] = {}

    def start(self, order: Order) -> Future[Answer]:
        """A daemon thread, unlike an executor's, does not keep a user who quits waiting for a solve."""
        future: Future[Answer] = Future()

        def work() -> None:
            try:
                future.set_result(self.answer(order))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    def answer(self, order: Order) -> Answer:
        trouble, draft = "", order.draft
        while draft is not self.draft:
            try:
                trouble = self._rebuild(draft)
            except _SupersededError:
                draft = self.wanted
        try:
            activity = self._advance(order)
            report = activity.report(at_rest=not (order.running or activity.owed))
        except ValueError as error:
            self.activities.pop(order.method, None)
            report = Report(Sheet("Nothing to show"), self.world.optimum_sheet, note=str(error))
            return Answer(self.world, report, finished=True, trouble=trouble or str(error))
        return Answer(self.world, report, activity.count, activity.owed > 0, activity.finished, trouble)

    def _rebuild(self, draft: Draft) -> str:
        """Build and solve the draft's model; return why it has no optimum, if it has none."""
        subject, deadline = self.world.subject, time.monotonic() + SECONDS_BEFORE_GIVING_UP
        same_rules = self.draft is not None and draft.grid is self.draft.grid
        mdp = self.world.mdp.with_discount(draft.discount) if same_rules else draft.build()

        def check(_: float) -> None:
            if draft is not self.wanted and time.monotonic() > deadline:
                raise _SupersededError

        optimum, trouble = None, ""
        try:
            optimum = solve(mdp, progress=check) if subject.chain is None else None
        except ValueError as error:
            trouble = f"No optimum: {error}"
        self.draft, self.world = draft, World(subject, mdp, optimum)
        return trouble

    def _advance(self, order: Order) -> Activity:
        if order.method not in self.activities:
            self.activities[order.method] = order.activity(self.world, order.method)
        activity = self.activities[order.method]
        if activity.world is not self.world:
            activity.move_to(self.world)
        activity.tuning = order.tuning
        for command in order.commands:
            command(activity)
        deadline = time.monotonic() + SECONDS_BETWEEN_REPORTS
        while activity.owed and time.monotonic() < deadline:
            taken = 0 if activity.finished else activity.advance(activity.owed)
            activity.count += taken
            activity.owed = activity.owed - taken if taken else 0
        return activity
