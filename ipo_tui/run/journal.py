"""The worker's journal: commits events and keeps their fold, for all of the worker's threads."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ipo_tui.run.database import Ack, RunDatabase
from ipo_tui.run.fold import advance
from ipo_tui.run.records import Asked, Event, Record, RunStatus
from ipo_tui.run.state import RunState

Events = Sequence[Event] | Callable[[RunState], Sequence[Event]]


@dataclass
class _Transaction:
    """Records that only their own thread sees, until they are committed."""

    state: RunState
    records: list[Record] = field(default_factory=list)
    done: tuple[int, Ack] | None = None

    def add(self, events: Events, done: tuple[int, Ack] | None) -> tuple[int, ...]:
        state, records = self.state.copy(), []
        for event in events(self.state) if callable(events) else events:
            step = state.steps_done + 1 if isinstance(event, Asked) else len(state.steps)
            records.append(Record(state.last.seq + 1, time.time(), step, event))
            advance(state, records[-1])
        made = tuple(record.seq for record in records)
        self.state, self.records = state, self.records + records
        self.done = done or self.done
        return made


class StoredJournal:
    def __init__(self, database: RunDatabase) -> None:
        self._database, self.folder = database, database.folder
        self._lock = threading.Lock()
        self._state = database.state()
        self._open: dict[int, _Transaction] = {}  # by thread

    def state(self) -> RunState:
        transaction = self._open.get(threading.get_ident())
        return transaction.state if transaction else self._state  # replaced on each commit, never changed

    @property
    def running(self) -> bool:
        return self._state.run.status is RunStatus.RUNNING

    def append(self, events: Events, done: tuple[int, Ack] | None = None) -> tuple[int, ...]:
        """Commits the events, with the acknowledgement of the command `done`, and gives their `seq`."""
        if transaction := self._open.get(threading.get_ident()):
            return transaction.add(events, done)
        with self._lock:
            made = (transaction := _Transaction(self._state)).add(events, done)
            self._commit(transaction)
            return made

    def atomically(self, work: Callable[[], None]) -> None:
        """Commit all that `work` appends in one transaction, or nothing if it raises.

        No lock is held meanwhile, so that a paid reply can be stored. If another thread commits in that
        time, `work` is called again.
        """
        while True:
            transaction = self._open[threading.get_ident()] = _Transaction(start := self._state)
            try:
                work()
            finally:
                del self._open[threading.get_ident()]
            with self._lock:
                if self._state.last.seq == start.last.seq:
                    self._commit(transaction)
                    return

    def _commit(self, transaction: _Transaction) -> None:
        if transaction.records or transaction.done:
            self._database.append(transaction.records, transaction.done)
        self._state = transaction.state
