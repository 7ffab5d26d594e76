"""A run's SQLite file: its records, its commands and a small table of live values."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlite_utils import Database

from ipo_tui.errors import UserError
from ipo_tui.history.codec import COMMANDS, EVENTS, VERSION
from ipo_tui.history.commands import Ack, Command
from ipo_tui.history.events import Record
from ipo_tui.store.schema import MIGRATIONS

T = TypeVar("T")


class RunDatabase:
    """One connection, which threads take turns on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.folder = path.parent
        self._lock = threading.RLock()
        # SQLite gives its journal files the mode of the database.
        if not path.exists():
            path.touch(mode=0o600)
        with self._explained():
            connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db = Database(connection, execute_plugins=False)
            self._migrate()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def records(self, after: int = 0) -> list[Record]:
        rows = self._query(
            "SELECT seq, time, step, kind, version, payload FROM records WHERE seq > ? ORDER BY seq", after
        )
        if not rows and not after:
            raise UserError(f"Cannot use {self._path}: it holds no records.")
        with self._explained():
            return [
                Record(seq, at, step, EVENTS.decode(kind, payload, version))
                for seq, at, step, kind, version, payload in rows
            ]

    def append(self, records: Sequence[Record], done: tuple[int, Ack] | None = None) -> None:
        """Commit the records, and with them the acknowledgement of the command that made them."""
        with self._writing():
            for record in records:
                kind, payload = EVENTS.encode(record.event)
                self._db.execute(
                    "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
                    [record.seq, record.time, record.step, kind, VERSION, payload],
                )
            if done:
                self._db.execute("UPDATE commands SET ack = ? WHERE id = ?", [_json(done[1]), done[0]])

    def send(self, command: Command) -> int:
        sql = "INSERT INTO commands (time, kind, payload) VALUES (?, ?, ?) RETURNING id"
        kind, payload = COMMANDS.encode(command)
        try:
            COMMANDS.decode(kind, payload)  # or no worker could get past it
        except msgspec.DecodeError as error:
            raise UserError(f"Cannot {kind} that: {error}.") from error
        with self._writing():
            return int(self._query(sql, time.time(), kind, payload)[0][0])

    def waiting(self, after: int = 0) -> list[tuple[int, Command]]:
        sql = "SELECT id, kind, payload FROM commands WHERE ack IS NULL AND id > ? ORDER BY id"
        return [(id_, COMMANDS.decode(kind, payload)) for id_, kind, payload in self._query(sql, after)]

    def ack(self, command: int) -> Ack | None:
        [(ack,)] = self._query("SELECT ack FROM commands WHERE id = ?", command)
        return msgspec.json.decode(ack, type=Ack) if ack else None

    def put(self, key: str, value: object) -> None:
        with self._writing():
            self._db.execute("INSERT OR REPLACE INTO live VALUES (?, ?)", [key, _json(value)])

    def get(self, key: str, shape: type[T]) -> T | None:
        rows = self._query("SELECT value FROM live WHERE key = ?", key)
        return msgspec.json.decode(rows[0][0], type=shape) if rows else None

    def take(self, prefix: str, shape: type[T]) -> dict[str, T]:
        """Remove and return the live values whose keys begin with `prefix`."""
        if not self.has(prefix):
            return {}
        with self._writing():
            rows = self._query("DELETE FROM live WHERE key GLOB ? RETURNING key, value", f"{prefix}*")
        return {key.removeprefix(prefix): msgspec.json.decode(value, type=shape) for key, value in rows}

    def has(self, prefix: str) -> bool:
        return bool(self._query("SELECT 1 FROM live WHERE key GLOB ?", f"{prefix}*"))

    def _migrate(self) -> None:
        applied = {each.name for each in MIGRATIONS.applied(self._db)}
        if applied - {each.name for each in MIGRATIONS.pending(Database(memory=True))}:
            raise UserError(f"A newer ipo-tui wrote {self._path}; upgrade to open it.")
        if MIGRATIONS.pending(self._db):
            self._db.enable_wal()
            with self._writing():
                MIGRATIONS.apply(self._db)

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        # A deferred transaction cannot wait for another writer once it has read.
        with self._lock, self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db.conn:
                yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # Without room for its shared memory, SQLite reports an I/O error.
            if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and is_full(self._path.parent)):
                raise UserError(
                    f"The disk that holds {self._path} is full; free some space, as `ipo-tui cache clear` "
                    "may, and resume. What the run has stored is safe."
                ) from error
            raise UserError(f"Cannot use {self._path}: {error}.") from error


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 2**16


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
