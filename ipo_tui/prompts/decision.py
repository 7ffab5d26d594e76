"""When to trust a label: its calibrated probability, and how unlike the training images its image is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats, unit
from ipo_tui.prompts.classifier import Reference

NO_LIMIT = float(np.finfo(np.float32).max)  # JSON has no infinity
_CLUSTER = 3  # images, at least; with more, varied classes let in more foreign images
FEWEST_IMAGES = _CLUSTER + 1  # a cluster, and an image to hold out of it

_NEIGHBOURS = 2  # clusters; with 1, a loose cluster would admit any image nearby
_AROUND = 5  # the neighbour whose distance is the usual one between images
_COPY = 0.2  # of the usual distance between images; the samples' images are seldom as close
_LEAST_SCALE = 1e-3  # real images lie a hundred times as far apart, and copies at 0
_FOLDS, _ENOUGH_HELD_OUT = 10, 1000
_ROWS = 1024  # images in one matrix product


@dataclass(frozen=True, eq=False)
class Novelty:
    """Measures how far an image lies from the training images.

    The training images are divided into small clusters, so that an export holds no single image's embedding.
    An image's cosine distance to a cluster's mean is divided by the usual distance of the cluster's own
    images, as in Tax and Duin's nearest-neighbour data description. Without that division, a plain texture
    would lie near any plain image. The middle layers count too if the classifier reads them, since they tell
    one kind of picture from another.
    """

    anchors: Floats  # [anchors, dim]: the clusters' means
    scales: Floats  # [anchors]: the usual distance within each cluster
    neighbours: int

    @classmethod
    def of(cls, images: Floats) -> "Novelty":
        """Clusters distinct unit embeddings [images, dim]."""
        if len(images) < _CLUSTER:
            return cls(np.zeros((1, images.shape[1]), np.float32), np.ones(1, np.float32), 1)
        clusters = _clusters(images)
        anchors = unit(np.array([each.sum(0) for each in clusters]))
        # Each image's distance to the mean of the others, as a new image would have it.
        scales = [1 - (each * unit(each.sum(0) - each)).sum(1).mean() for each in clusters]
        return cls(
            anchors, np.maximum(scales, _LEAST_SCALE, dtype=np.float32), min(_NEIGHBOURS, len(anchors))
        )

    def distances(self, features: Floats) -> Floats:
        """Each image's mean scaled distance [images] to its nearest anchors.

        Features beyond the width of the anchors are ignored.
        """
        images = unit(features[:, : self.anchors.shape[1]])
        return np.asarray(_nearest(images, self.anchors, self.scales, self.neighbours).mean(1))


def _clusters(images: Floats) -> list[Floats]:
    """The smallest Ward clusters of at least `_CLUSTER` images. Each other image joins the nearest one."""
    distances = np.sqrt(np.maximum(scipy.spatial.distance.squareform(1 - images @ images.T, checks=False), 0))
    members, cores = [[row] for row in range(len(images))], []
    for first, second in scipy.cluster.hierarchy.ward(distances)[:, :2].astype(int):
        parts = members[first], members[second]
        members.append(parts[0] + parts[1] if max(map(len, parts)) < _CLUSTER else max(parts, key=len))
        if max(map(len, parts)) < _CLUSTER <= len(members[-1]):
            cores.append(members[-1])
    owners = (images @ unit(np.array([images[core].sum(0) for core in cores])).T).argmax(1)
    for place, core in enumerate(cores):
        owners[core] = place
    return [images[owners == place] for place in range(len(cores))]


def distinct(images: Floats) -> NDArray[np.int64]:
    """The rows that are no near copy of an earlier row. Copies would make the spacing seem tight."""
    rows = np.sort(np.unique(images, axis=0, return_index=True)[1])
    if len(rows) <= _AROUND:
        return rows
    images, kept = images[rows], np.ones(len(rows), bool)
    near = _COPY * np.median(_nearest(images, images, 1.0, _AROUND + 1).max(1))
    for start in range(0, len(rows), _ROWS):
        for row, close in enumerate(1 - images[start : start + _ROWS] @ images.T < near, start):
            kept[row] = not (close[:row] & kept[:row]).any()
    return rows[kept]


def held_out_distances(images: Floats, groups: NDArray[np.int64]) -> Floats:
    """The distances of images from clusters that were made without the image's group."""
    folds, found = np.unique(groups, return_inverse=True)[1] % _FOLDS, np.zeros(0, np.float32)
    for fold in np.unique(folds):
        if len(found) < _ENOUGH_HELD_OUT and len(rest := images[folds != fold]) >= _CLUSTER:
            found = np.concatenate([found, Novelty.of(rest).distances(images[folds == fold])])
    return found


