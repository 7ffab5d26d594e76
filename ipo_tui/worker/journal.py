"""The worker's pen: commits events and keeps the fold of them, for all of its threads."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ipo_tui.history.commands import Ack
from ipo_tui.history.events import Asked, Event, Record, RunStatus
from ipo_tui.history.fold import advance, fold
from ipo_tui.history.state import RunState
from ipo_tui.store.database import RunDatabase

Events = Sequence[Event] | Callable[[RunState], Sequence[Event]]


class StoredJournal:
    def __init__(self, database: RunDatabase) -> None:
        self._database, self.folder = database, database.folder
        self._lock = threading.Lock()
        self._state = fold(database.records())

    def state(self) -> RunState:
        return self._state  # replaced on each commit, never changed

    @property
    def running(self) -> bool:
        return self._state.run.status is RunStatus.RUNNING

    def append(self, events: Events) -> tuple[int, ...]:
        return self.settle(None, events)

    def settle(self, command: int | None, events: Events, ack: Ack | None = None) -> tuple[int, ...]:
        """Commit the events with the acknowledgement of `command`, which by default names their records."""
        with self._lock:
            state = self._state.copy()
            records = []
            for event in events(self._state) if callable(events) else events:
                step = state.steps_done + 1 if isinstance(event, Asked) else len(state.steps)
                records.append(Record(state.last.seq + 1, time.time(), step, event))
                advance(state, records[-1])
            made = tuple(record.seq for record in records)
            if command is not None:
                self._database.append(records, (command, replace(ack or Ack(), records=made)))
            elif records:
                self._database.append(records)
            self._state = state
            return made
