"""A client's end of a run: sends operations, follows the records, and sees that a worker is there."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from ipo_tui.errors import UserError, memory_advice
from ipo_tui.operations.base import Operation, Output, Preview
from ipo_tui.operations.context import Changed, Context
from ipo_tui.operations.search import Pause
from ipo_tui.prompts.protocols import Progress
from ipo_tui.run.database import is_full
from ipo_tui.run.fold import advance
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.journal import StoredJournal
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import RunState
from ipo_tui.search.models import KeptModels, Models
from ipo_tui.worker.server import HEARTBEAT, Heartbeat, Worker

R = TypeVar("R")


@dataclass(frozen=True)
class Caller:
    """How a caller hears of the work, and the models that it keeps between operations."""

    progress: Progress
    note: Callable[[str], None]  # gets each warning
    watch: Callable[[RunState], None]  # gets the state whenever there are new records
    kept: KeptModels


@dataclass(frozen=True)
class _Sent:
    operation: Operation[Any]
    then: Callable[[Any], None]
    failed: Callable[[UserError], None]


class Link:
    """While a link is open, the run cannot be renamed or deleted."""

    def __init__(self, folder: RunFolder, note: Callable[[str], None] = lambda _: None) -> None:
        self.folder, self._note = folder, note
        with ExitStack() as opening:
            opening.enter_context(folder.client_lock())
            self.database = opening.enter_context(closing(folder.open()))
            self.state = self.database.state()
            self._opened = opening.pop_all()
        self.death: str | None = None  # why the worker ended, if it did not mean to
        self._sent: dict[int, _Sent] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._watching = False
        self._log_start = 0

    def close(self) -> None:
        """Changes and analyses that were sent are still carried out. Previews and outputs are withdrawn."""
        with self._opened:
            self.withdraw(Preview, Output)

    @property
    def waiting(self) -> list[Operation[Any]]:
        """The operations that were sent and have not ended."""
        return [each.operation for each in self._sent.values()]

    def send(
        self, operation: Operation[R], then: Callable[[R], None], failed: Callable[[UserError], None]
    ) -> None:
        """Returns at once. `poll` later calls `then` with the result, or `failed` with the refusal."""
        if isinstance(operation, Preview):
            self.withdraw(type(operation))
        try:
            self._sent[self.database.send(operation)] = _Sent(operation, then, failed)
        except UserError as error:  # such as a full disk
            failed(error)
        else:
            self.death = None  # asking for something is asking for a worker

    def withdraw(self, *kinds: type[Operation[Any]]) -> None:
        """Cancels the waiting operations of these kinds. Their callbacks are never called."""
        self._forget([id_ for id_, each in self._sent.items() if isinstance(each.operation, kinds)])

    def poll(self) -> None:
        """For a screen to call often: starts a detached worker if one is needed, and collects results."""
        self.supervise_worker()
        self.collect()

    def collect(self) -> None:
        """Folds new records into `state`, and calls back for each operation that has ended."""
        ended = [(id_, self._sent[id_], ack) for id_ in self._sent if (ack := self.database.ack(id_))]
        self.follow()  # after the acknowledgements are read, so that their records are in the state
        self._forget([id_ for id_, _, _ in ended])
        for _, sent, ack in ended:
            for note in ack.notes:
                self._note(note)
            if ack.error:
                sent.failed(UserError(ack.error))
            else:
                sent.then(sent.operation.result_from(ack.result))

    def _forget(self, ids: list[int]) -> None:
        for id_ in ids:
            del self._sent[id_]
        with suppress(UserError):  # on a full disk the rows stay, and harm nobody
            self.database.withdraw(ids)

    def follow(self) -> bool:
        """Folds the new records into `state`, and says whether there were any."""
        records = self.database.records(after=self.state.last.seq)
        for record in records:
            advance(self.state, record)
        return bool(records)

    def heartbeat(self) -> Heartbeat | None:
        beat = self.database.get(HEARTBEAT, Heartbeat)
        return beat if beat and not beat.left and self.folder.locked else None

    @property
    def starting(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def supervise_worker(self) -> None:
        """Notice a worker's death; otherwise start one whenever work waits and the lock is free."""
        if self.folder.locked or self.starting:
            self._watching, self.death = True, None
            return
        if self._watching:
            self._watching = False
            self.death = self._cause_of_death()
        self.follow()
        running = self.state.run.status is RunStatus.RUNNING
        if not self.death and (running or self.database.waiting()):
            self.start_worker()

    def start_worker(self) -> None:
        self.death, self._watching = None, True
        if self.folder.locked or self.starting:
            return
        descriptor = os.open(self.folder.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ipo_tui.worker", str(self.folder.path)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # out of the terminal's reach, and of its SIGHUP
            )

    def _cause_of_death(self) -> str | None:
        process, self._process = self._process, None
        code = process.returncode if process else None
        beat = self.database.get(HEARTBEAT, Heartbeat)
        if not code and (beat is None or beat.left):
            return None
        if code and code < 0:
            hint = ", which often means that memory ran out" if -code == signal.SIGKILL else ""
            return f"it was killed by {signal.Signals(-code).name}{hint}"
        if is_full(self.folder.path):  # so its last words may be missing from the log
            return f"the disk that holds {self.folder.path} is full"
        log = self.folder.log.read_bytes()[self._log_start :] if self.folder.log.exists() else b""
        lines = log.decode(errors="replace").strip().splitlines()
        pid = process.pid if process and code else beat.pid if beat else 0
        own = f"worker {pid} stopped: "
        if last_words := [line.removeprefix(own) for line in lines if line.startswith(own)]:
            return last_words[-1]
        if code:
            return lines[-1] if lines else f"it exited with status {code}"
        return "it was killed, by a signal or for lack of memory"


