"""A run's SQLite file: its records, its commands, the prompts' statuses and a few live values."""

import json
import os
import shutil
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlite_utils import Database, Migrations

from ipo_tui.errors import Cancelled, Unwritable, UserError
from ipo_tui.paths import home
from ipo_tui.run import locks
from ipo_tui.run.codec import VERSION, decode_event, encode
from ipo_tui.run.fold import advance, fold
from ipo_tui.run.records import Record, Redone, Undone
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Tuned
from ipo_tui.settings import Settings, is_service

MIGRATIONS = Migrations("ipo_tui")


@MIGRATIONS()
def m001_tables(db: Database) -> None:
    db.table("records").create(
        {"seq": int, "time": float, "step": int, "kind": str, "version": int, "payload": str},
        pk="seq",
        not_null={"time", "step", "kind", "version", "payload"},
    )
    db.table("commands").create({"id": int, "time": float, "kind": str, "payload": str, "ack": str}, pk="id")
    db.execute("CREATE INDEX waiting ON commands (id) WHERE ack IS NULL")
    db.table("live").create({"key": str, "value": str}, pk="key")
    for verb in ("UPDATE", "DELETE"):
        db.execute(
            f"CREATE TRIGGER records_no_{verb.lower()} BEFORE {verb} ON records "
            "BEGIN SELECT RAISE(ABORT, 'records are appended, never changed'); END"
        )


@MIGRATIONS()
def m002_views(db: Database) -> None:
    db.create_view(
        "prompts",
        """
        SELECT seq AS id, step,
            (SELECT group_concat(value, ' | ') FROM json_each(payload, '$.prompt_set.templates')) AS prompt,
            json_array_length(payload, '$.prompt_set.sentences') AS sentences,
            json_extract(payload, '$.score.accuracy') AS accuracy,
            json_extract(payload, '$.score.loss') AS loss,
            json_extract(payload, '$.origin') AS origin,
            json_extract(payload, '$.status') AS first_status,
            json_extract(payload, '$.reason') AS reason,
            json_extract(payload, '$.context') AS context
        FROM records WHERE kind = 'proposed'
        """,
    )
    db.create_view(
        "meta_prompts",
        """
        SELECT seq, step, json_extract(payload, '$.llm') AS llm, json_extract(payload, '$.text') AS text
        FROM records WHERE kind = 'asked'
        """,
    )
    db.create_view(
        "replies",
        """
        SELECT seq, step, json_extract(payload, '$.reply.text') AS text,
            json_extract(payload, '$.reply.input_tokens') AS input_tokens,
            json_extract(payload, '$.reply.output_tokens') AS output_tokens,
            json_extract(payload, '$.usd') AS usd
        FROM records WHERE kind = 'replied'
        """,
    )


@MIGRATIONS()
def m003_statuses_and_evaluations(db: Database) -> None:
    """A status takes the whole fold to tell, so `RunDatabase` keeps it in a table as it appends."""
    db.table("statuses").create({"id": int, "status": str}, pk="id", not_null={"status"})
    db.execute("DROP VIEW prompts")
    db.create_view(
        "prompts",
        """
        SELECT seq AS id, step,
            (SELECT group_concat(value, ' | ') FROM json_each(payload, '$.prompt_set.templates')) AS prompt,
            json_array_length(payload, '$.prompt_set.sentences') AS sentences,
            json_extract(payload, '$.score.accuracy') AS accuracy,
            json_extract(payload, '$.score.loss') AS loss,
            json_extract(payload, '$.origin') AS origin,
            json_extract(payload, '$.status') AS first_status,
            json_extract(payload, '$.reason') AS reason,
            json_extract(payload, '$.context') AS context,
            status
        FROM records LEFT JOIN statuses ON statuses.id = seq WHERE kind = 'proposed'
        """,
    )
    db.create_view(
        "evaluations",
        """
        SELECT seq, step, time,
            json_extract(value, '$.prompt') AS prompt,
            json_extract(value, '$.base') AS base,
            json_extract(value, '$.novel') AS novel,
            json_extract(value, '$.h') AS h,
            json_extract(value, '$.overall') AS overall,
            json_extract(value, '$.balanced') AS balanced,
            json_extract(value, '$.words_only.overall') AS words_only_overall,
            json_extract(payload, '$.linear_head') AS linear_head,
            json_extract(payload, '$.base_images') AS base_images,
            json_extract(payload, '$.novel_images') AS novel_images,
            nullif(json_extract(payload, '$.overrides'), '[]') AS overrides
        FROM records, json_each(payload, '$.rows') WHERE kind = 'evaluated'
        """,
    )


