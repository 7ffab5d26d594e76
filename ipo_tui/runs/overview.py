"""What a list of runs shows of each. It is stored beside the records, so that a listing folds none."""

from contextlib import suppress
from dataclasses import dataclass

from ipo_tui.errors import UserError
from ipo_tui.exports.summary import Json, best_row
from ipo_tui.history.events import RunStatus
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Estimate
from ipo_tui.store.database import RunDatabase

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
