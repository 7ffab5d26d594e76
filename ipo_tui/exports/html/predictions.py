"""What a result said of some labelled images, counted by class and by pair of classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.analysis.intervals import wilson
from ipo_tui.analysis.mistakes import recall
from ipo_tui.prompts.scores import Estimated, Outcome

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_IN_MATRIX, MOST_PAIRS, MOST_ERRORS, MOST_MASKS = 20, 15, 12, 6
MOST_GUESSES = 8
_RESAMPLES = 1000


@dataclass(frozen=True)
class Share:
    """In percent, with its 95% interval where one is known."""

    value: float
    interval: tuple[float, float] | None = None
    counts: tuple[int, int] | None = None  # images right, and in all

    @classmethod
    def of(cls, right: int, count: int) -> "Share | None":
        return cls(100 * right / count, wilson(right, count), (right, count)) if count else None


@dataclass(frozen=True)
class Predictions:
    """Everything indexes `matrix.classes`. With masks, the counts are pixels."""

    images: Literal["held-out", "validation", "training", "test"]
    matrix: ConfusionMatrix
    outcomes: Sequence[Outcome]  # of test images, only those that the record kept
    masks: "Mapping[str, Sequence[Image]]" = field(default_factory=dict)  # image, truth and prediction

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        return Counter({(each.truth, each.predicted): each.images for each in self.matrix.cells})

    @property
    def totals(self) -> list[int]:
        return [truths for _, truths, _ in self.matrix.by_class()]

    @property
    def confusions(self) -> list[tuple[int, int, int]]:
        """Truth, prediction and count, the most frequent first."""
        return [(*pair, count) for pair, count in self.counts.most_common() if pair[0] != pair[1]]

    @property
    def shown_classes(self) -> list[int]:
        """All, or where a page cannot hold them, those of the most frequent confusions."""
        if len(self.matrix.classes) <= MOST_IN_MATRIX:
            return list(range(len(self.matrix.classes)))
        return list(dict.fromkeys(x for *pair, _ in self.confusions for x in pair))[:MOST_IN_MATRIX]

    @property
    def errors(self) -> list[Outcome]:
        """The most confident first; with masks, the largest share of wrong pixels."""
        return sorted((each for each in self.outcomes if not each.correct), key=lambda x: -x.confidence)

    def recalls(self) -> dict[str, Share | None]:
        """By label, as are the others."""
        return self._labelled([Share.of(right, truths) for right, truths, _ in self.matrix.by_class()])

    def precisions(self) -> dict[str, Share | None]:
        return self._labelled([Share.of(right, claims) for right, _, claims in self.matrix.by_class()])

    def ious(self) -> dict[str, Share | None]:
        """An interval needs every image's pixels."""
        whole = sum(count for each in self.outcomes for *_, count in each.tally) == sum(self.totals)
        intervals = _iou_intervals(self.outcomes, len(self.matrix.classes)) if whole else {}
        return self._labelled(
            [
                Share(100 * right / (truths + claims - right), intervals.get(index)) if truths else None
                for index, (right, truths, claims) in enumerate(self.matrix.by_class())
            ]
        )

    def taken_for(self) -> dict[str, str]:
        """The name of the class that each class's missed images get most."""
        labels, names = self.matrix.labels, self.matrix.classes
        return {labels[truth]: names[predicted] for truth, predicted, _ in reversed(self.confusions)}

    def sure_of(self, least: float) -> tuple[Share | None, Share | None]:
        """The share of images with at least this probability, and how many of those are right."""
        sure = [each.correct for each in self.outcomes if each.confidence >= least]
        return Share.of(len(sure), len(self.outcomes)), Share.of(sum(sure), len(sure))

    def _labelled(self, shares: Sequence[Share | None]) -> dict[str, Share | None]:
        return dict(zip(self.matrix.labels, shares, strict=True))


@dataclass(frozen=True)
class Measurements:
    """What a report knows of the result beside the recorded test figures. No test image is in it."""

    estimated: Estimated | None
    seen: Predictions | None = None
    guesses: Mapping[str, Sequence[str]] = field(default_factory=dict)  # unlabelled images, by their answer
    problem: str | None = None  # why something could not be measured


def _iou_intervals(outcomes: Sequence[Outcome], classes: int) -> dict[int, tuple[float, float]]:
    """Resamples whole images. A class needs two of them."""
    hits, unions = np.array([recall([each], classes, absent=True) for each in outcomes]).transpose(2, 0, 1)
    count = len(outcomes)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    showing = Counter(truth for each in outcomes for truth in {truth for truth, _, _ in each.tally})
    found = {}
    for index in (each for each in showing if showing[each] > 1):
        hit, union = draws @ hits[:, index], draws @ unions[:, index]
        low, high = np.percentile(100 * hit[union > 0] / union[union > 0], [2.5, 97.5])
        found[index] = float(low), float(high)
    return found