@MIGRATIONS()
def m004_senders(db: Database) -> None:
    """The lock file of a client that waits for its command. Once that client is gone, so is the command."""
    db.table("commands").add_column("sender", str)


@MIGRATIONS()
def m005_operations(db: Database) -> None:
    """A command is deleted once its result is read, so ids must not be reused. Queries become commands."""
    db.execute("ALTER TABLE commands RENAME TO old_commands")
    db.execute(
        "CREATE TABLE commands (id INTEGER PRIMARY KEY AUTOINCREMENT, time FLOAT, kind TEXT, payload TEXT, "
        "ack TEXT, sender TEXT, cwd BLOB NOT NULL DEFAULT '/')"
    )
    db.execute("INSERT INTO commands (id, time, kind, payload, ack, sender) SELECT * FROM old_commands")
    db.execute("DROP TABLE old_commands")
    db.execute("CREATE INDEX waiting ON commands (id) WHERE ack IS NULL")
    db.execute("DELETE FROM live WHERE key GLOB 'query:*' OR key GLOB 'answer:*'")
    # What a screen sent to a worker that then died is still served.
    renamed = {"judged": "judge", "pinned": "pin", "banned": "ban", "chosen": "choose", "noted": "note"}
    renamed |= {"templated": "set_template", "recaptioned": "recaption", "renamed": "reword"}
    renamed |= {"novel_described": "describe_novel", "thresholded": "set_thresholds", "relabelled": "label"}
    for old, new in renamed.items():
        db.execute(
            "UPDATE commands SET kind = ?, payload = replace(payload, '{\"paths\":', '{\"images\":') "
            "WHERE kind = ? AND ack IS NULL",
            [new, old],
        )


@dataclass(frozen=True)
class Owner:
    """Stored beside a run's records, and never exported with them."""

    home: str  # the id of the home folder in which the run was made or adopted
    adopted_at: int = 0  # the seq of the last record that the owner did not cause

    @property
    def is_here(self) -> bool:
        return self.home in _home_ids()


STRANGER = Owner("")


def owner_here(adopted_at: int = 0) -> Owner:
    """Gives the home folder an id at first use. Processes that race leave one each, and all of them count."""
    if not _home_ids():
        (home() / f"id-{uuid.uuid4().hex}").touch(mode=0o600)
    return Owner(_home_ids()[0], adopted_at)


def without_services(settings: Settings) -> Tuned | None:
    """The change that takes back every service and the consent to pictures. None if there is neither."""
    changed = replace(settings, pictures="auto") if settings.pictures == "on" else settings
    if is_service(settings.llm) or is_service(settings.captioner):
        changed = replace(changed, llm="none", price=None)
    if is_service(settings.captioner):
        changed = replace(changed, captioner="none")
    return None if Tuned.of(changed) == Tuned.of(settings) else Tuned.of(changed)


def _home_ids() -> list[str]:
    return sorted(each.name for each in home().glob("id-*"))


T = TypeVar("T")

OLDEST_SQLITE = (3, 26, 0)  # RHEL 8's. No statement may need a later one.
_OWNER = "owner"
_last_folded: dict[Path, RunState] = {}  # of one run


@dataclass(frozen=True)
class Command:
    """An operation that waits in the database for a worker."""

    id: int
    kind: str
    payload: str
    cwd: str  # the sender's working folder


@dataclass(frozen=True)
class Ack:
    """How a command ended. It is committed together with the command's records."""

    result: Any = None  # as plain values
    error: str | None = None
    notes: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps(vars(self))  # unlike msgspec, this can write a file's name that is not UTF-8


