"""The `flock` files in a run's folder. Taking one needs no free space."""

import errno
import fcntl
import os
import socket
import time
from pathlib import Path
from typing import TextIO

from ipo_tui.errors import Unwritable, UserError

_HOST = "host-"
_TRIES, _PAUSE = 10, 0.02  # a client that looks at a lock holds it for an instant


def acquire(path: Path, exclusive: bool, patient: bool = False) -> TextIO | None:
    """Held until the file is closed; None if someone else is in the way."""
    try:
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")
    except OSError as error:
        raise Unwritable(f"Cannot write to {path.parent}: {error.strerror}.") from error
    for tried in range(_TRIES if patient else 1):
        time.sleep(_PAUSE if tried else 0)
        if _try_lock(file, path, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH):
            return file
    file.close()
    return None


def is_held_exclusively(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file, path, fcntl.LOCK_SH)
    except (FileNotFoundError, PermissionError):
        return False


def mark_host(folder: Path) -> TextIO | None:
    """Shows other hosts that the run is open on this one, until the file is closed."""
    return acquire(folder / f"{_HOST}{socket.gethostname()}", exclusive=False, patient=True)


def other_host(folder: Path) -> str | None:
    """Another host on which a worker, a screen or a command has the run open."""
    own = socket.gethostname()
    if is_held_exclusively(folder / "lock") and (host := (folder / "lock").read_text()) not in ("", own):
        return host
    for path in folder.glob(f"{_HOST}*"):
        if (host := path.name.removeprefix(_HOST)) != own and os.access(path, os.W_OK):
            if (file := acquire(path, exclusive=True, patient=True)) is None:
                return host
            file.close()
    return None


def _try_lock(file: TextIO, path: Path, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise UserError(
            f"The file system of {path.parent} cannot lock files; set IPO_TUI_HOME to one that can."
        ) from error
    return True
