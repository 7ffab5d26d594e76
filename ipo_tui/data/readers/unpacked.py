"""Keeps the images of Parquet files in the cache, within its limit, and brings back those that were removed.

`unpacked/SET/FILE/` in the cache has the images of one file, where SET stands for the folder that the file
is in. A process that uses a set holds a shared lock on `SET.lock`, whose time is that of the last use. Which
folder SET stands for is noted outside the cache, so that the cache may be deleted.
"""

import fcntl
import hashlib
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ipo_tui.errors import UserError
from ipo_tui.paths import UNPACKED, bytes_in, cache_folder, cache_limit, cache_path, home, save_whole

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_ROWS_AT_ONCE = 64  # each with its image
_SIZE = ".bytes"  # in a file's folder, so that its images need not be counted again

_held: dict[Path, BinaryIO] = {}  # the sets that this process uses, with their locks
_restoring = threading.Lock()


@contextmanager
def opened_parquet(source: Path) -> Iterator["ParquetFile"]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {source.name} as Parquet ({error}); download it again.") from None


def holds_images(source: Path) -> bool:
    """Whether the file is Parquet with images inside, as opposed to a table about image files."""
    if source.suffix.lower() == ".parquet":
        with suppress(UserError), opened_parquet(source) as file:
            return any("binary" in str(kind) for kind in file.schema_arrow.types)
    return False


def unpacked_records(source: Path, file: "ParquetFile") -> Iterator[dict[str, Any]]:
    """The file's rows, with the path of an image file in place of each image's bytes."""
    parent = source.parent.resolve()
    name = f"{_safe(parent.name)[:40]}-{hashlib.sha256(bytes(parent)).hexdigest()[:12]}"
    return _records(source, file, cache_folder() / UNPACKED / name / _folder_name(source))


def restore(image: Path) -> None:
    """Keeps an unpacked image from removal, and unpacks it again if it is gone. Other paths are ignored."""
    folder = image.parent
    if folder.parent.parent.name != UNPACKED or not _note(folder.parent).is_file():
        return
    with _restoring:
        with suppress(OSError):  # the image's reader will report it missing
            _hold(folder.parent)
        if image.exists():
            return
        stem = folder.name.rpartition("-")[0]
        for source in Path(os.fsdecode(_note(folder.parent).read_bytes())).glob("*.[pP]*"):
            if _safe(source.stem)[:40] == stem and source.is_file() and _folder_name(source) == folder.name:
                with opened_parquet(source) as file:
                    for _ in _records(source, file, folder):
                        pass


def release() -> None:
    """Unlocks the sets that this process used, so that they may be removed."""
    while _held:
        _held.popitem()[1].close()


def trim(limit: float | None = None) -> None:
    """Removes unused sets, oldest first, until the cache is within `limit` bytes, or its usual limit.

    Unpacked images are removed before any embedding, since they are far quicker to make again.
    """
    with suppress(OSError):  # another process is removing them too
        locks = sorted((cache_path() / UNPACKED).glob("*.lock"), key=lambda lock: lock.stat().st_mtime_ns)
        sizes = {lock: sum(map(_bytes, lock.with_suffix("").glob("*"))) for lock in locks}
        excess: float = sum(sizes.values()) + bytes_in(cache_path() / "embeddings")
        excess -= cache_limit() if limit is None else limit
        for lock in locks:
            if excess > 0:
                with lock.open("a+b") as file, suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
                    excess -= sizes[lock]


def _records(source: Path, file: "ParquetFile", folder: Path) -> Iterator[dict[str, Any]]:
    size = 0
    rows = (row for batch in file.iter_batches(_ROWS_AT_ONCE) for row in batch.to_pylist())
    for number, record in enumerate(rows, 1):
        for place, (column, value) in enumerate(record.items()):
            is_named = isinstance(value, dict)
            content, name = (value.get("bytes"), value.get("path")) if is_named else (value, None)
            if isinstance(content, bytes) and content:
                image = folder / f"{number}-{place}-{_safe(Path(str(name or 'image')).name)[-60:]}"
                with _writing(folder):
                    if not size:
                        _prepare(folder, source)
                    if not image.exists():
                        save_whole(image, content)
                size += len(content)
                record[column] = str(image)
        yield record
    if size:
        with _writing(folder):
            save_whole(folder / _SIZE, str(size).encode())
        trim()


def _prepare(folder: Path, source: Path) -> None:
    _hold(folder.parent)
    folder.mkdir(parents=True, exist_ok=True)
    _note(folder.parent).parent.mkdir(exist_ok=True)
    save_whole(_note(folder.parent), bytes(source.parent.resolve()))


def _hold(data_set: Path) -> None:
    if data_set not in _held:
        data_set.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        data_set.parent.mkdir(mode=0o700, exist_ok=True)
        _held[data_set] = lock = Path(f"{data_set}.lock").open("a+b")  # noqa: SIM115 (until `release`)
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.fileno())


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot unpack images into {folder} ({error.strerror}); make room.") from None


def _note(data_set: Path) -> Path:
    return home() / "parquet-sources" / data_set.name


def _folder_name(source: Path) -> str:
    with source.open("rb") as file:
        return f"{_safe(source.stem)[:40]}-{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


def _bytes(folder: Path) -> int:
    try:
        return int((folder / _SIZE).read_text())
    except (OSError, ValueError):  # its unpacking is under way, or was cut short
        return bytes_in(folder)


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)
