"""What a run's history says of its class sentences: who said each, and which a person turned down."""

from collections.abc import Sequence

from ipo_tui.history.events import HUMAN_ORIGIN, REFIT_ORIGIN
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.prompts.sets import PromptSet, Sentence


def sources_of(state: RunState, prompt_set: PromptSet) -> list[str]:
    """Who said each sentence. One that does not say has the origin of the first candidate that held it."""
    first: dict[tuple[str, str], str] = {}
    if not all(each.source for each in prompt_set.sentences):
        for candidate in reversed(state.candidates.values()):
            first |= {(each.label, each.text): candidate.origin for each in candidate.prompt_set.sentences}
        first |= {(each.label, text): "classes" for each in state.classes for text in each.descriptions}
    return [each.source or first.get((each.label, each.text), "sentences") for each in prompt_set.sentences]


def before_refits(state: RunState, candidate: Candidate) -> Candidate:
    while candidate.origin == REFIT_ORIGIN:
        candidate = state.candidates[candidate.proposal.parents[0]]
    return candidate


def rejected_sentences(state: RunState) -> set[tuple[str, str]]:
    """Labels and texts: those that a person's edit removed, and those new in a set that was rejected."""
    found = set(state.inherited.rejected if state.inherited else ())
    replaced = {each.proposal.replaces for each in state.candidates.values()}
    for each in state.candidates.values():
        parents = [state.candidates[id_].prompt_set for id_ in each.proposal.parents]
        own, before = (
            labels_and_texts(each.prompt_set.sentences),
            labels_and_texts(parents[0].sentences if parents else ()),
        )
        if each.origin == HUMAN_ORIGIN:
            found |= before - own if not state.is_undone(each) else set()
        elif each.id not in replaced and state.steering.verdicts.get(each.id) is False:
            found |= own - before
    return found


def labels_and_texts(sentences: Sequence[Sentence]) -> set[tuple[str, str]]:
    return {(each.label, each.text) for each in sentences}
