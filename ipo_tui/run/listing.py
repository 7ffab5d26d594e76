"""The runs as rows, from an overview that is stored beside each run's records."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace

from ipo_tui.errors import UserError
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.scores import Estimate
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json, best_row

_OVERVIEW, _BEST = "overview", "best"


@dataclass(frozen=True)
class Overview:
    seq: int  # of the last record that it reflects
    time: float
    status: RunStatus
    reason: str | None
    steps_done: int
    dataset: str
    model: str
    score: float | None  # the result's, on the training images
    prompt: str | None
    estimate: Estimate | None = None


def store_overview(database: RunDatabase, state: RunState) -> tuple[Overview, Json | None]:
    """Also gives the result's row. Where the run cannot be written, the next listing folds it again."""
    settings, best = state.settings, best_row(state)
    overview = Overview(
        state.last.seq,
        state.last.time,
        state.run.status,
        state.run.reason,
        state.steps_done,
        settings.dataset,
        settings.model,
        state.current_scores[state.best.id].objective(settings.metric)
        if state.best and state.selection.train
        else None,
        best["prompt"] if best else None,
        state.estimate,
    )
    with suppress(UserError):
        database.put_all({_OVERVIEW: overview, _BEST: best})
    return overview, best


def read_overview(database: RunDatabase, with_best: bool) -> tuple[Overview, Json | None]:
    overview = database.get(_OVERVIEW, Overview)
    if overview is None or overview.seq != database.last_seq():
        overview, best = store_overview(database, database.state())
        return overview, best if with_best else None
    return overview, database.get(_BEST, Json) if with_best and overview.prompt else None


@dataclass(frozen=True)
class RunRow:
    name: str
    status: RunStatus
    reason: str | None
    overview: Overview | None = None  # None where the run cannot be read
    best: Json | None = None
    host: str | None = None  # another host that has the run open


class Listing:
    def __init__(self, with_best: bool = False) -> None:
        self._with_best = with_best
        self._kept: dict[str, tuple[object, RunRow]] = {}

    def rows(self) -> list[RunRow]:
        """The most recently changed first."""
        kept: dict[str, tuple[object, RunRow]] = {}
        rows = []
        for database in runs_folder().glob("[!.]*/run.db"):
            folder = RunFolder(database.parent)
            try:
                stamp = _stamp(folder)  # before the reading, so that a change during it is seen next time
                before, row = self._kept.get(folder.name, (None, None))
                if row is None or before != stamp or row.host:
                    row = self._read(folder)
                kept[folder.name] = stamp, row
                died = row.status is RunStatus.RUNNING and not folder.locked
                rows.append(replace(row, status=RunStatus.INTERRUPTED) if died else row)
            except UserError as error:
                rows.append(RunRow(folder.name, RunStatus.FAILED, str(error)))
        self._kept = kept
        return sorted(rows, key=lambda row: -row.overview.time if row.overview else 0)

    def _read(self, folder: RunFolder) -> RunRow:
        host = folder.other_host
        try:
            with closing(
                RunDatabase(folder.database, detached=True) if host else folder.reader()
            ) as database:
                overview, best = read_overview(database, self._with_best)
        except UserError:
            if host is None:
                raise
            status = RunStatus.RUNNING if folder.locked else RunStatus.PAUSED
            return RunRow(folder.name, status, None, host=host)  # it wrote while the file was read
        return RunRow(folder.name, overview.status, overview.reason, overview, best, host)


def _stamp(folder: RunFolder) -> list[tuple[int, int, int]]:
    """A commit changes the database or its write-ahead log."""
    stamps = []
    for name in ("run.db", "run.db-wal"):
        with suppress(OSError):
            status = (folder.path / name).stat()
            if status.st_size:
                stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps
