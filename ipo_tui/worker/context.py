"""Keep a run's scores in step with its model and class names."""

from collections.abc import Iterable

from ipo_tui.prompts.sets import SEED
from ipo_tui.run.records import REFIT_ORIGIN, ContextChanged, Event, PromptStatus, Rescored
from ipo_tui.run.state import RunState
from ipo_tui.search.intake import Scorers
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models
from ipo_tui.worker.seeding import Seeding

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
    # Masks give thousands of rows, which only a centred set needs. Labels also need them for `known`.
    if not state.selection.mask_indices or any(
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
