"""Words plus examples: a ridge regression on what the words leave unexplained, and the held-out pass.

    logits = trust × words + gain × (share × scaled words + ridge(labels − share × scaled words))

The ridge regression reads the embedding and the pooled middle layers, and `depth` is the weight of the
middle ones. `depth` and `share` are those with the least squared error on held-out images. `trust` and `gain`
are a logistic regression on the same images, so words that already work still decide beside a few examples.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from ipo_tui.core.classifier import Classifier, Floats, Indices, Linear, Rows
from ipo_tui.core.held_out import ENOUGH_HELD_OUT, HeldOutLogits, Progress, silent
from ipo_tui.core.shots import MOST_IMAGES, Shots

FOLDS = 8  # so that each fit has most of the images, as the final fit does
PENALTY = 0.15  # beside features whose mean squared length is 1
USUAL_GAIN = 15.0  # on held-out images of six domains, the gain is 9 to 28
DEPTHS, SHARES = (0.0, 0.25, 0.5, 0.75, 1.0), (0.0, 0.5, 1.0)
LATER = 3.0  # a middle layer's weight over the previous one's; early ones change most with the lighting
_CONSTANT = 10.0  # a feature so large that the penalty leaves its weight, the intercept, free
_LEAST_SPREAD = 1e-4  # copies of one image have none


@dataclass(frozen=True, eq=False)
class Examples:
    labels: tuple[Any, ...]  # of the classes that have images
    linear: Linear  # a row for each of `labels`
    share: float  # the factor of the words' logits
    lead: float  # the logit that a class without images gets in place of the examples' logit
    depth: float  # the weight of the middle layers

    def beside(self, labels: Sequence[Hashable], words: Linear) -> Classifier:
        """The classifier of `words` plus these examples, over the classes `labels`.

        A class without images wins where the words prefer that class and no example is much like the image.
        """
        places = {label: place for place, label in enumerate(self.labels)}
        rows = np.array([places.get(label, -1) for label in labels])
        weights = np.where(rows[:, None] < 0, np.float32(0), self.linear.weights[rows])
        offsets = np.where(rows < 0, np.float32(self.lead), self.linear.offsets[rows])
        return Classifier(tuple(labels), words, Linear(weights, offsets), self.share)


def standardizing(layers: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The mean [features] to subtract and the factor [features] to apply, for layers side by side.

    The embedding gets a mean squared length of 1, and so do the middle layers together. A feature of a middle
    layer is first divided by the sum of its own spread and the layer's mean spread.
    """
    factors, parts = [], LATER ** np.arange(len(layers) - 1)
    for place, layer in enumerate(layers):
        spread = layer.std(0)
        factor = 1 / np.maximum(spread + spread.mean(), _LEAST_SPREAD) if place else np.ones_like(spread)
        length = max(np.linalg.norm(spread * factor), _LEAST_SPREAD)
        factors.append(factor / length * (np.sqrt(parts[place - 1] / parts.sum()) if place else 1))
    return np.hstack([layer.mean(0) for layer in layers]), np.hstack(factors, dtype=np.float32)


def layer_weights(layers: Sequence[Floats], depth: float) -> Floats:
    """Each feature's weight [features] in the similarity of two images."""
    widths = [layer.shape[1] for layer in layers]
    return np.repeat(np.array([1 - depth, *[depth] * (len(layers) - 1)], np.float32), widths)


