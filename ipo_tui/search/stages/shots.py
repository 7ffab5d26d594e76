"""The labelled images as arrays, and the test that a challenger must pass to replace a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, stdtrit

from ipo_tui.prompts.classifier import unit
from ipo_tui.prompts.protocols import Scorer, SharesImages
from ipo_tui.prompts.sets import ClassName, Sentence, fill
from ipo_tui.prompts.text import one_line
from ipo_tui.search.stages.sentence_parameters import FEWEST_SHOTS, MOST_IMAGES, MOST_SHOWN
from ipo_tui.search.stages.template_parameters import CONFIDENCE, LEAST_GAIN

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Shots:
    images: Floats  # unit vectors [images, dim]
    labels: Indices  # [images]
    classes: int
    scale: float
    balanced: bool  # whether each class counts the same, or each image
    sources: Indices | None = None  # where several rows come from one image: the index of each one's
    unlabelled: Floats | None = None  # further images, which only the centring uses

    @classmethod
    def of(cls, scorer: Scorer, unlabelled: Floats | None = None) -> "Shots":
        sources = scorer.sources() if isinstance(scorer, SharesImages) else None
        balanced = scorer.metric != "accuracy"  # the other metrics are means over classes
        return cls(*scorer.examples(), len(scorer.classes), scorer.logit_scale, balanced, sources, unlabelled)

    @property
    def population(self) -> Floats:
        """The images that scores are centred on."""
        return self.images if self.unlabelled is None else np.vstack([self.images, self.unlabelled])

    @property
    def counts(self) -> Indices:
        return np.bincount(self.labels, minlength=self.classes)

    @property
    def image_indices(self) -> Indices:
        return np.arange(len(self.labels)) if self.sources is None else self.sources

    @property
    def observed(self) -> Indices:
        """In how many images each class is seen [classes]. Rows of one image are one observation."""
        if self.sources is None:
            return self.counts
        return np.bincount(np.unique([self.labels, self.sources], axis=1)[0], minlength=self.classes)

    @property
    def shares(self) -> Floats:
        """Each image's share of the mean loss [images]."""
        shares = 1 / self.counts[self.labels] if self.balanced else np.ones(len(self.labels))
        return np.asarray(shares / (shares.sum() or 1), np.float32)

    def take(self, rows: NDArray[np.bool_]) -> "Shots":
        sources = None if self.sources is None else self.sources[rows]
        return replace(self, images=self.images[rows], labels=self.labels[rows], sources=sources)

    def joined(self, other: "Shots") -> "Shots":
        images, labels = np.vstack([self.images, other.images]), np.hstack([self.labels, other.labels])
        return replace(self, images=images, labels=labels, sources=None)

    def places(self, seed: int) -> Indices:
        """Each image's place in a shuffle of its class [images]."""
        shuffled = np.random.default_rng(seed).permutation(len(self.labels))
        order = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) - (self.counts.cumsum() - self.counts)[self.labels[order]]
        return places

    def folds(self, count: int, seed: int) -> Indices:
        """Each row's fold [images]. A class's only image has -1, and the rows of one image share theirs."""
        if self.sources is None:
            return np.where(self.counts[self.labels] > 1, self.places(seed) % count, -1)
        lone = self.sources[self.observed[self.labels] == 1]
        return np.where(np.isin(self.sources, lone), -1, self.sources % count)

    def capped(self) -> NDArray[np.bool_]:
        """The rows that sentences are centred and fitted on [images]."""
        return self.places(0) < max(MOST_IMAGES // self.classes, FEWEST_SHOTS)

    def shown(self) -> NDArray[np.bool_]:
        """The rows that a proposer of sentences may see [images]: half of a class. The rest are evidence."""
        if self.sources is not None:
            return np.isin(self.sources, np.unique(self.sources)[::2])
        return np.asarray(self.places(0) < np.clip(self.counts // 2, 1, MOST_SHOWN)[self.labels])

    def class_means(self, values: Floats) -> Floats:
        """From [images, n] to [classes, n]; zeros for a class without images."""
        sums = np.zeros((self.classes, values.shape[1]), np.float32)
        np.add.at(sums, self.labels, values)
        return np.asarray(sums / np.maximum(self.counts, 1)[:, None], np.float32)

    def log_probabilities(self, vectors: Floats) -> Floats:
        """[images, classes], under class vectors [classes, dim] of any length."""
        return np.asarray(log_softmax(self.scale * (self.images @ unit(vectors).T), axis=1), np.float32)

    def losses(self, vectors: Floats) -> Floats:
        return -self.log_probabilities(vectors)[np.arange(len(self.labels)), self.labels]

    def loss(self, vectors: Floats) -> float:
        return float(self.shares @ self.losses(vectors))

    def accuracy(self, vectors: Floats) -> float:
        """From 0 to 1."""
        return float(self.shares @ (self.log_probabilities(vectors).argmax(1) == self.labels))

    def error_rate(self, vectors: Floats) -> float:
        """With one right and one wrong image added, so that a few shots never give 0 or 1."""
        return ((1 - self.accuracy(vectors)) * len(self.labels) + 1) / (len(self.labels) + 2)

    def is_clearly_better(self, challenger: Floats, holder: Floats) -> bool:
        """Whether more images are right and the loss falls clearly, with each class as one observation.

        A template must serve classes that the search never sees, and more images of the same few
        classes say nothing about those.
        """
        gains = self.class_means((self.losses(holder) - self.losses(challenger))[:, None])[self.counts > 0, 0]
        # A bland template lowers the loss just by making the classes more alike.
        if len(gains) < 2 or self.accuracy(challenger) <= self.accuracy(holder) + 1e-6:
            return False
        errors = stdtrit(len(gains) - 1, CONFIDENCE)  # the quantile of Student's t
        return bool(gains.mean() > max(errors * gains.std(ddof=1) / np.sqrt(len(gains)), LEAST_GAIN))


def labelled(scorer: Scorer, val: Scorer | None) -> Shots:
    """Every image that the user allowed the search."""
    return Shots.of(scorer).joined(Shots.of(val)) if val else Shots.of(scorer)


def template_vectors(scorer: Scorer, templates: Sequence[str]) -> Floats:
    """[templates, classes, dim]."""
    texts = [fill(template, each.name) for template in templates for each in scorer.classes]
    return scorer.embed(texts).reshape(len(templates), len(scorer.classes), -1)


def name_vectors(scorer: Scorer, classes: Sequence[ClassName]) -> Floats:
    """[classes, dim], of the bare names."""
    return scorer.embed([one_line(each.name) for each in classes])


def sentence_vectors(scorer: Scorer, sentences: Sequence[Sentence]) -> Floats:
    """[classes, dim]: the weighted sum of each class's sentences."""
    rows = {each.label: row for row, each in enumerate(scorer.classes)}
    own = [each for each in sentences if each.label in rows]
    embedded = scorer.embed([fill(each.text, scorer.classes[rows[each.label]].name) for each in own])
    vectors = np.zeros((len(rows), embedded.shape[1]), np.float32)
    for sentence, vector in zip(own, embedded, strict=True):
        vectors[rows[sentence.label]] += sentence.weight * vector
    return vectors


def standardized(values: Floats, axis: int) -> Floats:
    spread = np.maximum(values.std(axis, keepdims=True), 1e-9)
    return np.asarray((values - values.mean(axis, keepdims=True)) / spread, np.float32)
