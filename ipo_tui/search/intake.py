"""The one way into a run for a prompt, whoever wrote it: mend, check, score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ipo_tui.history.events import SEED_ORIGIN, PromptStatus, Proposed
from ipo_tui.history.state import RunState
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.text import mend_set
from ipo_tui.prompts.validation import Validator

SCORED = (PromptStatus.ACCEPTED, PromptStatus.PENDING)


@dataclass(frozen=True)
class Bench:
    """The scorers of one context, over the base classes."""

    context: str
    train: Scorer
    val: Scorer | None
    validator: Validator

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        if not prompt_sets:
            return []
        scores = self.train.score(prompt_sets)
        if self.val is None:
            return scores
        return [
            replace(score, val=val) for score, val in zip(scores, self.val.score(prompt_sets), strict=True)
        ]


def vet(state: RunState, bench: Bench, offers: Sequence[Proposed]) -> list[Proposed]:
    """The offers mended, each with the status and reason that it earns. A duplicate's parent is its twin."""
    vetted = []
    fresh: set[str] = set()
    for offer in offers:
        offer = replace(offer, prompt_set=mend_set(offer.prompt_set))
        if offer.status in SCORED:
            offer = _vet(state, bench.validator, offer, fresh)
        vetted.append(offer)
    return vetted


def scored(bench: Bench, vetted: Sequence[Proposed]) -> list[Proposed]:
    scores = iter(bench.score([each.prompt_set for each in vetted if each.status in SCORED]))
    return [
        replace(each, context=bench.context, score=next(scores)) if each.status in SCORED else each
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
