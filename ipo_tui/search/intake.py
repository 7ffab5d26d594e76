"""Mends, checks and scores every prompt that enters a run, whoever wrote it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ipo_tui.core.classifier import Floats
from ipo_tui.prompts.classifier import Reference, classifier_of
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.text import mend_set
from ipo_tui.prompts.validation import Validator
from ipo_tui.run.records import SEED_ORIGIN, PromptStatus, Proposed
from ipo_tui.run.state import RunState
from ipo_tui.search.methods import ScoreFunction
from ipo_tui.search.sentences import evidence

SCORED = (PromptStatus.ACCEPTED, PromptStatus.PENDING)


@dataclass(frozen=True)
class Scorers:
    """The scorers of one context, over the base classes."""

    context: str
    train: Scorer
    val: Scorer | None
    validator: Validator
    paths: tuple[str, ...] = ()  # of the training images; without them, sentences get no evidence
    centre: Callable[[], Reference] | None = None
    has_unlabelled: bool = False
    own_score: ScoreFunction | None = None  # ranks the prompts in place of the metric

    @property
    def unlabelled(self) -> Floats | None:
        return self.centre().unlabelled if self.centre and self.has_unlabelled else None

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        """Each set's training score, with its validation score and its sentences' evidence."""
        if not prompt_sets:
            return []
        if self.has_unlabelled and not self.paths:
            return [Score(0.0, 0.0, 0.0, 0)] * len(prompt_sets)
        return [
            self._with_evidence(*pair) for pair in zip(prompt_sets, self._figures(prompt_sets), strict=True)
        ]

    def _with_evidence(self, prompt_set: PromptSet, score: Score) -> Score:
        if prompt_set.sentences and self.paths:
            score = replace(score, evidence=evidence(self.train, self.val, self.paths, prompt_set.sentences))
        return score

    def _figures(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        scores = self.train.score(prompt_sets)
        if self.own_score:
            train, (images, labels) = self.train, self.train.examples()
            for at, each in enumerate(prompt_sets):
                words = classifier_of(each, train.classes, train.embed, train.logit_scale, self.centre).words
                scores[at] = replace(scores[at], own=self.own_score(words.logits(images), labels.copy()))
        if self.val is None:
            return scores
        return [
            replace(score, val=val) for score, val in zip(scores, self.val.score(prompt_sets), strict=True)
        ]


def vet(state: RunState, scorers: Scorers, offers: Sequence[Proposed]) -> list[Proposed]:
    """The offers mended, each with its status and reason. A duplicate has the original as its parent."""
    vetted = []
    fresh: set[str] = set()
    for offer in offers:
        offer = replace(offer, prompt_set=mend_set(offer.prompt_set))
        if offer.status in SCORED:
            offer = _vet(state, scorers.validator, offer, fresh)
        vetted.append(offer)
    return vetted


def scored(scorers: Scorers, vetted: Sequence[Proposed]) -> list[Proposed]:
    """The offers, with a score for each that is accepted or pending."""
    scores = iter(scorers.score([each.prompt_set for each in vetted if each.status in SCORED]))
    return [
        replace(each, context=scorers.context, score=next(scores)) if each.status in SCORED else each
        for each in vetted
    ]


def _vet(state: RunState, validator: Validator, offer: Proposed, fresh: set[str]) -> Proposed:
    if problem := validator.problem(offer.prompt_set):
        return replace(offer, status=PromptStatus.INVALID, reason=problem)
    if offer.origin != SEED_ORIGIN and (word := state.steering.banned_word_in(offer.prompt_set)):
        return replace(offer, status=PromptStatus.BANNED, reason=f"“{word}” is banned")
    fingerprint = validator.fingerprint(offer.prompt_set)
    offer = replace(offer, fingerprint=fingerprint)
    twin = state.fingerprints.get(fingerprint)
    if twin in state.steering.bans:
        return replace(offer, status=PromptStatus.BANNED, reason="this prompt is banned")
    if twin is not None:
        reason = f"reads the same as “{state.candidates[twin].prompt_set.text}”"
        return replace(offer, status=PromptStatus.DUPLICATE, reason=reason, parents=(twin,))
    if fingerprint in fresh:
        return replace(
            offer, status=PromptStatus.DUPLICATE, reason="reads the same as one before it", parents=()
        )
    fresh.add(fingerprint)
    return offer
