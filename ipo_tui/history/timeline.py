"""A history that can be read at any moment, for replay."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from ipo_tui.analysis.registry import Finding
from ipo_tui.history import events as e
from ipo_tui.history.fold import advance, fold
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Estimated

_STRIDE = 250  # records between snapshots: no jump folds more than this
_UNRANKED = (
    e.Asked | e.Replied | e.StepEnded | e.Captioned | e.Consulted | e.StatusChanged | Estimated | Finding
)


class Timeline:
    """A position is the number of records folded, from 1 to `len(records)`."""

    def __init__(self, records: Sequence[e.Record]) -> None:
        self.records = records
        self.improvements: list[int] = []
        self.step_ends = sorted(
            {1, len(records)} | {now.seq for now, then in pairwise(records) if then.step > now.step}
        )
        state = fold(records[:1])
        self._snapshots = [state.copy()]
        best: int | None = None
        for record in records[1:]:
            advance(state, record)
            now = _best_after(state, record, best)
            if best is not None and now is not None and _beats(state, now, best):
                self.improvements.append(record.seq)
            best = now
            if (record.seq - 1) % _STRIDE == 0:
                state.ranked = state.memory  # so that a jump need not sort it
                self._snapshots.append(state.copy())

    def at(self, position: int) -> RunState:
        state = self._snapshots[(position - 1) // _STRIDE].copy()
        for record in self.records[state.last.seq : position]:
            advance(state, record)
        return state


def following(marks: Sequence[int], position: int) -> int | None:
    index = bisect_right(marks, position)
    return marks[index] if index < len(marks) else None


def preceding(marks: Sequence[int], position: int) -> int | None:
    index = bisect_left(marks, position)
    return marks[index - 1] if index else None


def _best_after(state: RunState, record: e.Record, best: int | None) -> int | None:
    """Ranks the whole memory only after the few kinds of record that can reorder it."""
    event = record.event
    if isinstance(event, _UNRANKED):
        return best
    if isinstance(event, e.Proposed) and best is not None and not (state.choice and state.choice.firm):
        accepted = event.status is e.PromptStatus.ACCEPTED
        return record.seq if accepted and _beats(state, record.seq, best) else best
    return state.best.id if state.best else None


def _beats(state: RunState, one: int, other: int) -> bool:
    scores, metric = state.current_scores, state.created.settings.metric
    return one in scores and other in scores and scores[one].rank(metric) < scores[other].rank(metric)
