"""The stages of the `full` strategy by name, and how one is run and recorded."""

from collections.abc import Callable
from dataclasses import replace

from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.run.records import DESCRIPTIONS, Event, PromptStatus, Proposed, RoundEnded, StageEnded
from ipo_tui.run.state import Candidate, Journal, RunState, rejected_sentences, sources_of
from ipo_tui.run.steering import SEARCH, Chosen, NovelDescribed
from ipo_tui.search.intake import SCORED, Scorers, scored, vet
from ipo_tui.search.meta_prompt import note_to_llm
from ipo_tui.search.sentences import describe_novel, sentences
from ipo_tui.search.sources import RunConsultant, Sources
from ipo_tui.search.templates import ensemble, seeds
from ipo_tui.search.workspace import StageResult, Workspace

STAGE_FUNCTIONS: dict[str, Callable[[Workspace], StageResult]] = {
    "seeds": seeds,
    "ensemble": ensemble,
    "sentences": sentences,
}


def run_stage(stage: str, journal: Journal, sources: Sources, scorers: Scorers, progress: Progress) -> None:
    """Runs a stage, and commits its results at once. An interrupted stage restarts from stored replies."""
    state = journal.state()
    requested = state.queue[:1] == [stage]
    start = _starting_point(state)
    space = replace(
        workspace(state, scorers, start.prompt_set if start else SEED, progress),
        llm=RunConsultant(sources),
        may_ask=state.settings.llm_describes and (requested or len(state.rounds) < state.settings.rounds),
    )
    # A stored run's queue may name a stage that no longer exists.
    result = STAGE_FUNCTIONS[stage](space) if stage in STAGE_FUNCTIONS else StageResult(())
    status = PromptStatus.ACCEPTED if state.run.auto else PromptStatus.PENDING
    last = stage != "sentences" or requested or not _goes_round_again(journal.state(), space)
    novel = _novel_sentences(state, space) if stage == "sentences" and last else ()
    journal.append(_ending(state, scorers, stage, result, status, novel, last))


def descriptions_are_due(state: RunState) -> bool:
    """Whether the user's descriptions must be weighed: before any stage or chosen result."""
    wanted = state.settings.scores_descriptions
    untouched = not state.stages and not state.steering.choices and state.best == state.seed
    return bool(wanted and untouched and state.selection.train and any(x.descriptions for x in state.classes))


def weigh_descriptions(journal: Journal, scorers: Scorers, progress: Progress) -> None:
    """Fits the user's descriptions beside the seed prompt, without an LLM, and records the result."""
    state = journal.state()
    space = workspace(state, scorers, SEED, progress)
    result, novel = sentences(space), _novel_sentences(state, space)
    journal.append(_ending(state, scorers, DESCRIPTIONS, result, PromptStatus.ACCEPTED, novel, last=True))


def workspace(state: RunState, scorers: Scorers, best: PromptSet, progress: Progress) -> Workspace:
    """What a stage may use of the run, with `best` as the result so far. It has no LLM."""
    settings, scores, validator = state.settings, state.current_scores, scorers.validator
    standing = [
        each for each in state.candidates.values() if each.id in scores and state.status_of(each) in SCORED
    ]
    standing.sort(key=lambda each: scores[each.id].rank(settings.metric))

    def usable(prompt_set: PromptSet) -> bool:
        if state.steering.banned_word_in(prompt_set) or validator.problem(prompt_set):
            return False
        twins = (state.fingerprints.get(validator.fingerprint(PromptSet.of(t))) for t in prompt_set.templates)
        return state.steering.bans.isdisjoint(twins)

    sourced = zip(best.sentences, sources_of(state, best), strict=True)
    return Workspace(
        scorers.train,
        scorers.val,
        settings,
        tuple(each.prompt_set for each in standing),
        best.with_sentences([replace(each, source=source) for each, source in sourced]),
        usable,
        progress,
        paths=tuple(each.path for each in state.selection.train),
        rejected=rejected_sentences(state),
        note=note_to_llm(state).strip(),
        unlabelled=scorers.unlabelled,
        looped=state.steps_done > 0,
    )


def _starting_point(state: RunState) -> Candidate | None:
    """The last chosen candidate if it still waits for a verdict, and else the run's best."""
    chosen = [state.candidates[each.candidate] for each in state.steering.choices[-1:]]
    return next((each for each in chosen if state.status_of(each) is PromptStatus.PENDING), state.best)


def _goes_round_again(state: RunState, space: Workspace) -> bool:
    """Whether rounds are left, and the LLM was asked about some class in this round."""
    asked = space.llm is not None and bool(space.llm.asked_this_round())
    return asked and len(state.rounds) + 1 < state.settings.rounds


def _novel_sentences(state: RunState, space: Workspace) -> tuple[Sentence, ...]:
    """The novel classes' sentences. Existing ones stay, since a person may have edited them."""
    kept, classes = state.steering.novel.sentences, state.classes
    having = {each.label for each in kept}
    bare = [classes[index] for index in state.selection.novel if classes[index].label not in having]
    asking = replace(space, may_ask=space.llm is not None and state.settings.llm_describes)
    return (*kept, *describe_novel(asking, bare)) if bare else kept


def _ending(
    state: RunState,
    scorers: Scorers,
    stage: str,
    result: StageResult,
    status: PromptStatus,
    novel: tuple[Sentence, ...],
    last: bool,
) -> Callable[[RunState], list[Event]]:
    """Scores a stage's candidates now. Returns the function that makes their records at the commit."""
    start = _starting_point(state)
    parents = (start.id,) if start and stage != "seeds" else ()
    found = dict.fromkeys([*result.candidates, *filter(None, [result.choice])])
    vetted = vet(state, scorers, [Proposed(each, stage, status, parents=parents) for each in found])
    proposals = scored(scorers, [each for each in vetted if each.status in SCORED])
    choice = scorers.validator.fingerprint(result.choice) if result.choice else ""

    def records(now: RunState) -> list[Event]:
        new = dict(enumerate(proposals, now.last.seq + 1))
        ids = now.fingerprints | {each.fingerprint: id_ for id_, each in new.items() if each.fingerprint}
        scores = now.current_scores | {id_: each.score for id_, each in new.items() if each.score}
        events: list[Event] = list(proposals)
        if (chosen := ids.get(choice)) in scores:
            events.append(replace(Chosen.among(chosen, scores, now.settings.metric), follows=SEARCH))
        if novel:
            events.append(NovelDescribed(novel, chosen or (start.id if start else None), follows=SEARCH))
        if stage == "sentences":
            events.append(RoundEnded(chosen, result.held_out, result.shortcuts))
        if last:
            events.append(StageEnded(stage, tuple(new)))
        return events

    return records
