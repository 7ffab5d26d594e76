"""The method, from arrays to a classifier. `fit` is the way in, and needs no run, model or torch."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from ipo_tui.core.classifier import Classifier, Linear, Rows, as_layers, unit
from ipo_tui.core.examples import fit_examples
from ipo_tui.core.held_out import Trials
from ipo_tui.core.shots import MOST_IMAGES, Shots
from ipo_tui.core.words import Offers, Pool, fit_words, tune_words

__all__ = ["Classifier", "fit"]

_thread_pools = cache(ThreadpoolController)


def fit(
    features: ArrayLike | Sequence[ArrayLike],
    labels: Sequence[Hashable],
    sentences: Mapping[Hashable, ArrayLike] | Sequence[ArrayLike],
    *,
    groups: Sequence[Hashable] | None = None,
    logit_scale: float = 100.0,
    residual: bool = True,
    balanced: bool = False,
    seed: int = 1,
) -> Classifier:
    """Fits a classifier of words plus examples, and measures its accuracy on held-out images.

    Args:
        features: the images' embeddings [images, dim]; or a list of those and pooled middle layers from
            early to late, each [images, width].
        labels: each image's class.
        sentences: for each class, text embeddings [texts, dim]. The first is the class's name in a template,
            and any others are descriptions. A list or an array stands for the classes 0, 1, 2 and so on.
        groups: for each image, the object that it shows. Images of one object are held out together.
        logit_scale: what the model multiplies a cosine by.
        residual: whether the images are added as examples. False gives the words alone.
        balanced: whether each class counts the same, in place of each image.
        seed: decides which images fall into which fold.

    Raises:
        ValueError: if the arguments do not fit together.
    """
    by_label = dict(sentences) if isinstance(sentences, Mapping) else dict(enumerate(sentences))
    layers, places = as_layers(features), {label: place for place, label in enumerate(by_label)}
    layers[0], texts = unit(layers[0]), [unit(as_layers(np.atleast_2d(x))[0]) for x in by_label.values()]
    groups = range(len(labels)) if groups is None else groups
    if not len(labels) == len(groups) == len(layers[0]) > 0:
        raise ValueError("Give at least one image, and a label and any group for each.")
    if unknown := [label for label in labels if label not in places]:
        raise ValueError(f"The class {unknown[0]!r} has no sentences.")
    if any(not len(each) or each.shape[1] != layers[0].shape[1] for each in texts):
        raise ValueError("Each class needs a text embedding, as wide as the images' embeddings.")

    numbers = {group: number for number, group in enumerate(groups)}
    indices, objects = np.array([places[x] for x in labels]), np.array([numbers[x] for x in groups])
    shots = Shots(layers[0], indices, len(places), objects, balanced)
    owners = np.repeat(np.arange(len(texts)), [len(each) - 1 for each in texts])
    templates, descriptions = np.array([x[0] for x in texts]), np.vstack([x[1:] for x in texts])
    pool = Pool(logit_scale * templates, descriptions, Offers.of(owners))
    capped = shots.capped()

    def words_without(held: Rows) -> Linear:
        return fit_words(shots.take(capped & ~held), pool, how).linear

    with threads_for(len(labels)):
        how, _, _ = tune_words(shots.take(capped), Trials(shots.take(capped), None, seed), pool)
        words = words_without(np.zeros(len(labels), bool))
        # The words were tuned on the folds of `seed`, so the estimate needs other folds.
        examples, held = fit_examples(shots, layers if residual else None, words, words_without, seed + 1)
    classifier = examples.beside(range(len(places)), words) if examples else Classifier((), words)
    classifier = replace(classifier, labels=tuple(places))
    if held is None:
        return classifier
    return replace(
        classifier, temperature=held.temperature, accuracy=held.accuracy, words_accuracy=held.words_accuracy
    )


def threads_for(images: int) -> AbstractContextManager[object]:
    """A context that limits BLAS to one thread for a fit of few images, where threads mostly wait."""
    import scipy.linalg  # noqa: F401 (its BLAS can be limited only once it is loaded)

    limit: AbstractContextManager[object] = _thread_pools().limit(
        limits=1 if images <= MOST_IMAGES else None, user_api="blas"
    )
    return limit
