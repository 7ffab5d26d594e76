"""Renaming and deleting runs. An idle worker is told to quit first, and a run in use is refused."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ipo_tui.errors import UserError
from ipo_tui.operations.search import Quit
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus

_WAIT_SECONDS = 30


def rename_run(folder: RunFolder, name: str) -> RunFolder:
    check_name(name)
    with _alone(folder):
        return RunFolder(folder.path.rename(folder.path.with_name(name)))


def delete_runs(*folders: RunFolder) -> None:
    """All, or none if one is in use. Hidden first, so that no half of a run is ever listed."""
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(_alone(folder))
        hidden = [each.path.rename(each.path.with_name(f".{uuid.uuid4().hex}")) for each in folders]
    for path in hidden:
        if path.is_symlink():
            path.unlink()
        else:
            shutil.rmtree(path)


@contextmanager
def _alone(folder: RunFolder) -> Iterator[None]:
    with folder.client_lock(alone=True):
        if folder.locked:
            _dismiss_idle_worker(folder)
        deadline = time.monotonic() + _WAIT_SECONDS
        while not (lock := folder.lock()):
            if time.monotonic() > deadline:
                raise UserError(f"The worker of {folder.name!r} is still busy; try again in a moment.")
        with lock:
            yield


def _dismiss_idle_worker(folder: RunFolder) -> None:
    with closing(folder.open()) as database:
        if database.state().run.status is RunStatus.RUNNING:
            raise UserError(f"The run {folder.name!r} is running; pause it first.")
        database.send(Quit())
