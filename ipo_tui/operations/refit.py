"""The refit: keeps a run's scores, result and estimate in step with its model, data and class names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.core import threads_for
from ipo_tui.kinds import Feature
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import SEED
from ipo_tui.run.journal import StoredJournal
from ipo_tui.run.records import (
    HUMAN_ORIGIN,
    REFIT_ORIGIN,
    SEED_ORIGIN,
    Carried,
    ContextChanged,
    Event,
    Inherited,
    PromptStatus,
    Proposed,
    Rescored,
)
from ipo_tui.run.state import FIRST_FIGURE, RunState
from ipo_tui.run.steering import SEARCH, Banned, Chosen, NovelDescribed, Pinned
from ipo_tui.search.estimate import fitted
from ipo_tui.search.fitter import refit_is_due, refitted
from ipo_tui.search.intake import Scorers, scored, vet
from ipo_tui.search.models import Models
from ipo_tui.search.scoring import scoring_of
from ipo_tui.search.stages import descriptions_are_due, weigh_descriptions


class Seeding:
    """Scores when it is made, so that `events` is quick enough to call inside a commit."""

    def __init__(self, state: RunState, scorers: Scorers) -> None:
        inherited = state.inherited or Inherited("", (Carried(SEED, SEED_ORIGIN),))
        how = f"carried over from {inherited.run}"
        offers = [
            Proposed(
                each.prompt_set,
                each.origin,
                PromptStatus.ACCEPTED,
                None if each.origin == SEED_ORIGIN else how,
                follows=SEARCH if each.origin == HUMAN_ORIGIN else None,
            )
            for each in inherited.prompts
        ]
        self._carried = inherited.prompts
        self._proposals = scored(scorers, vet(state, scorers, offers))
        self._novel = tuple(
            each for each in inherited.novel if not scorers.validator.problem(SEED.with_sentences([each]))
        )

    def events(self, first: int) -> Sequence[Event]:
        """`first` is the `seq` that the first of them will get."""
        # Sets that differed only in classes that are absent here have become one.
        distinct = [each for each in self._proposals if each.status is not PromptStatus.DUPLICATE]
        ids = {each.fingerprint: id_ for id_, each in enumerate(distinct, first) if each.score}
        pairs = zip(self._carried, self._proposals, strict=True)
        landed = [(carried, ids[each.fingerprint]) for carried, each in pairs if each.fingerprint in ids]
        result = next((id_ for carried, id_ in landed if carried.result), None)
        bans = {id_ for carried, id_ in landed if carried.banned} - {first, result}
        passed_over = {id_ for carried, id_ in landed if carried.passed_over} - {result}
        events: list[Event] = list(distinct)
        events += [
            Pinned(id_, follows=SEARCH) for id_ in sorted({id_ for carried, id_ in landed if carried.pinned})
        ]
        events += [Banned(id_, follows=SEARCH) for id_ in sorted(bans)]
        if result and passed_over:
            events.append(Chosen(result, tuple(sorted(passed_over)), follows=SEARCH))
        if self._novel:
            events.append(NovelDescribed(self._novel, result, follows=SEARCH))
        return events


RESCORED = 20


def reconcile(journal: StoredJournal, models: Models) -> Scorers:
    """Record the context if it is new, with the seed and the best prompts scored in it."""
    scoring = models.scoring()
    if (state := journal.state()).context is None and state.settings.scores_descriptions:
        scoring.require_descriptions(state.classes)
    scorers, embedder, state = scoring.scorers, models.embedder(), journal.state()
    events: list[Event] = []
    wanted = _always_scored(state)
    if state.context is None or state.context.context != scorers.context:
        names = tuple(each.name for each in state.base_classes)
        events.append(ContextChanged(scorers.context, embedder.facts, names, embedder.device, scoring.data))
        wanted |= {each.id for each in state.memory[:RESCORED] if each.origin != REFIT_ORIGIN}
    else:  # these may have been scored while the context changed
        wanted |= {id_ for id_ in state.candidates if id_ > state.context_at}
    events += rescored(state, scorers, wanted)
    if state.seed is None:
        scoring.require(SEED)
        seeding = Seeding(state, scorers)
        journal.append(lambda now: [*events, *seeding.events(now.last.seq + len(events) + 1)])
    elif events:
        journal.append(events)
        # The search may have added candidates, in the old context, while the others were scored.
        now = journal.state()
        journal.append(rescored(now, scorers, (id_ for id_ in now.candidates if id_ > state.last.seq)))
    # `known` and a centred set need the embeddings. Nothing else does, and masks give thousands of rows.
    if state.kind.has(Feature.THRESHOLDS) or any(
        x.prompt_set.centring for x in journal.state().candidates.values()
    ):
        embedded = scoring.embedded
        journal.append(lambda now: [] if now.embedded == embedded else [embedded.since(now.embedded)])
    return scorers


def rescored(state: RunState, scorers: Scorers, ids: Iterable[int]) -> list[Event]:
    known = state.scores.get(scorers.context, {})
    due = [state.candidates[id_] for id_ in sorted(ids) if id_ not in known]
    due = [each for each in due if each.proposal.score and not scorers.validator.problem(each.prompt_set)]
    scores = scorers.score([each.prompt_set for each in due])
    return [Rescored(each.id, scorers.context, score) for each, score in zip(due, scores, strict=True)]


def _always_scored(state: RunState) -> set[int]:
    ids = {each.id for each in (state.seed, state.best, *state.having(PromptStatus.PENDING)) if each}
    return ids | state.steering.pins | {choice.candidate for choice in state.steering.choices[-1:]}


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
    if state.context or state.estimates or selection.unlabelled or not state.kind.has(Feature.HELD_OUT):
        return
    for sample in selection.train:  # a class's images stand in the order of their draw
        counts[sample.label] += 1
        if counts[sample.label] <= _FIRST_SHOTS:
            few.append(sample)
    if len(selection.train) > 2 * len(few):
        state = replace(state, edited=replace(selection, train=tuple(few), val=()))
        scorers = scoring_of(models.embedder(), state.selection, state.classes, state.settings.metric).scorers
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