class Ridge:
    """A ridge regression in closed form, whose Gram matrices are computed once for all folds.

    The Gram matrices are over images or over features, whichever are fewer.
    """

    def __init__(self, layers: Sequence[Floats], shots: Shots) -> None:
        self._layers, (self._means, self._factors) = layers, standardizing(layers)
        self._roots = np.sqrt(shots.shares * len(shots.labels))[:, None]
        inputs = np.hstack([*layers, np.full_like(self._roots, _CONSTANT)])
        inputs[:, :-1] -= self._means
        inputs[:, :-1] *= self._factors
        inputs *= self._roots
        self._inputs, self._dual, dim = inputs, len(inputs) <= inputs.shape[1], layers[0].shape[1]
        parts = (
            (inputs[:, :dim], inputs[:, dim:-1], inputs[:, -1:].astype(float)) if self._dual else [inputs.T]
        )
        self._products = [(part @ part.T).astype(float) for part in parts]

    def features(self, rows: Rows | Indices) -> Floats:
        return np.hstack([layer[rows] for layer in self._layers])

    def fits(
        self, targets: Floats, held: Rows, depths: Sequence[float], penalty: float = PENALTY
    ) -> list[Linear]:
        """For each depth, the regression on targets [images, outputs] without the `held` rows."""
        targets = np.where(held[:, None], np.float32(0), targets * self._roots)
        if self._dual:
            last, middle, constant = (each[np.ix_(~held, ~held)] for each in self._products)
        else:
            products = self._products[0] - (left_out := self._inputs[held]).T @ left_out
            projected = self._inputs.T @ targets
        found = []
        for depth in depths:
            gains = np.append(layer_weights(self._layers, depth), np.float32(1))
            if self._dual:
                duals = np.zeros_like(targets)
                duals[~held] = _solved(
                    (1 - depth) * last + depth * middle + constant, targets[~held], penalty
                )
                weights = duals.T @ self._inputs * gains
            else:
                roots = np.sqrt(gains)[:, None]
                weights = (roots * _solved(roots * products * roots.T, roots * projected, penalty)).T
            plain = weights[:, :-1] * self._factors
            found.append(Linear(plain, _CONSTANT * weights[:, -1] - plain @ self._means))
        return found


def fit_examples(
    shots: Shots,
    layers: Sequence[Floats] | None,
    words: Linear,
    words_without: Callable[[Rows], Linear],
    seed: int,
    progress: Progress = silent,
    enough: int = MOST_IMAGES,
) -> tuple[Examples | None, HeldOutLogits | None]:
    """Fits the examples beside `words`, and runs the held-out pass.

    Args:
        shots: the labelled images.
        layers: their embeddings [images, dim] and middle layers. None fits no examples.
        words: the words, fitted on all images.
        words_without: fits the words again without the given rows.
        seed: decides the folds.
        progress: is called between folds.
        enough: no further fold is run once this many images were held out.

    Returns:
        The examples, whose labels are class indices, and the held-out logits. Either is None if the images do
            not allow it.
    """
    folds = list(shots.folds(FOLDS, seed))
    folds = folds[: np.searchsorted(np.cumsum([each.sum() for each in folds]), enough) + 1]
    seen, depths = shots.counts > 0, DEPTHS if layers and len(layers) > 1 else DEPTHS[:1]
    usable = seen.sum() > 1 and (folds or seen.all())
    ridge = Ridge(layers, shots) if layers and usable else None
    own = words.logits(shots.images)
    rows = np.concatenate([np.flatnonzero(each) for each in folds]) if folds else np.arange(len(own))
    alone, output, choice = _held_out(shots, ridge, words_without, folds, depths, progress)
    alone, judged = alone if folds else own, shots.take(rows)
    if ridge is None:
        return None, _in_row_order(rows, shots, alone, alone) if folds else None

    progress("Fitting the examples")
    # Where the words fail, the embedding, which is trained on words, is likely to know less too.
    depth, share = choice or (depths[-1] * (1 - shots.figure(own) / 200), 0.5)
    [trust], gain = _factors([alone], [1.0], judged), USUAL_GAIN
    if folds:
        trust, gain = _factors([alone, output], [trust, gain], judged)
    scale, scaled = _scaled(own, shots, np.ones(len(own), bool))
    [fitted] = ridge.fits(shots.one_hot - share * scaled, np.zeros(len(own), bool), [depth])
    linear, words_share = (
        Linear(gain * fitted.weights[seen], gain * fitted.offsets[seen]),
        trust + gain * share * scale,
    )
    lead = gain / int(seen.sum())  # the mean of what the examples add
    if not folds:
        return Examples(tuple(np.flatnonzero(seen).tolist()), linear, words_share, lead, depth), None
    alone = alone - alone.mean(1, keepdims=True)
    whole = trust * alone + gain * output
    # Midway between the examples' mean logit and their logit for an image's own class.
    lead = (lead + float((whole - words_share * alone)[np.arange(len(rows)), judged.labels].mean())) / 2
    whole[:, ~seen] = words_share * alone[:, ~seen] + lead
    examples = Examples(tuple(np.flatnonzero(seen).tolist()), linear, words_share, lead, depth)
    return examples, _in_row_order(rows, shots, alone, whole)


