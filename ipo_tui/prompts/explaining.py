"""Which texts decided an image: each one's part in the lead of its class over the runner-up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ipo_tui.prompts.classifier import (
    Classifier,
    Floats,
    Reference,
    compile_set,
    embed_sentences,
    logits,
    spreads,
    unit,
)
from ipo_tui.prompts.scores import Explanation, Reason
from ipo_tui.prompts.sets import ClassName, PromptSet, fill

_SHOWN = 9  # classes


@dataclass(frozen=True)
class Explainer:
    """Make one with `of`, and use it for many images."""

    classes: tuple[ClassName, ...]
    whole: Classifier[Floats]
    words: Classifier[Floats]  # without the residual
    residual: float
    owners: Sequence[int]  # of each sentence
    texts: Sequence[str]
    sentences: Classifier[Floats]  # a row for each sentence: its term in its class's logit

    @classmethod
    def of(
        cls,
        prompt_set: PromptSet,
        classes: Sequence[ClassName],
        embed: Callable[[Sequence[str]], Floats],
        scale: float,
        reference: Callable[[], Reference],
    ) -> "Explainer":
        """`reference` is called only for a centred set."""
        owners, sentences, vectors = embed_sentences(prompt_set.sentences, classes, embed)
        weights = np.array([each.weight for each in sentences], np.float32)[:, None]
        texts = [fill(template, each.name) for template in prompt_set.templates for each in classes]
        summed = embed(texts).reshape(len(prompt_set.templates), len(classes), -1).mean(0)
        np.add.at(summed, owners, weights * vectors)
        whole = words = Classifier(scale * unit(summed), np.zeros(len(classes), np.float32))
        # Not centred, a sentence speaks for an image by how much better it fits than the mean class does.
        factors = scale * weights / np.linalg.norm(summed, axis=1, keepdims=True)[owners]
        terms = Classifier(factors * (vectors - unit(summed).mean(0)), np.zeros(len(vectors), np.float32))
        if prompt_set.centring:
            images = reference()
            whole = compile_set(prompt_set, classes, embed, scale, images)
            words = compile_set(prompt_set.words_only, classes, embed, scale, images)
            offsets = dict(prompt_set.centring.offsets)
            centred = np.array([each.label in offsets for each in sentences], bool)
            rows = (weights * vectors / spreads(images.images, vectors)[:, None])[centred]
            terms.weights[centred], terms.offsets[centred] = rows, -rows @ images.mean
        said = [fill(str(each), classes[owner].name) for each, owner in zip(sentences, owners, strict=True)]
        return cls(tuple(classes), whole, words, prompt_set.residual, owners.tolist(), said, terms)

    def explain(self, image: Floats, temperature: float = 1.0) -> Explanation:
        """For a unit embedding [dim]. The reasons add up to the lead of the first class over the second."""
        [scores], [words], [terms] = (
            logits(each, image[None]) for each in (self.whole, self.words, self.sentences)
        )
        order, probabilities = np.argsort(-scores, kind="stable"), softmax(scores / temperature)
        top = tuple((self.classes[each].label, float(probabilities[each])) for each in order[:_SHOWN])
        if len(order) < 2:
            return Explanation(top, ())
        first, second = order[:2]
        share, signs = 1 - self.residual, {first: 1, second: -1}
        reasons = [
            Reason("sentence", self.classes[owner].label, text, share * signs[owner] * float(term))
            for owner, text, term in zip(self.owners, self.texts, terms, strict=True)
            if owner in signs
        ]
        by_words, label = share * float(words[first] - words[second]), self.classes[first].label
        by_names = by_words - sum(each.lead for each in reasons)
        reasons.append(Reason("names", label, "the class names in the templates", by_names))
        if self.residual:
            rest = float(scores[first] - scores[second]) - by_words
            reasons.append(Reason("residual", label, "the residual, which has no words", rest))
        return Explanation(top, tuple(sorted(reasons, key=lambda each: -each.lead)))
