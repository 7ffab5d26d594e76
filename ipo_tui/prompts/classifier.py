"""A centred prompt set as arrays. Scoring, `predict`, the analyses and the export all use these.

A class's logit is the sum of three terms, each linear in the image's embedding:
- the templates' logit, less its mean over the training images, times the template weight;
- each sentence's cosine, less its mean there, over its spread there, times the sentence's weight;
- the class's offset.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence, fill

Floats = NDArray[np.float32]
Array = TypeVar("Array")

_LEAST_SPREAD = 1e-3  # of a cosine; real ones are near 0.02, and copies of one image have none


class Classifier(NamedTuple, Generic[Array]):
    """An image's logits are `weights @ embedding + offsets`."""

    weights: Array  # [classes, dim]
    offsets: Array  # [classes]


@dataclass(frozen=True, eq=False)
class Reference:
    """The training images that a set is centred on."""

    images: Floats  # [images, dim]
    labels: tuple[str, ...]  # empty for an image without one
    _discriminants: dict[tuple[str, ...], Classifier[Floats]] = field(default_factory=dict)

    @classmethod
    def from_bytes(cls, stored: bytes, labels: Sequence[str]) -> "Reference":
        return cls(np.frombuffer(stored, "<f2").reshape(len(labels), -1).astype(np.float32), tuple(labels))

    @classmethod
    def of(cls, images: Floats, labels: Sequence[str]) -> "Reference":
        """Rounded as a run stores it, so that scores and later predictions agree."""
        return cls.from_bytes(images.astype("<f2").tobytes(), labels)

    def to_bytes(self) -> bytes:
        return self.images.astype("<f2").tobytes()

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.images.mean(0))

    @cached_property
    def unlabelled(self) -> Floats:
        return np.asarray(self.images[np.array([not each for each in self.labels], bool)])

    def discriminant(self, labels: tuple[str, ...]) -> Classifier[Floats]:
        if labels not in self._discriminants:
            places = {label: place for place, label in enumerate(labels)}
            indices = np.array([places.get(label, -1) for label in self.labels])
            known = indices >= 0
            self._discriminants[labels] = discriminant(self.images[known], indices[known], len(labels))
        return self._discriminants[labels]


def spreads(images: Floats, texts: Floats) -> Floats:
    """[texts]: the standard deviation of each text's cosine over images [images, dim]."""
    return np.asarray(np.maximum((images @ texts.T).std(0), _LEAST_SPREAD), np.float32)


def discriminant(images: Floats, labels: NDArray[np.int64], classes: int) -> Classifier[Floats]:
    """Gaussian classes with one covariance, shrunk as by Wang et al. (ICLR 2024). At 1 shot, class means."""
    centre = images.mean(0)
    sums = np.zeros((classes, images.shape[1]))
    np.add.at(sums, labels, images - centre)
    means = sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]
    within = images - centre - means[labels]
    ridge = np.square(within).sum() / max(len(images) - 1, 1) + 1e-6
    if len(images) < images.shape[1]:  # the same by Woodbury's identity, with a smaller system
        inner = np.linalg.solve(within @ within.T + ridge * np.eye(len(images)), within @ means.T)
        weights = (means - inner.T @ within) / ridge
    else:
        weights = np.linalg.solve(within.T @ within + ridge * np.eye(images.shape[1]), means.T).T
    offsets = -weights @ centre - (weights * means).sum(1) / 2
    return Classifier(weights.astype(np.float32), offsets.astype(np.float32))


def mixed(
    words: Classifier[Floats], other: Classifier[Floats], share: float, images: Floats
) -> Classifier[Floats]:
    """`other` is first scaled to the words' spread over the images, so that the share means what it says."""
    ours, theirs = (float(np.sqrt(logits(each, images).var(1).mean())) for each in (words, other))
    factor = share * (ours or 1.0) / (theirs or 1.0)
    weights, offsets = ((1 - share) * own + factor * added for own, added in zip(words, other, strict=True))
    return Classifier(weights, offsets)


def logits(classifier: Classifier[Floats], images: Floats) -> Floats:
    """[images, classes]."""
    return images @ classifier.weights.T + classifier.offsets


def compile_set(
    prompt_set: PromptSet,
    classes: Sequence[ClassName],
    embed: Callable[[Sequence[str]], Floats],
    scale: float,
    reference: Reference,
) -> Classifier[Floats]:
    """A class without an offset scores as in a set that is not centred, and so ranks alike among its kind."""
    assert prompt_set.centring
    known = dict(prompt_set.centring.offsets)
    centred = np.array([each.label in known for each in classes])
    texts = [fill(template, each.name) for template in prompt_set.templates for each in classes]
    shared = embed(texts).reshape(len(prompt_set.templates), len(classes), -1).mean(0)
    rows, sentences, vectors = embed_sentences(prompt_set.sentences, classes, embed)
    weights = np.array([each.weight for each in sentences], np.float32)
    weights /= np.where(centred[rows], spreads(reference.images, vectors), 1)
    own = np.zeros_like(shared)
    np.add.at(own, rows, weights[:, None] * vectors)

    result = Classifier(scale * unit(shared + own), np.zeros(len(classes), np.float32))
    if not centred.any():
        return result
    templates = scale * unit(shared[centred])
    labels = tuple(each.label for each in classes if each.label in known)
    summed = prompt_set.centring.template_weight * templates + own[centred]
    fitted = Classifier(
        summed, np.array([known[each] for each in labels], np.float32) - summed @ reference.mean
    )
    if prompt_set.residual and any(reference.labels):
        fitted = mixed(fitted, reference.discriminant(labels), prompt_set.residual, reference.images)
    result.weights[centred], result.offsets[centred] = fitted
    # On the training images, the others trail the best centred class by as much as under the templates.
    lead = logits(fitted, reference.images).max(1) - (reference.images @ templates.T).max(1)
    result.offsets[~centred] = lead.mean()
    return result


def embed_sentences(
    sentences: Sequence[Sentence], classes: Sequence[ClassName], embed: Callable[[Sequence[str]], Floats]
) -> tuple[NDArray[np.int64], list[Sentence], Floats]:
    """Those of these classes, with their classes' indices [sentences] and their vectors [sentences, dim]."""
    places = {each.label: place for place, each in enumerate(classes)}
    own = [each for each in sentences if each.label in places]
    rows = np.array([places[each.label] for each in own], np.int64)
    return rows, own, embed([fill(each.text, classes[places[each.label]].name) for each in own])


def unit(vectors: Floats) -> Floats:
    return np.asarray(
        vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12), np.float32
    )
