"""The worker's main loop: take commands, keep the search moving, and report progress."""

import os
import time
from contextlib import closing, suppress
from dataclasses import replace
from types import TracebackType

from ipo_tui.errors import Cancelled, Unwritable
from ipo_tui.run.codec import QUERIES
from ipo_tui.run.commands import Heartbeat
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.link import HEARTBEAT, QUERY
from ipo_tui.run.listing import store_overview
from ipo_tui.worker.dispatcher import Dispatcher
from ipo_tui.worker.models import Loaded

IDLE_SECONDS = 300.0
_POLL, _BEAT, _OVERVIEW = 0.02, 0.2, 1.0  # seconds


class Worker:
    """Its caller holds the run's lock. Without `searching`, it serves commands and takes no step."""

    def __init__(self, folder: RunFolder, searching: bool, loaded: Loaded | None = None) -> None:
        self._database = folder.open()
        self.dispatcher = Dispatcher(self._database, loaded)
        self.beat = Heartbeat(os.getpid())
        self._searching = searching
        self._served = 0
        self._beat_at = self._overview_at = 0.0
        self._overview_seq = 0

    def __enter__(self) -> "Worker":
        self._database.put(HEARTBEAT, self.beat)
        for lane in self.dispatcher.lanes.all:
            lane.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, _: object, __: TracebackType | None) -> None:
        for lane in self.dispatcher.lanes.all:
            lane.close()
        deadline = time.monotonic() + 5  # for a lane to finish the batch or the commit that it is in
        for lane in self.dispatcher.lanes.all:
            lane.join(max(0, deadline - time.monotonic()))
        with closing(self._database), suppress(Unwritable):
            if kind in (None, KeyboardInterrupt):
                self._store_overview()
                self._database.put(HEARTBEAT, replace(self.beat, left=True))

    @property
    def busy(self) -> bool:
        moving = self._searching and self.dispatcher.journal.running
        return moving or any(lane.busy for lane in self.dispatcher.lanes.all)

    def turn(self) -> None:
        dispatcher = self.dispatcher
        for lane in dispatcher.lanes.all:
            if lane.crash:
                raise lane.crash
        for id_, command in self._database.waiting(self._served):
            with suppress(Cancelled):  # withdrawn meanwhile
                dispatcher.command(id_, command)
            self._served = id_
        for client, (ticket, kind, payload) in self._database.take(QUERY, tuple[int, str, str]).items():
            dispatcher.query(client, ticket, QUERIES.decode(kind, payload))
        if self._searching and not dispatcher.lanes.search.busy and dispatcher.journal.running:
            dispatcher.move()
        with suppress(Unwritable):  # these are no history, and must not fail a command that is committed
            self._report()
            if time.monotonic() - self._overview_at > _OVERVIEW:
                self._store_overview()
        time.sleep(_POLL)

    def _store_overview(self) -> None:
        state = self.dispatcher.journal.state()
        if state.last.seq != self._overview_seq:
            store_overview(self._database, state)
            self._overview_seq, self._overview_at = state.last.seq, time.monotonic()

    def _report(self) -> None:
        if time.monotonic() - self._beat_at < _BEAT:
            return
        models = self.dispatcher.models
        beat = Heartbeat(
            self.beat.pid,
            *self.dispatcher.lanes.doing,
            models.memory_held(),
            models.notices,
            loaded=bool(models.loaded),
        )
        self._beat_at = time.monotonic()
        if beat != self.beat:
            self.beat = beat
            self._database.put(HEARTBEAT, beat)


def serve_until_idle(folder: RunFolder, idle: float = IDLE_SECONDS) -> None:
    while lock := folder.lock():
        with lock, Worker(folder, searching=True) as worker:
            worker.turn()
            if worker.dispatcher.journal.state().context is None and not worker.dispatcher.journal.running:
                worker.dispatcher.prepare()
            active = time.monotonic()
            while not worker.dispatcher.cleared and time.monotonic() - active < idle:
                worker.turn()
                active = time.monotonic() if worker.busy else active
        # A command may have come just before the lock was free, from a client that has since left.
        with closing(folder.open()) as database:
            if not database.waiting():
                return
