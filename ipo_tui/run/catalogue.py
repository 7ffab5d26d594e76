"""The runs in the home folder: listing them, and adding a new, forked or imported one."""

import itertools
import re
import shutil
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.paths import runs_folder
from ipo_tui.run.database import STRANGER, Owner, owner_here
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import NAME, RunFolder
from ipo_tui.run.history_file import read_history
from ipo_tui.run.listing import store_overview
from ipo_tui.run.records import Event, Forked, Record, RunStatus, StatusChanged
from ipo_tui.run.state import RunState


@dataclass(frozen=True)
class Listed:
    name: str
    status: RunStatus
    state: RunState | None  # None where the run cannot be opened
    reason: str | None


def list_runs() -> list[Listed]:
    """With each run's whole state, the most recently changed first. `Listing` is far quicker."""
    listed = []
    for database in runs_folder().glob("[!.]*/run.db"):
        folder = RunFolder(database.parent)
        try:
            state = folder.state()
            listed.append(Listed(folder.name, folder.status(state), state, state.run.reason))
        except UserError as error:
            listed.append(Listed(folder.name, RunStatus.FAILED, None, str(error)))
    return sorted(listed, key=lambda run: -run.state.last.time if run.state else 0)


class _Taken(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"A run named {name!r} exists; continue it with `ipo-tui resume`, or pick another name."
        )


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise UserError(f"{name!r} cannot name a run; use up to 80 letters, digits, spaces, dots and dashes.")
    if (runs_folder() / name).exists():
        raise _Taken(name)


def free_name(stem: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", stem).strip(".-")[:60] or "run"
    names = (f"{stem}-{number}" for number in itertools.count(1))
    return next(name for name in names if not (runs_folder() / name).exists())


def add_run(name: str, records: Sequence[Record], owner: Owner | None = None) -> RunFolder:
    """Built under a hidden name and then moved, so a run is there whole or not at all.

    `owner` is by default this user. The run of any other loses its services.
    """
    check_name(name)
    staged = RunFolder(Path(tempfile.mkdtemp(prefix=".", dir=runs_folder())))
    try:
        with closing(staged.open()) as database:
            database.append(records)
            database.set_owner(owner or owner_here())
            store_overview(database, fold([*records, *database.records(records[-1].seq)]))
        return RunFolder(staged.path.rename(runs_folder() / name))
    except OSError:
        check_name(name)  # another process may have taken it meanwhile
        raise
    finally:
        shutil.rmtree(staged.path, ignore_errors=True)


def add_numbered(stem: str, records: Sequence[Record], owner: Owner | None = None) -> RunFolder:
    """Under the first free number, though other processes want one too."""
    while True:
        with suppress(_Taken):
            return add_run(free_name(stem), records, owner)


def fork_run(source: str, records: Sequence[Record], name: str | None = None) -> RunFolder:
    """A paused run that begins with `records`, a prefix of the history of `source`."""
    last = records[-1]
    events: list[Event] = [Forked(source), StatusChanged(RunStatus.PAUSED)]
    added = [
        Record(last.seq + offset, time.time(), last.step, event) for offset, event in enumerate(events, 1)
    ]
    whole, owner = [*records, *added], _owner_of(source, records)
    return add_numbered(f"{source}-fork", whole, owner) if name is None else add_run(name, whole, owner)


def _owner_of(source: str, records: Sequence[Record]) -> Owner:
    """This user, unless the records come from a history file or end before the run was adopted."""
    try:
        folder = RunFolder.named(source)
    except UserError:
        return STRANGER
    with closing(folder.reader()) as database:
        owner, stored = database.owner() or owner_here(), database.records()
    return owner if len(records) >= owner.adopted_at and stored[: len(records)] == list(records) else STRANGER


def through_step(records: Sequence[Record], step: int) -> list[Record]:
    """The history until the next step begins, with what the person did in between."""
    steps = fold(records).steps_done
    if not 0 <= step <= steps:
        raise UserError(f"The run has done {steps} steps; give a step from 0 to {steps}.")
    return [record for record in records if record.step <= step]


def import_run(path: Path, name: str | None = None) -> RunFolder:
    """The run in a history file, with every record, and without the services that it names."""
    own, records = read_history(path)
    if name is not None:
        return add_run(name, records, STRANGER)
    if NAME.fullmatch(own):
        with suppress(_Taken):
            return add_run(own, records, STRANGER)
    return add_numbered(own, records, STRANGER)
