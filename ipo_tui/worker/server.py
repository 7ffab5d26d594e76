"""The worker: runs each of a run's operations in its lane, and keeps the search moving."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import cast

import msgspec

from ipo_tui.errors import Cancelled, OutOfMemory, Unwritable, UserError, memory_advice
from ipo_tui.llm.specs import redact
from ipo_tui.operations.base import Analysis, Change, Operation, Output, Priority, decode
from ipo_tui.operations.context import Context
from ipo_tui.operations.refit import update
from ipo_tui.operations.search import Go, Quit
from ipo_tui.run.database import Ack, Command
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.journal import StoredJournal
from ipo_tui.run.listing import store_overview
from ipo_tui.run.records import Event, RunStatus, StatusChanged
from ipo_tui.run.state import RunState
from ipo_tui.search.intake import Scorers
from ipo_tui.search.models import KeptModels, Models
from ipo_tui.search.stop_rules import why_over_budget
from ipo_tui.search.strategy import Search
from ipo_tui.settings import is_service
from ipo_tui.worker.lanes import Lane, Lanes, Task

HEARTBEAT = "heartbeat"
IDLE_SECONDS = 300.0
_POLL, _BEAT, _OVERVIEW = 0.02, 0.2, 1.0  # seconds


@dataclass(frozen=True)
class Heartbeat:
    pid: int
    doing: str = ""
    done: int = 0
    total: int = 0
    memory: int | None = None  # bytes held on the device
    notices: tuple[str, ...] = ()
    left: bool = False  # the worker ended of its own accord
    loaded: bool = False  # the model is there


class Worker:
    """The caller holds the run's lock, and calls `turn` in a loop. Only a `searching` worker takes steps."""

    def __init__(self, folder: RunFolder, searching: bool, kept: KeptModels | None = None) -> None:
        self._database = folder.open()
        self.searching = searching
        self.journal = StoredJournal(self._database)
        self.lanes = Lanes(lambda: not self.models.thread_safe)
        self.models = Models(self.journal, self.lanes.progress, kept)
        self._search = Search(
            self.journal, self.models.sources, self._scorers, self.lanes.progress, self._moved
        )
        self._beat = Heartbeat(os.getpid())
        self._quitting = self._stale = False
        self._taken = self._overview_seq = 0
        self._beat_at = self._overview_at = 0.0

    def __enter__(self) -> "Worker":
        self._database.put(HEARTBEAT, self._beat)
        for lane in self.lanes.all:
            lane.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, _: object, __: TracebackType | None) -> None:
        for lane in self.lanes.all:
            lane.close()
        deadline = time.monotonic() + 5  # for a lane to finish the batch or the commit that it is in
        for lane in self.lanes.all:
            lane.join(max(0, deadline - time.monotonic()))
        with closing(self._database), suppress(Unwritable):
            if kind in (None, KeyboardInterrupt):
                self._store_overview()
                self._database.put(HEARTBEAT, replace(self._beat, left=True))

    @property
    def busy(self) -> bool:
        return (self.searching and self.journal.running) or any(lane.busy for lane in self.lanes.all)

    @property
    def may_exit(self) -> bool:
        """The worker was told to quit or must be replaced, and has served all operations."""
        serving = any(lane.busy for lane in self.lanes.all if lane is not self.lanes.search)
        return (self._quitting or self._stale) and not serving

    def turn(self) -> None:
        """Takes new operations, starts the search's next move if one is due, and reports progress."""
        for lane in self.lanes.all:
            if lane.crash:
                raise lane.crash
        for command in self._database.waiting(self._taken):
            self._taken = command.id
            with suppress(Cancelled):  # withdrawn meanwhile
                _guarded(partial(self._take, command), partial(self._refuse, command))
        if self.searching and not self.lanes.search.busy and self.journal.running:
            self.prepare()
            self._add(
                self.lanes.search, self._search.move, partial(self._halt, RunStatus.PAUSED), self._move_wanted
            )
        with suppress(Unwritable):  # these are no history, and must not fail an operation that is committed
            self._report()
            if time.monotonic() - self._overview_at > _OVERVIEW:
                self._store_overview()
        time.sleep(_POLL)

    def prepare(self) -> None:
        """Loads the model and fits the first classifier, in the background.

        A run that has embedded nothing first checks an LLM that the user named. `auto` is settled afterwards.
        """

        def work() -> None:
            state = self.journal.state()
            if state.context is None and state.settings.llm != "auto":
                self.models.check_language_models()
            self._update()
            if state.settings.llm == "auto":
                self.models.choose_llm()
                self.models.check_language_models()
            self.journal.append(_recovered)

        self._add(
            self.lanes.interactive, work, partial(self._halt, RunStatus.FAILED), lambda: not self._quitting
        )

    def _take(self, command: Command) -> None:
        operation = decode(command.kind, command.payload)
        self._quitting = isinstance(operation, Quit)
        if isinstance(operation, Go):
            self._stale = False
        self._schedule(command, operation, [])

    def _schedule(self, command: Command, operation: Operation[object], notes: list[str]) -> None:
        """Operations pass through the interactive lane in order, so each sees the changes sent before it."""
        work, refuse = partial(self._carry_out, command, operation, notes), partial(self._refuse, command)

        def wanted() -> bool:
            return not self._database.is_withdrawn(command.id)

        def wanted_in_background() -> bool:
            if quitting := self._quitting:
                refuse(UserError("The run was stopped before this was done."))
            return not quitting and wanted()

        def hand_on() -> None:
            if not isinstance(operation, Output):
                self._update()
            lane = self.lanes.test if operation.priority is Priority.TEST else self.lanes.analysis
            self._add(lane, work, refuse, wanted_in_background)

        if operation.priority is Priority.AT_ONCE:
            work()
        else:
            self._add(
                self.lanes.interactive,
                work if operation.priority is Priority.INTERACTIVE else hand_on,
                refuse,
                wanted,
            )

    def _carry_out(self, command: Command, operation: Operation[object], notes: list[str]) -> None:
        """Runs the operation, and commits what it records together with its result."""
        context = Context(self.journal, self.models, self.lanes.progress, notes.append, Path(command.cwd))

        def acknowledge(result: object) -> None:
            result = list(result) if isinstance(result, Iterator) else result
            finding = [cast(Event, result)] if isinstance(operation, Analysis) else []
            ack = Ack(msgspec.to_builtins(result), notes=tuple(dict.fromkeys(notes)))
            self.journal.append(finding, (command.id, ack))

        def change() -> None:
            before, result = _fitted_to(context.state), operation.run(context)
            while isinstance(result, Operation):
                result = result.run(context)
            # What starts the search needs no refit here, since each move begins with one.
            if operation.priority is not Priority.AT_ONCE and _fitted_to(context.state) != before:
                self._update()
            acknowledge(result)

        if isinstance(operation, Change):
            self.journal.atomically(change)
        elif isinstance(result := operation.run(context), Operation):
            self._schedule(command, result, notes)
        else:
            acknowledge(result)

    def _refuse(self, command: Command, error: Exception) -> None:
        self.journal.append([], (command.id, Ack(error=explain(error))))

    def _update(self) -> None:
        update(self.journal, self.models, self.lanes.progress)

    def _scorers(self) -> Scorers:
        self.lanes.progress("Scoring")
        return self.models.scoring().scorers

    def _moved(self) -> None:
        self._add(self.lanes.interactive, self._update, partial(self._halt, RunStatus.PAUSED))
        self.lanes.progress("Estimating")  # waits for that update

    def _move_wanted(self) -> bool:
        """A pause takes effect at once, but a reply that is paid for is still stored when it comes."""
        return self.journal.running or self.models.paid_reply_due

    def _halt(self, status: RunStatus, error: Exception) -> None:
        """Stops the search for an error. `status` is for one that the user can mend."""
        state, mendable = self.journal.state(), isinstance(error, UserError)
        spent = mendable and str(error) == why_over_budget(state)
        status = status if mendable else RunStatus.FAILED
        if isinstance(error, OutOfMemory):
            status, self._stale = RunStatus.PAUSED, True  # a worker that leaves frees all that it holds
        self.journal.append([StatusChanged(status, explain(error), mendable=mendable and not spent)])
        # A key or an address is mended in the person's shell, whose environment only a new worker gets.
        if not spent and any(map(is_service, (state.settings.llm, state.captioner))):
            self._stale = True

    @staticmethod
    def _add(
        lane: Lane,
        work: Callable[[], None],
        failed: Callable[[Exception], None],
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        lane.add(Task(partial(_guarded, work, failed), wanted))

    def _store_overview(self) -> None:
        state = self.journal.state()
        if state.last.seq != self._overview_seq:
            store_overview(self._database, state)
            self._overview_seq, self._overview_at = state.last.seq, time.monotonic()

    def _report(self) -> None:
        if time.monotonic() - self._beat_at < _BEAT:
            return
        models = self.models
        beat = Heartbeat(
            self._beat.pid,
            *self.lanes.doing,
            models.memory_held(),
            models.notices,
            loaded=bool(models.loaded),
        )
        self._beat_at = time.monotonic()
        if beat != self._beat:
            self._beat = beat
            self._database.put(HEARTBEAT, beat)


def serve_until_idle(folder: RunFolder, idle: float = IDLE_SECONDS) -> None:
    """The detached worker's whole life. Returns at once if another worker holds the run."""
    while lock := folder.lock():
        with lock, Worker(folder, searching=True) as worker:
            worker.turn()
            if worker.journal.state().context is None and not worker.journal.running:
                worker.prepare()
            active = time.monotonic()
            while not worker.may_exit and time.monotonic() - active < idle:
                worker.turn()
                active = time.monotonic() if worker.busy else active
        # An operation may have come just before the lock was free, from a client that has since left.
        with closing(folder.open()) as database:
            if not database.waiting():
                return


def explain(error: Exception) -> str:
    """One line for the user. An error that they cannot mend also goes to the log, with its traceback."""
    if isinstance(error, UserError):
        return redact(str(error))
    print(redact("".join(traceback.format_exception(error))), file=sys.stderr, flush=True)
    return redact(f"{type(error).__name__}: {error}").splitlines()[0]


def _guarded(work: Callable[[], None], failed: Callable[[Exception], None]) -> None:
    try:
        with memory_advice():
            work()
    except Exception as error:
        failed(error)


def _fitted_to(state: RunState) -> tuple[object, ...]:
    return state.best, state.classes, state.steering.edits, state.uses_examples, state.settings.score


def _recovered(state: RunState) -> list[Event]:
    return [StatusChanged(RunStatus.PAUSED)] if state.run.status is RunStatus.FAILED else []
