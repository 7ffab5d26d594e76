"""Measures a fit on held-out images: its accuracy, its calibration and the labels that it disputes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from ipo_tui.core.classifier import Floats, Indices, Linear, Rows
from ipo_tui.core.shots import Shots

Progress = Callable[[str], None]

TUNING_FOLDS = 4  # at 4 shots, each then holds out one image of a class
ENOUGH_HELD_OUT = 500  # images; further folds cost time and seldom change a choice


def silent(doing: str) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True, eq=False)
class HeldOutLogits:
    """Each image's logits under a classifier that was fitted without the image's group."""

    rows: Indices  # indices of the held-out images among all images
    shots: Shots  # of those rows
    words: Floats  # [rows, classes], of the words alone
    logits: Floats  # [rows, classes], with the examples if there are any

    def take(self, rows: Rows) -> Self:
        return type(self)(self.rows[rows], self.shots.take(rows), self.words[rows], self.logits[rows])

    @property
    def accuracy(self) -> float:
        return self.shots.figure(self.logits)

    @property
    def words_accuracy(self) -> float:
        return self.shots.figure(self.words)

    @property
    def observations(self) -> float:
        """The effective number of independent images. A group counts once."""
        by_group = np.bincount(np.unique(self.shots.groups, return_inverse=True)[1], self.shots.shares)
        return float(by_group.sum() ** 2 / (by_group @ by_group))

    @property
    def temperature(self) -> float:
        """The temperature that calibrates the logits (Guo et al., ICML 2017).

        As in Platt's scaling, a label has the target probability (n + 1) / (n + 2). Otherwise a few images
        that are all right would make every probability 1.
        """
        rows, doubt, others = np.arange(len(self.rows)), 1 / (self.observations + 2), self.rivals()[0]

        def loss(log_temperature: float) -> float:
            scores = scipy.special.log_softmax(self.logits / np.exp(log_temperature), axis=1)
            return -float(
                ((1 - doubt) * scores[rows, self.shots.labels] + doubt * scores[rows, others]).mean()
            )

        return round(
            float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-4, 4), method="bounded").x)), 4
        )

    def rivals(self) -> tuple[Indices, Floats]:
        """For each image, the likeliest class besides its label, and that class's lead over the label."""
        own = np.arange(self.shots.classes) == self.shots.labels[:, None]
        others = np.where(own, -np.inf, self.logits)
        return others.argmax(1), others.max(1) - self.logits[own]


class Trials:
    """Compares ways to fit the words, on validation images and folds. Validation images are never fitted."""

    def __init__(self, shots: Shots, val: Shots | None, seed: int) -> None:
        self._splits = [(shots, val)] if val else []
        for held in shots.folds(TUNING_FOLDS, seed):
            if sum(len(each.labels) for _, each in self._splits) < ENOUGH_HELD_OUT:
                self._splits.append((shots.take(~held), shots.take(held)))
        self.held_out = sum(len(each.labels) for _, each in self._splits)
        self._splits = self._splits or [(shots, shots)]  # fair only to a fit that uses no label
        self.labels: Indices = np.concatenate([held.labels for _, held in self._splits])
        shares = np.concatenate([held.shares * len(held.labels) for _, held in self._splits])
        self._shares = shares / (shares.sum() or 1)

    def logits(self, fit: Callable[[Shots], Linear]) -> Floats:
        """The logits [held out, classes] that `fit` gives to images which were not passed to it."""
        return np.vstack([fit(fitted).logits(held.images) for fitted, held in self._splits])

    def accuracy(self, logits: Floats) -> float:
        return round(100 * float(self._shares @ (logits.argmax(1) == self.labels)), 4)

    def error(self, logits: Floats) -> float:
        """The Brier score, which is bounded, so that one mislabelled image cannot decide a trial."""
        misses = scipy.special.softmax(logits, axis=1)
        misses[np.arange(len(misses)), self.labels] -= 1
        return float(self._shares @ np.square(misses).sum(1))

    def confusions(self, logits: Floats) -> tuple[Floats, Counter[tuple[int, int]]]:
        """The probability [classes, classes] that each class gives to each, and the errors of each pair."""
        shares = np.zeros((logits.shape[1], logits.shape[1]))
        np.add.at(shares, self.labels, scipy.special.softmax(logits, axis=1))
        pairs = zip(self.labels.tolist(), logits.argmax(1).tolist(), strict=True)
        return shares.astype(np.float32), Counter(pair for pair in pairs if pair[0] != pair[1])

    def clearly_better(self, challenger: Floats, holder: Floats) -> bool:
        """Whether `challenger` gets more images right than `holder`, by over one standard error."""
        right = [each.argmax(1) == self.labels for each in (challenger, holder)]
        gains = self._shares * (right[0].astype(int) - right[1])
        return bool(gains.sum() > np.sqrt(np.square(gains).sum()) + 1e-9)
