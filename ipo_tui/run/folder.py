"""A run's folder: its database, its locks and the worker's log."""

import os
import re
import socket
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ipo_tui.errors import Unwritable, UserError
from ipo_tui.paths import runs_folder
from ipo_tui.run import locks
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.records import Record, RunStatus
from ipo_tui.run.state import RunState

NAME = re.compile(r"\w[\w .+=@,-]{0,79}")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named(cls, name: str) -> "RunFolder":
        folder = cls(runs_folder() / name)
        if not NAME.fullmatch(name) or not folder.database.exists():
            raise UserError(f"There is no run named {name!r}; `ipo-tui runs` lists them.")
        return folder

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def database(self) -> Path:
        return self.path / "run.db"

    @property
    def log(self) -> Path:
        return self.path / "worker.log"

    @property
    def other_host(self) -> str | None:
        return locks.other_host(self.path)

    def open(self) -> RunDatabase:
        with ExitStack() as opening:
            if mark := locks.mark_host(self.path):  # first, so that of two hosts at least one sees the other
                opening.enter_context(mark)
            self._refuse_if_elsewhere()
            database = RunDatabase(self.database)
            database.closing = opening.pop_all()
        return database

    def reader(self) -> RunDatabase:
        """Also opens a run on a full disk or in a read-only folder. Writing to it then fails."""
        try:
            return self.open()
        except Unwritable:
            self._refuse_if_elsewhere()
            return RunDatabase(self.database, detached=True)

    def records(self) -> list[Record]:
        with closing(self.reader()) as database:
            return database.records()

    def state(self) -> RunState:
        with closing(self.reader()) as database:
            return database.state()

    def status(self, state: RunState) -> RunStatus:
        if state.run.status is RunStatus.RUNNING and not self.locked:
            return RunStatus.INTERRUPTED
        return state.run.status

    @property
    def locked(self) -> bool:
        return locks.is_held_exclusively(self.path / "lock")

    def lock(self) -> TextIO | None:
        """The worker's lock, held until the file is closed; None if another worker has it."""
        if file := locks.acquire(self.path / "lock", exclusive=True, patient=True):
            file.truncate(0)
            with suppress(OSError):  # a full disk. Only the first release relies on the name.
                os.write(file.fileno(), socket.gethostname().encode())
        return file

    def client_lock(self, alone: bool = False) -> TextIO:
        """Held by every client until it closes the file, and `alone` by one that moves the folder."""
        if file := locks.acquire(self.path / "clients", exclusive=alone):
            return file
        raise UserError(f"The run {self.name!r} is in use by another screen or command; end that first.")

    def _refuse_if_elsewhere(self) -> None:
        # SQLite's write-ahead log is shared memory, which does not cross hosts on NFS.
        if host := self.other_host:
            raise UserError(
                f"The run {self.name!r} is open on {host}; use it there, or wait until it is idle."
            )