def carry_out(folder: RunFolder, operation: Operation[R], caller: Caller) -> R:
    """Waits for an operation, and for any search that it starts. Raises `UserError` if it is refused.

    The run's worker does the work if there is one, and otherwise this process does.
    """
    if isinstance(operation, Output):
        return cast(R, _read(folder, operation, caller))
    results: list[R] = []
    refusals: list[UserError] = []
    with closing(Link(folder, caller.note)) as link, ExitStack() as stack:
        link.database.wait_for_commands()
        link.send(operation, results.append, refusals.append)
        worker: Worker | None = None
        try:
            while not refusals:
                searching = any(isinstance(each, Changed) and each.searching for each in results)
                going = searching and link.state.run.status is RunStatus.RUNNING
                if results and not going and not (worker and worker.lanes.interactive.busy):
                    break
                if worker is None and not folder.locked and (lock := folder.lock()):
                    stack.enter_context(lock)
                    worker = stack.enter_context(Worker(folder, searching, caller.kept))
                if worker:
                    worker.searching = searching
                    worker.turn()
                else:
                    time.sleep(0.05)
                _report(link, worker, caller)
        except KeyboardInterrupt:
            link.withdraw(Operation)
            if worker and worker.journal.running:
                link.database.send(Pause())
                worker.turn()
            raise
    if refusals:
        raise refusals[0]
    return results[0]


def _report(link: Link, worker: Worker | None, caller: Caller) -> None:
    seen = link.state.last.seq
    link.collect()
    if link.state.last.seq != seen:
        caller.watch(link.state)
    beat = link.heartbeat()
    notices = beat.notices if beat else ()
    for notice in worker.models.notices if worker else notices:
        caller.note(notice)
    if beat and beat.doing:
        caller.progress(beat.doing, beat.done, beat.total)


def _read(folder: RunFolder, operation: Output[R], caller: Caller) -> R:
    """Needs no lock and writes nothing to the run. A result that is an iterator stays lazy."""
    with closing(folder.reader()) as database:
        journal = StoredJournal(database)
    models = Models(journal, caller.progress, caller.kept)
    with memory_advice():
        return cast(R, operation.run(Context(journal, models, caller.progress, caller.note, Path.cwd())))
