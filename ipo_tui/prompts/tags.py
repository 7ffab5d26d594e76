"""A run of tags in use: which tags an image gets, how sure that is, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from ipo_tui.core.classifier import Floats
from ipo_tui.core.tags import LOWEST_THRESHOLD, Calibration, average_precisions, best_thresholds, calibration
from ipo_tui.prompts.classifier import Explainer
from ipo_tui.prompts.scores import Explanation, Outcome, Reason, TagFit, TagOutcome
from ipo_tui.prompts.sets import NO_TAGS, tags_label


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

    def explain(self, image: Floats, path: str) -> Explanation:
        """Explains the image at `path`, whose features are `image`.

        The reasons add up to the log-odds of its tags against no tag. For an image without tags, they add up
        to the log-odds against its likeliest tag.
        """
        own, reasons = self.words, list[Reason]()
        scores, words = own.classifier.linear.logits(image), own.classifier.words.logits(image)
        if own.classifier.examples:  # which then hold each tag's offset
            words = words - own.classifier.words.logits(self.mean)
        probabilities, terms = scipy.special.expit(scores), own.sentences.logits(image)
        said = np.flatnonzero(probabilities >= self.rule.thresholds).tolist()
        tags, share = said or [int(scores.argmax())], own.classifier.share
        for tag in tags:
            label, factor = own.labels[tag], share * float(self.rule.calibration.slopes[tag])
            sentences = [
                Reason("sentence", label, text, factor * float(term))
                for owner, text, term in zip(own.owners, own.texts, terms, strict=True)
                if owner == tag
            ]
            by_words = share * float(words[tag])
            by_name = by_words - sum(each.lead for each in sentences)
            rest = [Reason("names", label, f"{label}: its name in the templates", by_name)]
            if own.classifier.examples:
                similar = own.neighbours.nearest(image, label, path) if own.neighbours else ()
                rest.append(
                    Reason(
                        "residual", label, f"{label}: the examples", float(scores[tag]) - by_words, similar
                    )
                )
            reasons += sentences + rest
        none = float(np.prod(1 - probabilities))
        these = float(np.prod(np.where(np.isin(range(len(scores)), tags), probabilities, 1 - probabilities)))
        top = (tags_label(own.labels[each] for each in tags), these), (NO_TAGS, none)
        if not said:
            top, reasons = top[::-1], [replace(each, lead=-each.lead) for each in reasons]
        return Explanation(top, tuple(sorted(reasons, key=lambda each: -each.lead)))
