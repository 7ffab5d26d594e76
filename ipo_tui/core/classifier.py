"""The classifier: logits that are linear in an image's features, from words and from examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Rows = NDArray[np.bool_]


class Linear(NamedTuple):
    weights: Floats  # [classes, features]
    offsets: Floats  # [classes]

    def logits(self, features: Floats) -> Floats:
        """[..., classes]. Weights that are narrower than the features read the first of them."""
        return features[..., : self.weights.shape[1]] @ self.weights.T + self.offsets


@dataclass(frozen=True, eq=False)
class Classifier:
    """An image's logits are `share` times the words' logits, plus the examples' logits.

    The methods take features in the form that `fit` got them, or with the layers side by side in one array.
    """

    labels: tuple[Any, ...]
    words: Linear  # over the embedding
    examples: Linear | None = None  # over the embedding and the middle layers
    share: float = 1.0
    temperature: float = 1.0  # calibrated probabilities are the softmax of the logits divided by it
    accuracy: float | None = None  # in percent, on held-out images; None where there were too few
    words_accuracy: float | None = None  # the same, of the words alone

    @cached_property
    def linear(self) -> Linear:
        """Words and examples in one matrix."""
        if self.examples is None:
            return self.words
        weights = self.examples.weights.copy()
        weights[:, : self.words.weights.shape[1]] += self.share * self.words.weights
        return Linear(weights, self.examples.offsets + self.share * self.words.offsets)

    def logits(self, features: ArrayLike | Sequence[ArrayLike]) -> Floats:
        """[images, classes]."""
        joined, (dim, width) = np.hstack(as_layers(features)), self._widths
        if joined.shape[1] < width:
            raise ValueError(
                f"The classifier was fitted on {width} features, and these are {joined.shape[1]}."
            )
        joined[:, :dim] = unit(joined[:, :dim])
        return self.linear.logits(joined)

    def probabilities(self, features: ArrayLike | Sequence[ArrayLike]) -> Floats:
        """[images, classes], calibrated."""
        return np.asarray(softmax(self.logits(features) / self.temperature, axis=1), np.float32)

    def predict(self, features: ArrayLike | Sequence[ArrayLike]) -> list[Any]:
        """Each image's likeliest label."""
        return [self.labels[index] for index in self.logits(features).argmax(1)]

    @property
    def _widths(self) -> tuple[int, int]:
        return self.words.weights.shape[1], self.linear.weights.shape[1]


def as_layers(features: ArrayLike | Sequence[ArrayLike]) -> list[Floats]:
    """Arrays [images, width], from one such array or from a list of them."""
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
    lengths = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, np.float32)
