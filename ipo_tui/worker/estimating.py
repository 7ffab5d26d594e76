"""Keep a run's result fitted to its data, and its estimate recorded."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ipo_tui.core import threads_for
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import SEED
from ipo_tui.run.records import REFIT_ORIGIN, Event, PromptStatus, Proposed
from ipo_tui.run.state import FIRST_FIGURE, RunState
from ipo_tui.run.steering import SEARCH, Chosen
from ipo_tui.search.estimate import fitted, refit_is_due, refitted
from ipo_tui.search.intake import scored
from ipo_tui.search.scoring import Scoring
from ipo_tui.search.stages import descriptions_are_due, weigh_descriptions
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models

if TYPE_CHECKING:
    pass

_FIRST_SHOTS = 16


def update(journal: StoredJournal, models: Models, progress: Progress) -> None:
    """Does nothing that is already done."""
    with threads_for(len(journal.state().selection.train)):
        _first_figure(journal, models, progress)
        _update(journal, models, progress)


def _first_figure(journal: StoredJournal, models: Models, progress: Progress) -> None:
    """On a large set, an estimate from a few images of each class, before the rest are embedded."""
    state = journal.state()
    selection, counts, few = state.selection, np.zeros(len(state.classes), int), []
    if state.context or state.estimates or selection.mask_indices or selection.unlabelled:
        return
    for sample in selection.train:  # a class's images stand in the order of their draw
        counts[sample.label] += 1
        if counts[sample.label] <= _FIRST_SHOTS:
            few.append(sample)
    if len(selection.train) > 2 * len(few):
        state = replace(state, edited=replace(selection, train=tuple(few), val=()))
        scorers = Scoring(models.embedder(), state.selection, state.classes, state.settings.metric).scorers
        found = fitted(state, scorers, SEED, state.uses_examples, progress).estimated
        journal.append([replace(found, context=FIRST_FIGURE, outcomes=())])


def _update(journal: StoredJournal, models: Models, progress: Progress) -> None:
    scorers = reconcile(journal, models)
    if descriptions_are_due(journal.state()):
        weigh_descriptions(journal, scorers, progress)
        reconcile(journal, models)  # with masks, a centred set needs the embeddings recorded
    state = journal.state()
    if refit_is_due(state) and (best := state.best):
        words = refitted(state, scorers, best, progress)
        cause = state.undoable[-1] if state.undoable else SEARCH
        fingerprint = scorers.validator.fingerprint(words)
        offer = Proposed(
            words,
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
    if state.best and not _is_estimated(state):
        estimated, examples = fitted(state, scorers, state.best.prompt_set, state.uses_examples, progress)
        journal.append([examples, estimated] if examples else [estimated])


def _is_estimated(state: RunState) -> bool:
    """A context knows images by their content, but an estimate's outcomes name files, which may move."""
    paths = {each.path for each in state.selection.train + state.selection.val}
    return bool(state.estimated and all(each.path in paths for each in state.estimated.outcomes))