class RunDatabase:
    """One connection, which threads take turns on."""

    def __init__(self, path: Path, detached: bool = False) -> None:
        """Migrates an older file, and adopts one that was copied from another home folder.

        `detached` reads the files as they are, with no lock and no shared memory, and writes nothing.
        """
        self._path = path
        self.folder = path.parent
        self.closing = ExitStack()  # what is held for as long as the connection
        self._lock = threading.RLock()
        self._sender: str | None = None
        self._state: RunState | None = None  # folded at the first write, for the statuses
        # SQLite gives its journal files the mode of the database.
        if not path.exists():
            path.touch(mode=0o600)
        with self._explained(), ExitStack() as opening:
            connection = opening.enter_context(closing(_connect(path, detached)))
            self._db = Database(connection, execute_plugins=False)
            outdated = self._lacks_migrations()
            if not detached:
                if outdated:
                    self._migrate()
                self._adopt()
            opening.pop_all()

    def close(self) -> None:
        with self._lock, self.closing:
            self._db.close()

    def last_seq(self) -> int | None:
        [(seq,)] = self._query("SELECT max(seq) FROM records")
        return int(seq) if seq else None

    def records(self, after: int = 0) -> list[Record]:
        rows = self._query(
            "SELECT seq, time, step, kind, version, payload FROM records WHERE seq > ? ORDER BY seq", after
        )
        if not rows and not after:
            raise UserError(f"Cannot use {self._path}: it holds no records.")
        with self._explained():
            return [
                Record(seq, at, step, decode_event(kind, payload, version))
                for seq, at, step, kind, version, payload in rows
            ]

    def state(self) -> RunState:
        """The caller's own copy. A process that asks again folds only the records that are new."""
        known = _last_folded.get(self._path)
        records = self.records(known.last.seq - 1) if known else []
        if known and records[:1] == [known.last]:
            state = known.copy()
            for record in records[1:]:
                advance(state, record)
        else:
            state = fold(self.records())
        _last_folded.clear()
        _last_folded[self._path] = state
        return state.copy()

    def append(self, records: Sequence[Record], done: tuple[int, Ack] | None = None) -> None:
        """Commit the records, and with them the acknowledgement of the command that made them."""
        with self._writing():
            self._insert(records)
            if done:
                if self.is_withdrawn(done[0]):
                    raise Cancelled
                self._db.execute("UPDATE commands SET ack = ? WHERE id = ?", [done[1].to_json(), done[0]])

    def owner(self) -> Owner | None:
        """A file from before owners were stored has none until it is migrated, and is then this user's."""
        return self.get(_OWNER, Owner)

    def set_owner(self, owner: Owner) -> None:
        """A run whose owner is not this user is adopted at once."""
        self.put(_OWNER, owner)
        self._adopt()

    def wait_for_commands(self) -> None:
        """What this connection sends from now on is served only while it is open.

        A client that fails, as on a full disk, may be unable to withdraw a command. A lock needs no space.
        """
        path = self.folder / f"sender-{uuid.uuid4().hex}"
        lock = locks.acquire(path, exclusive=True)
        assert lock
        self.closing.enter_context(lock)
        self.closing.callback(path.unlink, missing_ok=True)
        self._sender = path.name

    def send(self, operation: object) -> int:
        """Stores an operation for the worker, and gives the id of its command."""
        sql = "INSERT INTO commands (time, kind, payload, sender, cwd) VALUES (?, ?, ?, ?, ?)"
        values = [time.time(), *encode(operation), self._sender, os.getcwdb()]  # noqa: PTH109
        with self._writing():
            return int(self._db.execute(sql, values).lastrowid or 0)

    def withdraw(self, commands: Sequence[int]) -> None:
        """Deletes commands. Those that have not been served never will be."""
        if commands:
            with self._writing():
                self._db.conn.executemany("DELETE FROM commands WHERE id = ?", [(each,) for each in commands])

    def is_withdrawn(self, command: int) -> bool:
        rows = self._query("SELECT sender FROM commands WHERE id = ?", command)
        return not rows or self._has_left(rows[0][0])

    def _has_left(self, sender: str | None) -> bool:
        return sender is not None and not locks.is_held_exclusively(self.folder / sender)

    def waiting(self, after: int = 0) -> list[Command]:
        sql = "SELECT id, kind, payload, cwd, sender FROM commands WHERE ack IS NULL AND id > ? ORDER BY id"
        return [
            Command(id_, kind, payload, os.fsdecode(cwd))
            for id_, kind, payload, cwd, sender in self._query(sql, after)
            if not self._has_left(sender)
        ]

    def ack(self, command: int) -> Ack | None:
        [(ack,)] = self._query("SELECT ack FROM commands WHERE id = ?", command)
        return msgspec.convert(json.loads(ack), Ack) if ack else None

    def put(self, key: str, value: object) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, object]) -> None:
        rows = [(key, _json(value)) for key, value in values.items()]
        with self._writing():
            self._db.conn.executemany("INSERT OR REPLACE INTO live VALUES (?, ?)", rows)

    def get(self, key: str, shape: type[T]) -> T | None:
        rows = self._query("SELECT value FROM live WHERE key = ?", key)
        return msgspec.json.decode(rows[0][0], type=shape) if rows else None

    def _lacks_migrations(self) -> bool:
        applied = {each.name for each in MIGRATIONS.applied(self._db)}
        if applied - _known_migrations():
            raise UserError(f"A newer ipo-tui wrote {self._path}; upgrade to open it.")
        return applied != _known_migrations()

    def _migrate(self) -> None:
        self._db.enable_wal()
        with self._writing():
            MIGRATIONS.apply(self._db)
            if self.last_seq():
                self._fold()
                self._db.execute("INSERT OR IGNORE INTO live VALUES (?, ?)", [_OWNER, _json(owner_here())])

    def _adopt(self) -> None:
        """Makes someone else's run this user's: it loses its services, and commands that still wait."""
        if not self._is_foreign():
            return
        with self._writing():
            if not self._is_foreign():  # another process was quicker
                return
            state = self._fold()
            if change := without_services(state.settings):
                self._insert([Record(state.last.seq + 1, time.time(), len(state.steps), change)])
            self._db.execute("DELETE FROM commands WHERE ack IS NULL")
            owner = _json(owner_here(state.last.seq))
            self._db.execute("UPDATE live SET value = ? WHERE key = ?", [owner, _OWNER])

    def _is_foreign(self) -> bool:
        owner = self.owner()
        return owner is not None and not owner.is_here

    def _insert(self, records: Sequence[Record]) -> None:
        for record in records:
            kind, payload = encode(record.event)
            self._db.execute(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
                [record.seq, record.time, record.step, kind, VERSION, payload],
            )
        if not records:
            return
        state = self._fold()
        turned = [each.event.seq for each in records if isinstance(each.event, Undone | Redone)]
        owner = self.owner() if turned else None
        if owner and min(turned) <= owner.adopted_at and without_services(state.settings):
            raise UserError(
                "That would bring back a service or pictures that the run's last owner chose; "
                "name your own with `ipo-tui resume --llm`."
            )

    def _fold(self) -> RunState:
        """The state after all records. Stores the statuses that may have changed since the last call."""
        if (state := self._state) is None:
            state, steering, known = self.state(), None, 0
        else:
            steering, known = state.steering, len(state.candidates)
            for record in self.records(state.last.seq):
                advance(state, record)
        due = islice(state.candidates.values(), known if state.steering is steering else 0, None)
        self._db.conn.executemany(
            "INSERT INTO statuses VALUES (?, ?) "
            "ON CONFLICT (id) DO UPDATE SET status = excluded.status WHERE status != excluded.status",
            [(each.id, state.status_of(each).value) for each in due],
        )
        self._state = state
        return state

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, parameters).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        # A deferred transaction cannot wait for another writer once it has read.
        with self._lock, self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                with self._db.conn:
                    yield
            except BaseException:
                self._state = None  # it may hold records that were rolled back
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # Without room for its shared memory, SQLite reports an I/O error.
            if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and is_full(self._path.parent)):
                raise Unwritable(
                    f"The disk that holds {self._path} is full; free some space, as `ipo-tui cache clear` "
                    "may, and resume. What the run has stored is safe."
                ) from error
            kind = Unwritable if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) else UserError
            raise kind(f"Cannot use {self._path}: {error}.") from error


def _connect(path: Path, detached: bool) -> sqlite3.Connection:
    if not detached:
        return sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    # In exclusive mode SQLite indexes the log in its own memory. With no log, it would try to make one.
    mode = "mode=ro&vfs=unix-none" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, isolation_level=None)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


@cache
def _known_migrations() -> set[str]:
    return {each.name for each in MIGRATIONS.pending(Database(memory=True))}


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 2**16


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
