"""The labelling queue: which of a run's unlabelled images to show next."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from ipo_tui.analysis.audit import most_instructive
from ipo_tui.data.selection import Sample
from ipo_tui.data.splits import draw
from ipo_tui.run.commands import Offer, Offered
from ipo_tui.run.state import RunState
from ipo_tui.search.estimate import compiled
from ipo_tui.search.scoring import MOST_UNLABELLED, Scoring

# The queue takes the hard images, so a random draw from what it leaves would flatter the classifier.
_SET_ASIDE = 0.2
_ON_NUMBER_KEYS = 9


def offers(state: RunState, scoring: Scoring, offer: Offer) -> tuple[Offered, ...]:
    assert state.best
    selection, skipped = state.selection, set(offer.skipped)

    def number(sample: Sample) -> float:
        return draw("estimate", state.settings.seed, sample.digest)

    waiting = [
        each
        for each in selection.unlabelled + selection.to_review
        if each.path not in skipped and Path(selection.root, each.path).is_relative_to(offer.under or "/")
    ]
    aside = sorted((each for each in waiting if number(each) < _SET_ASIDE), key=number)[: offer.count]
    rest = sorted((each for each in waiting if number(each) >= _SET_ASIDE), key=lambda each: each.digest)
    rest = [] if offer.at_random and len(aside) == offer.count else rest[: max(MOST_UNLABELLED, offer.count)]
    samples, features = scoring.readable(rest + aside)
    if not samples:
        return ()
    scores = compiled(scoring.scorers, state.best.prompt_set, state.examples).linear.logits(features)
    probabilities = softmax(scores / (state.estimated.temperature if state.estimated else 1), axis=1)
    count = sum(number(each) >= _SET_ASIDE for each in samples)
    labelled = scoring.scorers.train.examples()[0]
    images = features[:, : labelled.shape[1]]
    chosen = most_instructive(images[:count], probabilities[:count], labelled, offer.count) if count else []
    drawn, classes = list(range(count, len(samples))), state.base_classes

    def offered(row: int) -> Offered:
        likeliest = np.argsort(-scores[row], kind="stable")[:_ON_NUMBER_KEYS]
        top = tuple((classes[each].label, float(probabilities[row, each])) for each in likeliest)
        return Offered(samples[row].path, top, row >= count)

    return tuple(map(offered, (drawn + chosen if offer.at_random else chosen + drawn)[: offer.count]))
