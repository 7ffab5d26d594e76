"""A run of tags in use: which tags an image gets, how sure that is, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import scipy

from ipo_tui.core.classifier import Floats, Rows
from ipo_tui.core.tags import LOWEST_THRESHOLD, Calibration, average_precisions, best_thresholds, calibration
from ipo_tui.prompts.classifier import Explainer
from ipo_tui.prompts.scores import Explanation, Outcome, Reason, TagFit, TagOutcome
from ipo_tui.prompts.sets import BETWEEN_TAGS, tags_label


class TagRule(NamedTuple):
    """From logits to tags."""

    calibration: Calibration
    thresholds: Floats  # [tags]: the probability from which each is present

    @classmethod
    def of(cls, fits: Sequence[TagFit]) -> "TagRule":
        slopes, offsets, thresholds = np.array([(x.slope, x.offset, x.threshold) for x in fits], np.float32).T
        return cls(Calibration(slopes, offsets), thresholds)

    def outcomes(self, paths: Sequence[str], logits: Floats, targets: Floats) -> list[Outcome]:
        """Each image's outcome. Its confidence is in its first pair, the wrong one if there is any."""
        found = []
        for path, own, truth in zip(paths, self.calibration.probabilities(logits), targets, strict=True):
            present, uncertain, said, likely = (
                tuple(np.flatnonzero(each).tolist())
                for each in (truth == 1, np.isnan(truth), own >= self.thresholds, own >= LOWEST_THRESHOLD)
            )
            shares = tuple((each, round(float(own[each]), 3)) for each in likely)
            tags = TagOutcome(present, uncertain, said, shares, len(own))
            first, taken_for = tags.pairs[0]
            sure = (
                own[taken_for]
                if taken_for < len(own)
                else 1 - (own[first] if first < len(own) else own.max())
            )
            found.append(Outcome(path, first, taken_for, round(float(sure), 4), tags=tags))
        return found


def tag_fits(logits: Floats, targets: Floats) -> tuple[TagFit, ...]:
    """Each tag's calibration, threshold and average precision, from logits and targets [images, tags]."""
    fitted = calibration(logits, targets)
    thresholds, figures = (
        best_thresholds(fitted.probabilities(logits), targets),
        average_precisions(logits, targets),
    )
    return tuple(
        TagFit(slope, offset, threshold, None if np.isnan(figure) else round(figure, 2))
        for slope, offset, threshold, figure in np.array([*fitted, thresholds, figures]).T.tolist()
    )


def thresholds_in_use(fits: Sequence[TagFit], labels: Sequence[str], by_hand: Mapping[str, float]) -> Floats:
    """Each tag's threshold [tags]: a person's, or else that of its fit."""
    pairs = zip(labels, fits, strict=True)
    return np.array([by_hand.get(label, fit.threshold) for label, fit in pairs], np.float32)


def as_label(labels: Sequence[str], probabilities: Floats, present: Rows) -> tuple[str, float]:
    """A set of tags as a label, with the probability that it is the whole truth."""
    whole = np.where(present, probabilities, 1 - probabilities).prod()
    return tags_label(compress(labels, present)), float(whole)


def likeliest_sets(labels: Sequence[str], probabilities: Floats, count: int) -> tuple[tuple[str, float], ...]:
    """The likeliest sets of tags as labels, each with the probability that it is the whole truth."""
    sets: list[tuple[float, tuple[str, ...]]] = [(1.0, ())]
    for label, share in zip(labels, probabilities.tolist(), strict=True):
        grown = [x for p, own in sets for x in ((p * (1 - share), own), (p * share, (*own, label)))]
        sets = sorted(grown, reverse=True)[:count]
    return tuple((tags_label(own), probability) for probability, own in sets)


@dataclass(frozen=True)
class TagExplainer:
    """Splits the logits of an image's tags into reasons."""

    words: Explainer  # of the calibrated classifier, with its sentences' terms not yet calibrated
    rule: TagRule
    mean: Floats  # of the training images' embeddings

    def explain(self, image: Floats, path: str, rival: str | None = None) -> Explanation:
        """Explains the image at `path`, whose features are `image`.

        The reasons add up to the log-odds of its tags over the set `rival`, or else over no tag. If neither
        differs from its tags, the other set is its likeliest tag.
        """
        labels, scores = self.words.labels, self.words.classifier.linear.logits(image)
        shares = scipy.special.expit(scores)
        said, likeliest = shares >= self.rule.thresholds, np.arange(len(labels)) == scores.argmax()
        named = np.isin(labels, (rival or "").split(BETWEEN_TAGS))
        other = next(each for each in (named, np.zeros_like(said), likeliest) if (each != said).any())
        reasons = [
            replace(each, lead=each.lead if said[tag] else -each.lead)
            for tag in np.flatnonzero(said != other).tolist()
            for each in self._reasons(tag, image, path)
        ]
        top = tuple(as_label(labels, shares, each) for each in (said, other))
        return Explanation(top, tuple(sorted(reasons, key=lambda each: -each.lead)))

    def _reasons(self, tag: int, image: Floats, path: str) -> list[Reason]:
        """The terms of one tag's logit."""
        own, label, classifier = self.words, self.words.labels[tag], self.words.classifier
        factor = classifier.share * float(self.rule.calibration.slopes[tag])
        reasons = [
            Reason("sentence", label, text, factor * float(term))
            for owner, text, term in zip(own.owners, own.texts, own.sentences.logits(image), strict=True)
            if owner == tag
        ]
        usual = classifier.words.logits(self.mean) if classifier.examples else 0  # examples hold the offset
        by_words = classifier.share * float((classifier.words.logits(image) - usual)[tag])
        by_name = by_words - sum(each.lead for each in reasons)
        reasons.append(Reason("names", label, f"{label}: its name in the templates", by_name))
        if classifier.examples:
            similar = own.neighbours.nearest(image, label, path) if own.neighbours else ()
            rest = float(classifier.linear.logits(image)[tag]) - by_words
            reasons.append(Reason("residual", label, f"{label}: the examples", rest, similar))
        return reasons
