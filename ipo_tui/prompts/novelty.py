"""How unlike a run's training images an image is: its distance to the nearest, once they are whitened."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.classifier import Floats

NO_LIMIT = float(np.finfo(np.float32).max)  # finite, so that JSON can hold it

_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Novelty:
    projection: Floats  # [dim, dim]
    anchors: Floats  # [anchors, dim], already projected

    @classmethod
    def of(cls, images: Floats) -> "Novelty":
        """A direction in which the images [images, dim] vary counts for less than one in which they agree."""
        centred = images - images.mean(0)
        variances, directions = np.linalg.eigh(centred.T @ centred / len(images))
        shrinkage = max(float(variances.sum()) / min(images.shape), 1e-6)
        projection = (directions * np.sqrt(shrinkage / (variances + shrinkage))).astype(np.float32)
        return cls(projection, images @ projection)

    def distances(self, images: Floats) -> Floats:
        """[images], squared."""
        points = images @ self.projection
        nearest = ((self.anchors**2).sum(1) - 2 * points @ self.anchors.T).min(1)
        return np.asarray((points**2).sum(1) + nearest)


def held_out_distances(images: Floats, groups: NDArray[np.int64]) -> Floats:
    """Each image's distance from images of other groups. Empty with fewer than two groups."""
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    if not folds.any():
        return np.zeros(0, np.float32)
    return np.concatenate(
        [Novelty.of(images[folds != fold]).distances(images[folds == fold]) for fold in np.unique(folds)]
    )


def limit(distances: Floats, keep: float) -> float:
    """The distance that a new image of the same kind stays within with probability `keep`."""
    if keep >= 1 or not len(distances):
        return NO_LIMIT
    rank = math.ceil(keep * (len(distances) + 1))
    return float(np.sort(distances)[min(rank, len(distances)) - 1])