def _held_out(
    shots: Shots,
    ridge: Ridge | None,
    words_without: Callable[[Rows], Linear],
    folds: Sequence[Rows],
    depths: Sequence[float],
    progress: Progress,
) -> tuple[Floats, Floats, tuple[float, float] | None]:
    """The words' held-out logits, the regression's held-out outputs, and the best depth and share.

    The first folds try every depth and share. Each of them reports the pair that is best on the others.
    """
    by_words, grids, errors, later = [np.zeros((0, shots.classes), np.float32)], [], [], []
    for held in folds:
        progress("Estimating")
        words, tuning = words_without(held).logits(shots.images), sum(map(len, by_words)) < ENOUGH_HELD_OUT
        by_words.append(words[held])
        if ridge and tuning:
            grids.append(_outputs(ridge, shots, words, held, depths))
            errors.append(np.square(grids[-1] - shots.one_hot[held]).sum(-1) @ shots.shares[held])
        elif ridge:
            depth, share = _argmin(np.sum(errors, axis=0))
            later.append(_outputs(ridge, shots, words, held, [depths[depth]])[0, share])
    if not errors:
        return np.vstack(by_words), by_words[0], None
    total = np.sum(errors, axis=0)
    first = [
        grid[_argmin(total - own if errors[1:] else total)] for grid, own in zip(grids, errors, strict=True)
    ]
    depth, share = _argmin(total)
    return np.vstack(by_words), np.vstack([*first, *later]), (depths[depth], SHARES[share])


def _outputs(ridge: Ridge, shots: Shots, words: Floats, held: Rows, depths: Sequence[float]) -> Floats:
    """Outputs [depths, shares, held, classes]. One fit serves all shares, being linear in its targets."""
    features, (_, scaled), found = ridge.features(held), _scaled(words, shots, ~held), []
    for fitted in ridge.fits(np.hstack([shots.one_hot, scaled]), held, depths):
        of_labels, of_words = np.split(fitted.logits(features), 2, axis=1)
        found.append([of_labels + share * (scaled[held] - of_words) for share in SHARES])
    return np.array(found)


def _scaled(words: Floats, shots: Shots, rows: Rows) -> tuple[float, Floats]:
    """The least-squares factor from the words' logits to these rows' labels, and the scaled logits."""
    words = words - words.mean(1, keepdims=True)
    shares = shots.shares[rows]
    centred = words[rows] - np.average(words[rows], axis=0, weights=shares)
    scale = shares @ (centred * shots.one_hot[rows]).sum(1) / max(shares @ np.square(centred).sum(1), 1e-12)
    return max(float(scale), 0.0), max(float(scale), 0.0) * words


def _factors(parts: Sequence[Floats], usual: Sequence[float], shots: Shots) -> list[float]:
    """A positive factor for each of the logits in `parts`, such that their sum fits the labels best.

    With few images, the factors stay near `usual`.
    """
    stacked, start = np.array([each - each.mean(1, keepdims=True) for each in parts]), np.log(usual)
    rows, weights = np.arange(len(shots.labels)), shots.shares * shots.observed.sum()

    def objective(logs: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = scipy.special.log_softmax(np.tensordot(np.exp(logs), stacked, 1), axis=1)
        errors, distance = np.exp(scores), logs - start
        errors[rows, shots.labels] -= 1
        gradient = np.exp(logs) * np.tensordot(stacked, weights[:, None] * errors, 2) + distance
        return distance @ distance / 2 - weights @ scores[rows, shots.labels], gradient

    bounds = [(each - 8, each + 4) for each in start]
    found = scipy.optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
    )
    return [float(each) for each in np.exp(found.x)]


def _solved(products: Floats, targets: Floats, penalty: float) -> Floats:
    """Solves the ridge system. Overwrites `products`."""
    products[np.diag_indices_from(products)] += penalty
    factor = scipy.linalg.cho_factor(products, overwrite_a=True, check_finite=False)
    return np.asarray(scipy.linalg.cho_solve(factor, targets, check_finite=False), np.float32)


def _argmin(errors: Floats) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(errors.argmin(), errors.shape)))


def _in_row_order(rows: Indices, shots: Shots, words: Floats, logits: Floats) -> HeldOutLogits:
    order = np.argsort(rows)
    return HeldOutLogits(rows[order], shots.take(rows[order]), words[order], logits[order])
