"""What changed in a run's predictions: since its last change, or against another run. It needs no model."""

from collections.abc import Sequence
from dataclasses import asdict

from ipo_tui.analysis.changes import Changes, HeldOutImage, changes, held_out_images
from ipo_tui.errors import UserError
from ipo_tui.run import steering
from ipo_tui.run.fold import fold
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import Record, Redone, Undone
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json

_NO_REFIT = (
    steering.Thresholded | steering.Noted | steering.Templated | steering.Pinned | steering.Recaptioned
)
_MOST_TRIED = 20  # changes to go back through, each of which costs a fold


def between(before: RunState, after: RunState, since: str) -> Changes:
    """Compares the held-out predictions that two states have recorded."""
    if before.kind is not after.kind:
        raise UserError("These runs are of different kinds; compare two with labels, or two with tags.")
    return changes(since, _held_out(before), _held_out(after), after.kind.change_figure)


def since_last_change(records: Sequence[Record]) -> Changes | None:
    """Against the run before a person's last change that led to another fit. None if there was none."""
    now = fold(records)
    own = {seq for seq, x in now.actions.items() if getattr(x, "follows", None) is None}
    marks = [
        each
        for each in records
        if isinstance(each.event, Undone | Redone)
        or (each.seq in own and not isinstance(each.event, _NO_REFIT))
    ]
    for mark in reversed(marks[-_MOST_TRIED:]):
        before = fold(records[: mark.seq - 1])
        if before.estimated != now.estimated:
            return between(before, now, narrate(mark.event, now))
    return None


def changes_document(found: Changes) -> Json:
    counts = {"fixed": found.count("fixed"), "broken": found.count("broken")}
    rows = {"classes": list(map(asdict, found.classes)), "images": list(map(asdict, found.images))}
    return asdict(found) | counts | {"p_value": found.p_value, "verdict": found.verdict} | rows


def _held_out(state: RunState) -> dict[str, HeldOutImage]:
    return held_out_images(state.selection, state.estimated.outcomes if state.estimated else ())
