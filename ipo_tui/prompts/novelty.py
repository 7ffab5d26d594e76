"""How unlike a run's training images an image is.

Its cosine distance to each is divided by that image's distance to its own nearest neighbour, as in Tax and
Duin's nearest-neighbour data description. Undivided, a plain texture lies near any plain training image.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats

NO_LIMIT = float(np.finfo(np.float32).max)  # finite, so that JSON can hold it
FEWEST_IMAGES = 4  # with fewer, what is left beside a held-out image has no spacing to speak of

_NEIGHBOURS = 5  # with 1, an isolated training image lets in whatever is nearest to it
_COPY = 0.2  # of the usual distance to that many neighbours; the samples' images are seldom as close
_LEAST_SCALE = 1e-3  # real images lie a hundred times as far apart, and copies at 0
_FOLDS, _ENOUGH_HELD_OUT = 10, 1000
_ROWS = 1024  # at once


@dataclass(frozen=True, eq=False)
class Novelty:
    anchors: Floats  # [anchors, dim]
    scales: Floats  # [anchors]
    neighbours: int

    @classmethod
    def of(cls, images: Floats) -> "Novelty":
        """From distinct unit embeddings [images, dim]."""
        if len(images) < 2:
            return cls(np.zeros((1, images.shape[1]), np.float32), np.ones(1, np.float32), 1)
        scales = np.maximum(_nearest(images, images, 1.0, 2).max(1), _LEAST_SCALE)  # the nearest is itself
        return cls(images, scales, min(_NEIGHBOURS, len(images)))

    def distances(self, images: Floats) -> Floats:
        """[images]: the mean of the smallest divided distances. Near 1 for an image like the anchors."""
        return np.asarray(_nearest(images, self.anchors, self.scales, self.neighbours).mean(1))


def distinct(images: Floats) -> NDArray[np.int64]:
    """The rows that are no copy or near copy of an earlier one. Those would make the spacing seem tight."""
    rows = np.sort(np.unique(images, axis=0, return_index=True)[1])
    if len(rows) <= _NEIGHBOURS:
        return rows
    images, kept = images[rows], np.ones(len(rows), bool)
    near = _COPY * np.median(_nearest(images, images, 1.0, _NEIGHBOURS + 1).max(1))
    for start in range(0, len(rows), _ROWS):
        for row, close in enumerate(1 - images[start : start + _ROWS] @ images.T < near, start):
            kept[row] = not (close[:row] & kept[:row]).any()
    return rows[kept]


def held_out_distances(images: Floats, groups: NDArray[np.int64]) -> Floats:
    """Of images from those that are left without their group."""
    folds, found = np.unique(groups, return_inverse=True)[1] % _FOLDS, np.zeros(0, np.float32)
    for fold in np.unique(folds):
        if len(found) < _ENOUGH_HELD_OUT and len(rest := images[folds != fold]) > 1:
            found = np.concatenate([found, Novelty.of(rest).distances(images[folds == fold])])
    return found


def limit(distances: Floats, keep: float) -> float:
    """What a new image of the same kind stays within with probability `keep`, or else the largest."""
    if keep >= 1 or len(distances) < FEWEST_IMAGES:
        return NO_LIMIT
    rank = math.ceil(round(keep * (len(distances) + 1), 9))
    return float(np.sort(distances)[min(rank, len(distances)) - 1])


def _nearest(images: Floats, anchors: Floats, scales: Floats | float, count: int) -> Floats:
    """[images, count]: the smallest cosine distances, each over its anchor's scale, in no order."""
    found = np.zeros((len(images), count), np.float32)
    for start in range(0, len(images), _ROWS):
        distances = (1 - images[start : start + _ROWS] @ anchors.T) / scales
        found[start : start + _ROWS] = np.partition(distances, count - 1, axis=1)[:, :count]
    return found
