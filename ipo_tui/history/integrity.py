"""Checks that records from outside make a history that the fold and the screen can follow."""

from collections.abc import Sequence

from ipo_tui.datasets.edits import DataEdit
from ipo_tui.errors import UserError
from ipo_tui.history import events as e
from ipo_tui.history import steering as s
from ipo_tui.history.fold import advance, fold


def named_candidates(event: e.Event) -> tuple[int, ...]:
    match event:
        case s.Judged(accept, reject):
            return accept + reject
        case s.Pinned(candidate) | s.Banned(candidate) | s.Chosen(candidate) | e.Rescored(candidate):
            return (candidate,)
        case e.Proposed():
            return event.parents
        case e.StageEnded(_, candidates):
            return candidates
        case e.RoundEnded(int(candidate)):
            return (candidate,)
        case e.Asked():
            return event.shown
    return ()


def check_history(records: Sequence[e.Record]) -> None:
    """Raises `ValueError`, naming the first record at fault."""
    state = fold(records[:1])
    selection = state.selection
    samples = selection.train + selection.val + selection.test
    labels = {label for sample in samples for label in (sample.label, *sample.labels)}
    labels.add(selection.background or 0)
    if len(selection.mask_indices) not in (0, len(selection.classes)):
        raise ValueError("record 1 has no mask index for some class")
    if not selection.base or not labels.union(selection.novel) <= set(range(len(selection.classes))):
        raise ValueError("record 1 names a class that is not there")
    for seq, record in enumerate(records, 1):
        if record.seq != seq:
            raise ValueError(f"record {record.seq} stands where record {seq} should")
        if any(each not in state.candidates for each in named_candidates(record.event)):
            raise ValueError(f"record {seq} names a prompt that is not there")
        try:
            if seq > 1:
                advance(state, record)
            if isinstance(record.event, s.Tuned | e.ContextChanged):
                _ = state.settings
            if isinstance(record.event, DataEdit):
                _ = state.selection
        except UserError as error:
            raise ValueError(f"record {seq} has a setting out of range ({error})") from error
        except (LookupError, ValueError) as error:
            raise ValueError(f"record {seq} does not follow from those before it") from error
        if isinstance(record.event, e.Proposed) and record.step != len(state.steps):
            raise ValueError(f"record {seq} names a step that it is not in")
