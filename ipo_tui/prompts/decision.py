"""All that a deployed classifier needs besides its weights: when to trust a label, and how far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.classifier import Floats, Reference
from ipo_tui.prompts.novelty import Novelty, held_out_distances, limit


class Verdicts(NamedTuple):
    """Each is [images]."""

    label: NDArray[np.int64]
    probability: Floats  # calibrated, of that label
    distance: Floats
    known: NDArray[np.bool_]
    accepted: NDArray[np.bool_]  # known, and probable enough; any other image is left for a person


@dataclass(frozen=True, eq=False)
class Decision:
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
        """A class with no image gets the limit of training images whose whole class was held out."""
        images, owners = reference.images, np.unique(reference.labels, return_inverse=True)[1]
        limits = np.full(len(labels), limit(held_out_distances(images, np.arange(len(images))), keep))
        unseen = ~np.isin(labels, reference.labels)
        if unseen.any() and "" not in reference.labels:
            limits[unseen] = limit(held_out_distances(images, owners), keep)
        return cls(
            Novelty.of(images), limits.astype(np.float32), temperature, least_probability, keep, tuple(notes)
        )

    def decide(self, images: Floats, logits: Floats) -> Verdicts:
        """For unit embeddings [images, dim] and their logits [images, classes]."""
        label = logits.argmax(1)
        probability = 1 / np.exp((logits - logits.max(1, keepdims=True)) / self.temperature).sum(1)
        distance = self.novelty.distances(images)
        known = distance <= self.limits[label]
        return Verdicts(label, probability, distance, known, known & (probability >= self.least_probability))
