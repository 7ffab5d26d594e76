"""Keep a run's result fitted to its data, and its estimate recorded."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

from ipo_tui.history.events import REFIT_ORIGIN, Event, PromptStatus, Proposed
from ipo_tui.history.state import RunState
from ipo_tui.history.steering import SEARCH, Chosen
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import Estimated
from ipo_tui.search.estimating import estimated
from ipo_tui.search.intake import scored
from ipo_tui.search.refitting import refit_is_due, refitted
from ipo_tui.search.stages.sentence_parameters import MOST_IMAGES
from ipo_tui.search.stages.threads import one_thread
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models
from ipo_tui.worker.scoring import Scoring

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def update(journal: StoredJournal, models: Models, progress: Progress) -> None:
    """Does nothing that is already done."""
    with one_thread() if len(journal.state().selection.train) <= MOST_IMAGES else nullcontext():
        _update(journal, models, progress)


def _update(journal: StoredJournal, models: Models, progress: Progress) -> None:
    scorers, state = reconcile(journal, models), journal.state()
    if refit_is_due(state) and (best := state.best):
        fitted = refitted(state, scorers, best, progress)
        cause = state.undoable[-1] if state.undoable else SEARCH
        fingerprint = scorers.validator.fingerprint(fitted)
        offer = Proposed(
            fitted,
            REFIT_ORIGIN,
            PromptStatus.ACCEPTED,
            None,
            (best.id,),
            follows=cause,
            fingerprint=fingerprint,
        )
        events: list[Event] = [*scored(scorers, [offer])]
        journal.append(lambda now: [*events, Chosen(now.last.seq + 1, firm=True, follows=cause)])
        state = journal.state()
    if state.best and not state.estimated:
        found = estimated(state, scorers, state.best.prompt_set, progress)
        journal.append([found])


def estimated_of(embedder: "Embedder", state: RunState) -> Estimated:
    """Of the result under this model: from the run's record, or else made from its images."""
    assert state.best
    if (stored := state.estimated) and state.context and state.context.facts == embedder.facts:
        return stored
    scorers = Scoring(embedder, state.selection, state.classes, state.settings.metric).scorers
    return estimated(state, scorers, state.best.prompt_set, embedder.progress)
