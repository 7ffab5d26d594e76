"""The worker's pen: commits events and keeps the fold of them, for all of its threads."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ipo_tui.run.commands import Ack
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.fold import advance
from ipo_tui.run.records import Asked, Event, Record, RunStatus
from ipo_tui.run.state import RunState

Events = Sequence[Event] | Callable[[RunState], Sequence[Event]]


@dataclass
class _Draft:
    """Records that only their own thread sees, until they are committed."""

    state: RunState
    records: list[Record] = field(default_factory=list)
    done: tuple[int, Ack] | None = None

    def add(self, command: int | None, events: Events, ack: Ack | None) -> tuple[int, ...]:
        state, records = self.state.copy(), []
        for event in events(self.state) if callable(events) else events:
            step = state.steps_done + 1 if isinstance(event, Asked) else len(state.steps)
            records.append(Record(state.last.seq + 1, time.time(), step, event))
            advance(state, records[-1])
        made = tuple(record.seq for record in records)
        self.state, self.records = state, self.records + records
        if command is not None:
            self.done = command, replace(ack or Ack(), records=made)
        return made


class StoredJournal:
    def __init__(self, database: RunDatabase) -> None:
        self._database, self.folder = database, database.folder
        self._lock = threading.Lock()
        self._state = database.state()
        self._drafts: dict[int, _Draft] = {}  # by thread

    def state(self) -> RunState:
        draft = self._drafts.get(threading.get_ident())
        return draft.state if draft else self._state  # replaced on each commit, never changed

    @property
    def running(self) -> bool:
        return self._state.run.status is RunStatus.RUNNING

    def append(self, events: Events) -> tuple[int, ...]:
        return self.settle(None, events)

    def settle(self, command: int | None, events: Events, ack: Ack | None = None) -> tuple[int, ...]:
        """Commit the events with the acknowledgement of `command`, which by default names their records."""
        if draft := self._drafts.get(threading.get_ident()):
            return draft.add(command, events, ack)
        with self._lock:
            made = (draft := _Draft(self._state)).add(command, events, ack)
            self._commit(draft)
            return made

    def atomically(self, work: Callable[[], None]) -> None:
        """Commit all that `work` appends in one transaction, or nothing if it raises.

        No lock is held meanwhile, so that a paid reply can be stored. If one is, the work is done again.
        """
        while True:
            draft = self._drafts[threading.get_ident()] = _Draft(start := self._state)
            try:
                work()
            finally:
                del self._drafts[threading.get_ident()]
            with self._lock:
                if self._state.last.seq == start.last.seq:
                    self._commit(draft)
                    return

    def _commit(self, draft: _Draft) -> None:
        if draft.records or draft.done:
            self._database.append(draft.records, draft.done)
        self._state = draft.state
