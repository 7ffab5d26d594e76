"""A prompt set as a classifier, and the explanation of one of its decisions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ipo_tui.core.classifier import Classifier, Floats, Indices, Linear, Rows, unit
from ipo_tui.core.examples import Examples, layer_weights, standardizing
from ipo_tui.core.words import spreads
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import SUPPORTING, ExamplesFitted, Explanation, Reason
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence, fill

Embed = Callable[[Sequence[str]], Floats]

_SHOWN = 9  # classes in an explanation


@dataclass(frozen=True, eq=False)
class Reference:
    """The training images that a set is centred on."""

    images: Floats  # [images, dim]
    labels: tuple[str, ...]  # empty for an image without one
    middle: Floats | None = None  # [images, features]: their middle layers, side by side

    @classmethod
    def from_bytes(cls, stored: bytes, labels: Sequence[str], dim: int | None = None) -> "Reference":
        """Reads what `to_bytes` wrote. Columns past `dim` belong to the middle layers."""
        rows = np.frombuffer(stored, "<f2").reshape(len(labels), -1).astype(np.float32)
        images = np.ascontiguousarray(rows[:, :dim])
        return cls(images, tuple(labels), rows[:, images.shape[1] :])

    @classmethod
    def of(cls, features: Floats, labels: Sequence[str], dim: int | None = None) -> "Reference":
        """From features [images, features], rounded as a run stores them, so that scores reproduce."""
        return cls.from_bytes(features.astype("<f2").tobytes(), labels, dim)

    def to_bytes(self) -> bytes:
        return self.features.astype("<f2").tobytes()

    @property
    def features(self) -> Floats:
        return self.images if self.middle is None else np.hstack([self.images, self.middle])

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.images.mean(0))

    @cached_property
    def unlabelled(self) -> Floats:
        return np.asarray(self.images[np.array([not each for each in self.labels], bool)])


def classifier_of(
    prompt_set: PromptSet,
    classes: Sequence[ClassName],
    embed: Embed,
    scale: float,
    reference: Callable[[], Reference] | None,
    examples: ExamplesFitted | None = None,
) -> Classifier:
    """The classifier that a prompt set stands for.

    Args:
        prompt_set: the words.
        classes: the classes to tell apart, in the order of the logits.
        embed: gives unit embeddings [texts, dim] of texts.
        scale: the model's logit scale.
        reference: gives the training images. Only a centred set needs them.
        examples: fitted examples to add, which replace a stored discriminant.
    """
    labels = tuple(each.label for each in classes)
    shared = template_vectors(prompt_set.templates, classes, embed).mean(0)
    owners, sentences, vectors = embed_sentences(prompt_set.sentences, classes, embed)
    weights = np.array([each.weight for each in sentences], np.float32)
    offsets = dict(prompt_set.centring.offsets) if prompt_set.centring else {}
    centred = np.array([label in offsets for label in labels])
    if centred.any():
        if reference is None:
            raise UserError("This prompt set is centred on a run's training images; use it with that run.")
        weights /= np.where(centred[owners], spreads(reference().images, vectors), 1)
    own = np.zeros_like(shared)
    np.add.at(own, owners, weights[:, None] * vectors)
    # Classes without an offset score as in an uncentred set, so centring does not reorder them.
    found = Classifier(labels, Linear(scale * unit(shared + own), np.zeros(len(labels), np.float32)))
    if prompt_set.centring and reference and centred.any():
        images, known = reference(), [label for label in labels if label in offsets]
        templates = scale * unit(shared[centred])
        summed = prompt_set.centring.template_weight * templates + own[centred]
        fitted = Linear(summed, np.array([offsets[x] for x in known], np.float32) - summed @ images.mean)
        # On training images, uncentred classes trail the best centred one as far as under the templates.
        lead = fitted.logits(images.images).max(1) - (images.images @ templates.T).max(1)
        found.words.weights[centred], found.words.offsets[centred] = fitted
        found.words.offsets[~centred] = lead.mean()
        if prompt_set.residual and any(images.labels) and not examples:
            return _with_discriminant(found, centred, prompt_set.residual, images)
    return unpacked(examples).beside(labels, found.words) if examples else found


def template_vectors(templates: Sequence[str], classes: Sequence[ClassName], embed: Embed) -> Floats:
    """The embeddings [templates, classes, dim] of each template filled with each class's name."""
    texts = [fill(template, each.name) for template in templates for each in classes]
    return embed(texts).reshape(len(templates), len(classes), -1)