def remoteness(images: Floats, groups: NDArray[np.int64]) -> Floats:
    """For each image [images], the share of images that are less remote.

    The groups are split in two halves, and each image is measured against the other half.
    """
    halves, distances = np.unique(groups, return_inverse=True)[1] % 2, np.zeros(len(images), np.float32)
    for half in (0, 1):
        rest = images[halves != half][:_ENOUGH_HELD_OUT]
        distances[halves == half] = Novelty.of(rest).distances(images[halves == half])
    return np.asarray(np.searchsorted(np.sort(distances), distances) / len(images), np.float32)


def limit(distances: Floats, keep: float) -> float:
    """The distance that a new image stays within with probability `keep`, at most the largest given."""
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


class Verdicts(NamedTuple):
    """The decisions on some images. Each field is an array [images]."""

    label: NDArray[np.int64]
    probability: Floats  # calibrated, of that label
    distance: Floats
    known: NDArray[np.bool_]
    accepted: NDArray[np.bool_]  # known, and probable enough; any other image is left for a person


@dataclass(frozen=True, eq=False)
class Decision:
    """The rule that calls a prediction known and accepted, or leaves it for a person."""

    novelty: Novelty
    limits: Floats  # [classes]: the largest distance at which an image with that label is known
    temperature: float
    least_probability: float
    keep: float  # the share that `limits` were set for
    notes: tuple[str, ...] = ()  # what a user should know of `known` and `probability` in this run

    @classmethod
    def of(
        cls,
        reference: Reference,
        labels: Sequence[str],
        temperature: float,
        keep: float,
        least_probability: float,
        notes: Sequence[str] = (),
    ) -> "Decision":
        """Sets limits that keep the share `keep` of images like those in `reference`.

        A class with no image gets the limit of training images whose whole class was held out, since the
        usual limit rejects many images of such a class.
        """
        firsts = distinct(rounded := unit(reference.features))
        images, owners = rounded[firsts], np.array(reference.labels, str)[firsts]
        usual = limit(held_out_distances(images, np.arange(len(images))), keep)
        limits, seen = np.full(len(labels), usual, np.float32), set(reference.labels)
        # Images without a label may be of any class.
        unseen = np.array([label not in seen and "" not in seen for label in labels])
        if unseen.any():
            groups = np.unique(owners, return_inverse=True)[1]
            limits[unseen] = max(usual, limit(held_out_distances(images, groups), keep))
        cautions = _cautions(len(images), len(seen - {""}), int(unseen.sum()), keep) if keep < 1 else []
        return cls(Novelty.of(images), limits, temperature, least_probability, keep, (*notes, *cautions))

    def decide(self, images: Floats, logits: Floats) -> Verdicts:
        """The verdicts on images with features [images, features] and logits [images, classes]."""
        label = logits.argmax(1)
        probability = 1 / np.exp((logits - logits.max(1, keepdims=True)) / self.temperature).sum(1)
        distance = self.novelty.distances(images)
        known = distance <= self.limits[label]
        return Verdicts(label, probability, distance, known, known & (probability >= self.least_probability))


def _cautions(images: int, seen: int, unseen: int, keep: float) -> list[str]:
    if images < FEWEST_IMAGES:
        return [
            f"Every image counts as known, since there are under {FEWEST_IMAGES} distinct training images."
        ]
    cautions = []
    if images <= seen:
        cautions.append(
            "With one distinct image a class, `known` turns away only what is unlike all the classes."
        )
    elif (reached := round(images / (images + 1), 2)) < keep:
        cautions.append(
            f"With {images} distinct training images, `known` keeps about {reached:.0%} of images like them."
        )
    if unseen:
        cautions.append(
            f"Of the classes, {unseen} {'has' if unseen == 1 else 'have'} no training images. "
            "With such a label, `known` allows a wider distance and so turns away fewer foreign images, "
            "and `probability` is calibrated only on the other classes."
        )
    return cautions
