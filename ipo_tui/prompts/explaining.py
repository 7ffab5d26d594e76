"""What decided an image: each text's part in its class's lead over the runner-up, and similar examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ipo_tui.core.classifier import Classifier, Floats, Linear, unit
from ipo_tui.core.examples import layer_weights, standardizing
from ipo_tui.core.words import spreads
from ipo_tui.prompts.classifier import Embed, Reference, embed_sentences, template_vectors
from ipo_tui.prompts.scores import SUPPORTING, Explanation, Reason
from ipo_tui.prompts.sets import ClassName, PromptSet, fill

_SHOWN = 9  # classes


class Neighbours:
    """Finds training images by the similarity that the examples were fitted with."""

    def __init__(
        self, layers: Sequence[Floats], depth: float, paths: Sequence[str], labels: Sequence[str]
    ) -> None:
        self._means, factors = standardizing(layers)
        self._factors = factors * np.sqrt(layer_weights(layers, depth))
        self._images = unit((np.hstack(layers) - self._means) * self._factors)
        self._paths, self._labels = np.array(paths, object), np.array(labels, object)

    def nearest(self, image: Floats, label: str, own: str) -> tuple[str, ...]:
        """The paths of that class's images that are most like these features, without its `own`."""
        rows = np.flatnonzero((self._labels == label) & (self._paths != own))
        nearness = self._images[rows] @ ((image - self._means) * self._factors)
        return tuple(self._paths[row] for row in rows[np.argsort(-nearness, kind="stable")[:SUPPORTING]])


@dataclass(frozen=True)
class Explainer:
    """Make one with `of`, and use it for many images."""

    labels: Sequence[str]
    classifier: Classifier
    owners: Sequence[int]  # of each sentence
    texts: Sequence[str]
    sentences: Linear  # a row for each sentence: its term in the words' logit of its class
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
        """`reference` is called only for a centred set."""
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

    def explain(self, image: Floats, path: str) -> Explanation:
        """For an image's features. The reasons add up to the lead of the first class over the second."""
        classifier, labels = self.classifier, self.labels
        scores, words, terms = (
            x.logits(image) for x in (classifier.linear, classifier.words, self.sentences)
        )
        order, probabilities = np.argsort(-scores, kind="stable"), softmax(scores / classifier.temperature)
        top = tuple((labels[each], float(probabilities[each])) for each in order[:_SHOWN])
        if len(order) < 2:
            return Explanation(top, ())
        first, second = order[:2]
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
