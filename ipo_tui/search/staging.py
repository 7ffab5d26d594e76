"""Run one stage of the `full` strategy on a run, and record what it found."""

from dataclasses import replace
from functools import partial

from ipo_tui.datasets.pixels import class_pixels
from ipo_tui.history.events import Event, PromptStatus, Proposed, StageEnded
from ipo_tui.history.state import Journal, RunState
from ipo_tui.history.steering import Chosen, NovelDescribed
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.search.intake import SCORED, Bench, scored, vet
from ipo_tui.search.sources import Sources
from ipo_tui.search.stages.colours import colours_of
from ipo_tui.search.stages.names import describe_novel
from ipo_tui.search.stages.registry import STAGE_FUNCTIONS
from ipo_tui.search.stages.workspace import Workspace

_IMAGES_FOR_COLOURS = 8  # of a class


def run_stage(stage: str, journal: Journal, sources: Sources, bench: Bench, progress: Progress) -> None:
    """Everything commits at the end, at once: an interrupted stage starts again from its stored replies."""
    state = journal.state()
    space = _workspace(state, sources, bench, progress)
    result = STAGE_FUNCTIONS[stage](space)
    status = PromptStatus.ACCEPTED if state.run.auto else PromptStatus.PENDING
    parent = state.fingerprints.get(bench.validator.fingerprint(space.best))
    parents = (parent,) if parent and stage != "seeds" else ()
    found = dict.fromkeys([*result.candidates, *filter(None, [result.choice])])
    vetted = vet(state, bench, [Proposed(each, stage, status, parents=parents) for each in found])
    proposals = scored(bench, [each for each in vetted if each.status in SCORED])
    novel = _novel_sentences(state, space) if stage == "sentences" else ()
    choice = bench.validator.fingerprint(result.choice) if result.choice else None
    journal.append(partial(_ending, stage, proposals, choice, NovelDescribed(novel, parent)))


def _workspace(state: RunState, sources: Sources, bench: Bench, progress: Progress) -> Workspace:
    settings, scores, validator = state.settings, state.current_scores, bench.validator
    standing = [
        each for each in state.candidates.values() if each.id in scores and state.status_of(each) in SCORED
    ]
    standing.sort(key=lambda each: scores[each.id].rank(settings.metric))
    # Stages build on one another while their results wait for a verdict.
    chosen = [state.candidates[each.candidate] for each in state.steering.choices[-1:]]
    best = next((each for each in chosen if state.status_of(each) is PromptStatus.PENDING), state.best)

    def usable(prompt_set: PromptSet) -> bool:
        if state.steering.banned_word_in(prompt_set) or validator.problem(prompt_set):
            return False
        twins = (state.fingerprints.get(validator.fingerprint(PromptSet.of(t))) for t in prompt_set.templates)
        return state.steering.bans.isdisjoint(twins)

    background = state.selection.background
    places = {each.label: place for place, each in enumerate(state.selection.classes)}

    def colours(label: str) -> frozenset[str]:
        progress("Reading the images' colours")
        return colours_of(class_pixels(state.selection, places[label], _IMAGES_FOR_COLOURS))

    return Workspace(
        bench.train,
        bench.val,
        settings.task,
        settings.seed,
        tuple(each.prompt_set for each in standing),
        best.prompt_set if best else SEED,
        usable,
        sources.consult if settings.llm != "none" else None,
        sources.class_captions if state.captioner != "none" else None,
        progress,
        colours,
        None if background is None else state.classes[background].label,
    )


def _novel_sentences(state: RunState, space: Workspace) -> tuple[Sentence, ...]:
    """Those that a novel class already has stay as they are: a person may have edited them."""
    kept, classes = state.steering.novel.sentences, state.classes
    having = {each.label for each in kept}
    bare = [classes[index] for index in state.selection.novel if classes[index].label not in having]
    return (*kept, *describe_novel(space, bare)) if bare else kept


def _ending(
    stage: str, proposals: list[Proposed], choice: str | None, novel: NovelDescribed, state: RunState
) -> list[Event]:
    new = dict(enumerate(proposals, state.last.seq + 1))
    ids = state.fingerprints | {each.fingerprint: id_ for id_, each in new.items() if each.fingerprint}
    scores = state.current_scores | {id_: each.score for id_, each in new.items() if each.score}
    events: list[Event] = list(proposals)
    chosen = ids.get(choice or "")
    if chosen in scores:
        events.append(Chosen.among(chosen, scores, state.settings.metric))
    if novel.sentences:
        events.append(replace(novel, candidate=chosen or novel.candidate))
    return [*events, StageEnded(stage, tuple(new))]
