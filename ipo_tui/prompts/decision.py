"""All that a deployed classifier needs besides its weights: when to trust a label, and how far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats, unit
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.novelty import FEWEST_IMAGES, Novelty, distinct, held_out_distances, limit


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
        """For features [images, features] and their logits [images, classes]."""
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
