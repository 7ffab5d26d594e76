"""The labelled images as arrays, and their division into folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats, Indices, Rows

MOST_IMAGES, FEWEST_SHOTS = 4096, 16  # the words' cap; more images cost time and change little


@dataclass(frozen=True, eq=False)
class Shots:
    images: Floats  # unit embeddings [images, dim]
    labels: Indices  # [images]
    classes: int
    groups: Indices  # [images]. Rows of one object share a number, and are one observation
    balanced: bool = False  # whether each class counts the same, or each image
    unlabelled: Floats | None = None  # further images, which only the centring of the words uses

    @property
    def population(self) -> Floats:
        """The images that the words' scores are centred on."""
        return self.images if self.unlabelled is None else np.vstack([self.images, self.unlabelled])

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.labels, minlength=self.classes)

    @cached_property
    def observed(self) -> Indices:
        """The number of groups [classes] in which each class is seen."""
        pairs = np.unique(self.groups * self.classes + self.labels)
        return np.bincount(pairs % self.classes, minlength=self.classes)

    @cached_property
    def one_hot(self) -> Floats:
        return np.eye(self.classes, dtype=np.float32)[self.labels]

    @property
    def shares(self) -> Floats:
        """Each image's weight [images] in a mean. The weights add up to 1."""
        shares = 1 / self.counts[self.labels] if self.balanced else np.ones(len(self.labels))
        return np.asarray(shares / (shares.sum() or 1), np.float32)

    def take(self, rows: Rows | Indices) -> Self:
        return replace(self, images=self.images[rows], labels=self.labels[rows], groups=self.groups[rows])

    def joined(self, other: Self) -> Self:
        return replace(
            self,
            images=np.vstack([self.images, other.images]),
            labels=np.hstack([self.labels, other.labels]),
            groups=np.hstack([self.groups, other.groups + self.groups.max(initial=0) + 1]),
        )

    def sides(self, owner: int) -> tuple[Rows, Rows]:
        """The images that show the class `owner`, and those that do not."""
        return self.labels == owner, self.labels != owner

    @property
    def usual_offsets(self) -> Floats:
        """The logits [classes] of an image of which nothing is known."""
        return np.zeros(self.classes, np.float32)

    def loss(self, logits: NDArray[np.float64], shares: Floats) -> tuple[float, NDArray[np.float64]]:
        """The weighted cross-entropy of logits [classes, images], and its gradient. Overwrites `logits`."""
        rows = np.arange(len(self.labels))
        logits -= logits.max(0)
        errors = np.exp(logits)
        sums = errors.sum(0)
        loss = shares @ (np.log(sums) - logits[self.labels, rows])
        errors *= shares / sums
        errors[self.labels, rows] -= shares
        return loss, errors

    def figure(self, logits: Floats) -> float:
        """The accuracy in percent of logits [images, classes], with each image weighted by its share."""
        return 100 * float(
            np.average(logits.argmax(1) == self.labels, weights=self.shares.astype(np.float64))
        )

    def losses(self, logits: Floats) -> tuple[float, Floats]:
        """The mean cross-entropy of logits [images, classes], and that of each class with images."""
        losses = -scipy.special.log_softmax(logits, axis=1)[np.arange(len(logits)), self.labels]
        return float(self.shares @ losses), self.class_means(losses[:, None])[self.counts > 0, 0]

    def class_means(self, values: Floats) -> Floats:
        """The mean [classes, n] of values [images, n] in each class; zeros for a class without images."""
        sums = np.zeros((self.classes, values.shape[1]), np.float32)
        np.add.at(sums, self.labels, values)
        return np.asarray(sums / np.maximum(self.counts, 1)[:, None], np.float32)

    def places(self, seed: int) -> Indices:
        """For each image [images], the position of its group in a shuffle of its class's groups.

        A group with several labels, such as the patches of one image, counts for the rarest of those labels.
        """
        return self._owners_and_places(seed)[1]

    def _owners_and_places(self, seed: int) -> tuple[Indices, Indices]:
        """For each image, the class that its group counts for, and the group's position in that class."""
        by_rarity = np.argsort(self.observed[self.labels], kind="stable")
        numbers, firsts = np.unique(self.groups[by_rarity], return_index=True)
        owners, rows = self.labels[by_rarity[firsts]], np.searchsorted(numbers, self.groups)
        return owners[rows], _places(owners, seed)[rows]

    def capped(self) -> Rows:
        """The rows that the words are centred and fitted on."""
        return _places(self.labels, 0) < max(MOST_IMAGES // self.classes, FEWEST_SHOTS)

    def folds(self, count: int, seed: int) -> Iterator[Rows]:
        """The rows to hold out in turn: whole groups, in equal parts of every class.

        A class's only group is never held out. There are no folds if most images are in such groups.
        """
        if not len(self.labels) or np.median(self.observed[self.labels]) < 2:
            return
        alone = np.isin(self.groups, self.groups[self.observed[self.labels] == 1])
        # Each class begins at another fold, or the first folds would hold all images of the rare ones.
        owners, places = self._owners_and_places(seed)
        folds = np.where(alone, -1, (places + owners) % min(count, self.observed.max()))
        for fold in np.unique(folds[~alone]):
            yield folds == fold


def _places(labels: Indices, seed: int) -> Indices:
    """Each item's position in a shuffle of the items that share its label."""
    shuffled, counts = np.random.default_rng(seed).permutation(len(labels)), np.bincount(labels)
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - (counts.cumsum() - counts)[labels[order]]
    return places
