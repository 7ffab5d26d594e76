"""How unlike a run's training images an image is.

Its cosine distance to each is divided by that image's usual distance to its own neighbours, as in the local
outlier factor (Breunig et al., SIGMOD 2000). Undivided, a plain texture lies near any plain training image.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.classifier import Floats

NO_LIMIT = float(np.finfo(np.float32).max)  # finite, so that JSON can hold it
FEWEST_IMAGES = 4  # with fewer, what is left beside a held-out image has no spacing to speak of

_NEIGHBOURS = 5  # from 1 to 15 did alike on the samples' training images
_LEAST_SCALE = 1e-3  # stored embeddings are rounded to about a tenth of this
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
        count = min(_NEIGHBOURS, len(images) - 1)
        with_itself = cls(images, np.ones(len(images), np.float32), count + 1).distances(images)
        return cls(images, np.maximum(with_itself * (count + 1) / count, _LEAST_SCALE), count)

    def distances(self, images: Floats) -> Floats:
        """[images]: the mean of the smallest divided distances. Near 1 for an image like the anchors."""
        found = np.zeros(len(images), np.float32)
        for start in range(0, len(images), _ROWS):
            relative = (1 - images[start : start + _ROWS] @ self.anchors.T) / self.scales
            relative.partition(self.neighbours - 1, axis=1)
            found[start : start + _ROWS] = relative[:, : self.neighbours].mean(1)
        return found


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