def embed_sentences(
    sentences: Sequence[Sentence], classes: Sequence[ClassName], embed: Embed
) -> tuple[Indices, list[Sentence], Floats]:
    """For the sentences of these classes: class indices [n], the sentences, and embeddings [n, dim]."""
    places = {each.label: place for place, each in enumerate(classes)}
    own = [each for each in sentences if each.label in places]
    rows = np.array([places[each.label] for each in own], np.int64)
    return rows, own, embed([fill(each.text, classes[places[each.label]].name) for each in own])


def packed(examples: Examples, labels: Sequence[str], mean: Floats, context: str, key: str) -> ExamplesFitted:
    """The examples in float16, as a run stores them. The offsets cancel the rounding error at `mean`."""
    weights, offsets = examples.linear
    largest = float(np.abs(weights).max()) or 1.0
    halves = (weights / largest).astype("<f2")
    moved = offsets + (weights - largest * halves.astype(np.float32)) @ mean
    by_label = tuple(zip((labels[each] for each in examples.labels), moved.tolist(), strict=True))
    return ExamplesFitted(
        context, key, by_label, halves.tobytes(), largest, examples.share, examples.lead, examples.depth
    )


def unpacked(stored: ExamplesFitted) -> Examples:
    """The examples that `packed` stored."""
    labels, offsets = zip(*stored.offsets, strict=True)
    weights = np.frombuffer(stored.weights, "<f2").reshape(len(labels), -1).astype(np.float32)
    linear = Linear(stored.largest * weights, np.array(offsets, np.float32))
    return Examples(labels, linear, stored.share, stored.lead, stored.depth)


def _with_discriminant(words: Classifier, centred: Rows, share: float, reference: Reference) -> Classifier:
    """Adds the Gaussian discriminant of a stored set, shrunk as by Wang et al. (ICLR 2024).

    Only stored runs have such sets. Their first refit replaces the discriminant with examples.
    """
    places = {label: place for place, label in enumerate(np.array(words.labels, object)[centred])}
    labels = np.array([places.get(label, -1) for label in reference.labels])
    images, labels = reference.images[labels >= 0], labels[labels >= 0]
    centre, sums = images.mean(0), np.zeros((len(places), images.shape[1]))
    np.add.at(sums, labels, images - centre)
    means = sums / np.maximum(np.bincount(labels, minlength=len(places)), 1)[:, None]
    within = images - centre - means[labels]
    ridge = np.square(within).sum() / max(len(images) - 1, 1) + 1e-6
    weights = np.linalg.solve(within.T @ within + ridge * np.eye(images.shape[1]), means.T).T
    offsets = -weights @ centre - (weights * means).sum(1) / 2
    ours, theirs = words.words.logits(reference.images)[:, centred], reference.images @ weights.T + offsets
    spread, other = (float(np.sqrt(each.var(1).mean())) or 1.0 for each in (ours, theirs))
    factor = share * spread / other
    added = Linear(share * words.words.weights, share * words.words.offsets)
    added.weights[centred], added.offsets[centred] = factor * weights, factor * offsets
    added.offsets[~centred] += (((1 - share) * ours + factor * theirs).max(1) - ours.max(1)).mean()
    return Classifier(words.labels, words.words, added, 1 - share)


