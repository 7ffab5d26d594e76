"""A result's class sentences with their evidence, and what a user must know before shipping them."""

from dataclasses import dataclass

from ipo_tui.history.events import HeldOut, Shortcut
from ipo_tui.history.narration import held_out_text
from ipo_tui.history.sentences import sources_of
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.prompts.scores import Evidence
from ipo_tui.prompts.sets import Sentence
from ipo_tui.prompts.shortcuts import is_shortcut


@dataclass(frozen=True)
class Explained:
    sentence: Sentence
    source: str
    evidence: Evidence

    @property
    def shortcut(self) -> bool:
        return is_shortcut(self.sentence.text, self.evidence.auroc)

    @property
    def auroc_text(self) -> str:
        return "–" if self.evidence.auroc is None else f"{self.evidence.auroc:.2f}"


def explained(state: RunState, candidate: Candidate) -> list[Explained]:
    """Novel classes' sentences come last, and have no evidence."""
    whole, score = state.completed(candidate.prompt_set), state.current_scores.get(candidate.id)
    evidence = dict(enumerate(score.evidence if score else ()))
    return [
        Explained(sentence, source, evidence.get(place, Evidence(None, ())))
        for place, (sentence, source) in enumerate(
            zip(whole.sentences, sources_of(state, whole), strict=True)
        )
    ]


def held_out_of(state: RunState, candidate: Candidate) -> HeldOut | None:
    return next((each.held_out for each in reversed(state.rounds) if each.candidate == candidate.id), None)


def fit_lines(state: RunState, candidate: Candidate) -> list[str]:
    """What the words do, and what the examples add."""
    score, metric, lines = state.current_scores.get(candidate.id), state.settings.metric, []
    if score and score.words_only:
        both = f"words alone {score.words_only.objective(metric):.1f}, with it {score.objective(metric):.1f}"
        lines.append(f"The residual's share is {candidate.prompt_set.residual:.0%}. In training: {both}.")
    if state.examples and candidate == state.best:
        lines.append(
            f"Examples: {len(state.selection.train):,} training images add what the words leave out."
        )
    if held_out := held_out_of(state, candidate):
        lines.append(f"While the fit was tuned: {held_out_text(held_out)}.")
    return lines


def shortcut_warnings(state: RunState) -> list[str]:
    """A shortcut is in the images, so it is named even where the result does not use it."""
    used = [each for each in explained(state, state.best) if each.shortcut] if state.best else []
    found = [Shortcut(each.sentence.label, each.sentence.text, each.evidence.auroc or 0) for each in used]
    offered = {(each.label, each.text): each for last in state.rounds[-1:] for each in last.shortcuts}
    own = {(each.label, each.text): each for each in found}
    names = {each.label: each.name for each in state.classes}
    return [
        f"“{each.text}” finds {names.get(each.label, each.label)} at AUROC {each.auroc:.2f}, and may be a "
        "shortcut: it says how the images were taken. "
        + ("The result uses it." if key in own else "The result does not use it.")
        for key, each in sorted((offered | own).items(), key=lambda item: -item[1].auroc)
    ]
