"""A table of bytes on disk that many processes share, and that may be damaged or lost at any time."""

import logging
import math
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import sha256

from ipo_tui.datasets.readers import unpacked
from ipo_tui.paths import cache_limit, cache_path

_FORMAT = 1
_KEYS_A_QUERY = 500
_WAIT_SECONDS = 30
_SLACK = 0.02  # of the limit: what is written between two looks at the size
# Errors that say nothing against the file. Damage shows as nearly any other, even as "read-only".
_TRANSIENT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY_DBMOVED,
)
_log = logging.getLogger(__name__)


class DiskCache:
    """One SQLite file for each kind and context. A failure is a miss, never an error or a wrong value.

    Each call opens the file anew, so the cache can be cleared under a running worker. The journal is
    SQLite's default, because WAL fails across hosts on NFS.
    """

    def __init__(self, kind: str, *context: str) -> None:
        name = sha256("\n".join((str(_FORMAT), *context)).encode()).hexdigest()[:32]
        self.path = cache_path() / "embeddings" / f"{kind}-{name}.sqlite"
        self._lock = threading.Lock()
        self._limit = cache_limit()
        self._unchecked = self._limit  # bytes written since the size was last looked at
        with suppress(OSError):
            os.utime(self.path)  # the file that was used longest ago is the first to go

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with self._lock, self._tolerant(), self._open() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                chunk = keys[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, value, crc FROM entries WHERE key IN ({','.join('?' * len(chunk))})"
                for key, value, crc in database.execute(query, chunk):
                    # SQLite notices damage to its own structure, but not to a value.
                    if isinstance(value, bytes) and crc == _checksum(key, value):
                        found[key] = value
        return found

    def put(self, entries: Mapping[str, bytes]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in entries.items()]
        with self._lock, self._tolerant(), self._open() as database, database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            self._unchecked += sum(map(len, entries.values()))
            if self._unchecked >= self._limit * _SLACK:
                self._unchecked = 0
                self._trim(database)

    def _trim(self, database: sqlite3.Connection) -> None:
        """Unpacked images go first, then other files, then this one's oldest entries, for reuse."""
        unpacked.trim()
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        others = {path: path.stat() for path in self.path.parent.glob("*.sqlite") if path != self.path}
        excess = pages * size + sum(each.st_size for each in others.values()) - self._limit
        for path in sorted(others, key=lambda path: others[path].st_mtime):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= others[path].st_size
        if (share := 1 - self._limit * (1 - _SLACK) / ((pages - free) * size)) > 0 and excess > 0:
            [(count,)] = database.execute("SELECT count(*) FROM entries")
            oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
            database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", [math.ceil(count * share)])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level="IMMEDIATE")) as database:
            database.execute("PRAGMA synchronous = OFF")  # the checksums catch what a power cut tears
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB, crc INT)")
            yield database

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            _log.info("The cache %s could not be used: %s", self.path, error)
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
            if not isinstance(error, OSError) and code not in _TRANSIENT and code & 0xFF not in _TRANSIENT:
                with suppress(OSError):
                    self.path.unlink()


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(str(key).encode()))
