"""The classifier: logits that are linear in an image's features, from words and from examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Rows = NDArray[np.bool_]


class Linear(NamedTuple):
    weights: Floats  # [classes, features]
    offsets: Floats  # [classes]

    def logits(self, features: Floats) -> Floats:
        """Logits [..., classes]. Features beyond the width of the weights are ignored."""
        return features[..., : self.weights.shape[1]] @ self.weights.T + self.offsets


@dataclass(frozen=True, eq=False)
class Classifier:
    """An image's logits are `share` times the words' logits, plus the examples' logits.

    The methods take `features` in the form that `fit` got them: embeddings [images, dim], or a list of the
    embeddings and the middle layers. One array with the layers side by side works too. They raise
    `ValueError` for features that are too narrow or not finite.

    Attributes:
        labels: the classes, in the order of the logits' columns.
        words: the weights that the texts give, over the embedding.
        examples: the weights that the training images add, over the embedding and the middle layers.
        share: the factor of the words' logits.
        temperature: what the logits are divided by to give calibrated probabilities.
        accuracy: in percent, on held-out images. None if too few images could be held out.
        words_accuracy: the same figure for the words alone.
    """

    labels: tuple[Any, ...]
    words: Linear
    examples: Linear | None = None
    share: float = 1.0
    temperature: float = 1.0
    accuracy: float | None = None
    words_accuracy: float | None = None

    @cached_property
    def linear(self) -> Linear:
        """Words and examples in one matrix."""
        if self.examples is None:
            return self.words
        weights = self.examples.weights.copy()
        weights[:, : self.words.weights.shape[1]] += self.share * self.words.weights
        return Linear(weights, self.examples.offsets + self.share * self.words.offsets)

    def logits(self, features: ArrayLike | Sequence[ArrayLike]) -> Floats:
        """The logits [images, classes] of the images with these features."""
        joined, (dim, width) = np.hstack(as_layers(features)), self._widths
        if joined.shape[1] < width:
            raise ValueError(
                f"The classifier was fitted on {width} features, and these are {joined.shape[1]}."
            )
        joined[:, :dim] = unit(joined[:, :dim])
        return self.linear.logits(joined)

    def probabilities(self, features: ArrayLike | Sequence[ArrayLike]) -> Floats:
        """The calibrated probabilities [images, classes] of the images with these features."""
        return np.asarray(scipy.special.softmax(self.logits(features) / self.temperature, axis=1), np.float32)

    def predict(self, features: ArrayLike | Sequence[ArrayLike]) -> list[Any]:
        """The likeliest label of each image with these features."""
        return [self.labels[index] for index in self.logits(features).argmax(1)]

    @property
    def _widths(self) -> tuple[int, int]:
        return self.words.weights.shape[1], self.linear.weights.shape[1]


def as_layers(features: ArrayLike | Sequence[ArrayLike]) -> list[Floats]:
    """One array [images, width] or a list of such arrays, as a checked list of float32 arrays."""
    several = isinstance(features, list | tuple) and len(features) and np.ndim(features[0]) == 2
    layers = [np.asarray(each, np.float32) for each in (features if several else [features])]  # type: ignore[union-attr]
    if any(each.ndim != 2 or len(each) != len(layers[0]) for each in layers):
        raise ValueError(
            "Features are an array [images, dim], or a list of arrays with a row for each image."
        )
    if not all(np.isfinite(each).all() for each in layers):
        raise ValueError("The features hold NaN or infinity.")
    return layers


def unit(vectors: Floats) -> Floats:
    """The vectors [..., dim], each scaled to length 1."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, np.float32)