class Neighbours:
    """Finds training images by the similarity that the examples were fitted with."""

    def __init__(
        self, layers: Sequence[Floats], depth: float, paths: Sequence[str], labels: Sequence[Collection[str]]
    ) -> None:
        """`labels` has the classes that each image shows."""
        self._means, factors = standardizing(layers)
        self._factors = factors * np.sqrt(layer_weights(layers, depth))
        self._images = unit((np.hstack(layers) - self._means) * self._factors)
        self._paths, self._labels = np.array(paths, object), labels

    def nearest(self, image: Floats, label: str, own: str) -> tuple[str, ...]:
        """The paths of the images of class `label` that are most like `image`, except the path `own`."""
        rows = np.flatnonzero(np.array([label in each for each in self._labels]) & (self._paths != own))
        nearness = self._images[rows] @ ((image - self._means) * self._factors)
        return tuple(self._paths[row] for row in rows[np.argsort(-nearness, kind="stable")[:SUPPORTING]])


@dataclass(frozen=True)
class Explainer:
    """Splits a classifier's decision into reasons. Make one with `of`, and use it for many images."""

    labels: Sequence[str]
    classifier: Classifier
    owners: Sequence[int]  # of each sentence
    texts: Sequence[str]
    sentences: Linear  # for each sentence, its term in the words' logit of its class
    neighbours: Neighbours | None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        prompt_set: PromptSet,
        classes: Sequence[ClassName],
        embed: Embed,
        scale: float,
        reference: Callable[[], Reference],
        neighbours: Neighbours | None = None,
    ) -> "Explainer":
        """The explainer of `classifier`, which `classifier_of` made from the same arguments."""
        owners, sentences, vectors = embed_sentences(prompt_set.sentences, classes, embed)
        weights = np.array([each.weight for each in sentences], np.float32)[:, None]
        summed = template_vectors(prompt_set.templates, classes, embed).mean(0)
        np.add.at(summed, owners, weights * vectors)
        # Not centred, a sentence speaks for an image by how much better it fits than the mean class does.
        factors = scale * weights / np.linalg.norm(summed, axis=1, keepdims=True)[owners]
        terms = Linear(factors * (vectors - unit(summed).mean(0)), np.zeros(len(vectors), np.float32))
        if prompt_set.centring:
            images, offsets = reference(), dict(prompt_set.centring.offsets)
            centred = np.array([each.label in offsets for each in sentences], bool)
            rows = (weights * vectors / spreads(images.images, vectors)[:, None])[centred]
            terms.weights[centred], terms.offsets[centred] = rows, -rows @ images.mean
        said = [fill(str(each), classes[owner].name) for each, owner in zip(sentences, owners, strict=True)]
        return cls([each.label for each in classes], classifier, owners.tolist(), said, terms, neighbours)

    def explain(self, image: Floats, path: str, rival: str | None = None) -> Explanation:
        """Explains the image at `path`, whose features are `image`.

        The reasons add up to the lead of the first class over the second, or over the class `rival`.
        """
        classifier, labels = self.classifier, self.labels
        scores, words, terms = (
            x.logits(image) for x in (classifier.linear, classifier.words, self.sentences)
        )
        order, probabilities = (
            np.argsort(-scores, kind="stable"),
            scipy.special.softmax(scores / classifier.temperature),
        )
        top = tuple((labels[each], float(probabilities[each])) for each in order[:_SHOWN])
        if len(order) < 2:
            return Explanation(top, ())
        first, second = order[:2]
        if rival and rival != labels[first] and rival in labels:
            second = labels.index(rival)
        share, signs = classifier.share, {first: 1, second: -1}
        reasons = [
            Reason("sentence", labels[owner], text, share * signs[owner] * float(term))
            for owner, text, term in zip(self.owners, self.texts, terms, strict=True)
            if owner in signs
        ]
        by_words = share * float(words[first] - words[second])
        by_names = by_words - sum(each.lead for each in reasons)
        reasons.append(Reason("names", labels[first], "the class names in the templates", by_names))
        if classifier.examples:
            rest = float(scores[first] - scores[second]) - by_words
            similar = self.neighbours.nearest(image, labels[first], path) if self.neighbours else ()
            reasons.append(Reason("residual", labels[first], "the examples", rest, similar))
        return Explanation(top, tuple(sorted(reasons, key=lambda each: -each.lead)))
