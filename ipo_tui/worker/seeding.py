"""A run's first prompts: the seed, and those that it inherits from another run."""

from collections.abc import Sequence

from ipo_tui.prompts.sets import SEED
from ipo_tui.run.records import HUMAN_ORIGIN, SEED_ORIGIN, Carried, Event, Inherited, PromptStatus, Proposed
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import SEARCH, Banned, Chosen, NovelDescribed, Pinned
from ipo_tui.search.intake import Scorers, scored, vet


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
