"""The baseline that words compete with: a logistic regression on the same shots.

Its weights shrink towards the plain prompt's classifier. From zero, it would be too easy to beat.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ipo_tui.prompts.protocols import Progress, Scorer, silent
from ipo_tui.prompts.sets import SEED, fill

Floats = NDArray[np.float32]
Examples = tuple[Floats, NDArray[np.int64]]

_PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)  # on half the squared weights, beside the summed loss
_UNTUNED = 1e-2  # where nothing can be held out
_ANCHOR = 0.5  # of the plain prompt's logits
_FOLDS = 4
_ENOUGH_HELD_OUT = 2000  # images; further folds cost time and seldom change the penalty
_MOST_STEPS = 1000
_REMEMBERED_STEPS = 8
_TOLERANCE = 1e-7


def linear_head(train: Scorer, val: Scorer | None, test: Scorer, progress: Progress = silent) -> float:
    """Test accuracy in percent. The scorers share their classes, and `test` has no say in the tuning."""
    shots = train.examples()
    plain = train.embed([fill(SEED.text, each.name) for each in train.classes])
    anchor = plain.T * np.float32(_ANCHOR * train.logit_scale)
    splits = [(shots, val.examples())] if val else list(_folds(shots))
    marks = np.zeros((len(_PENALTIES), 2))
    for fitted, (images, labels) in splits:
        for row, head in enumerate(_heads(fitted, anchor, _PENALTIES, progress)):
            logits = head(images)
            marks[row] += (logits.argmax(1) != labels).sum(), _cross_entropy(logits, labels)[0]
    penalty = _PENALTIES[np.lexsort(marks.T[::-1])[0]] if splits else _UNTUNED
    *_, head = _heads(shots, anchor, tuple(each for each in _PENALTIES if each >= penalty), progress)
    images, labels = test.examples()
    return 100 * float((head(images).argmax(1) == labels).mean())


def _folds(shots: Examples) -> Iterator[tuple[Examples, Examples]]:
    """Deals each class's images out in turn. A class's only image is never held out."""
    images, labels = shots
    folds = np.full(len(labels), -1)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        rows = np.flatnonzero(labels == label)
        folds[rows] = np.arange(len(rows)) % _FOLDS
    for fold in range(folds.max() + 1):
        if np.count_nonzero((folds >= 0) & (folds < fold)) >= _ENOUGH_HELD_OUT:
            return
        held = folds == fold
        yield (images[~held], labels[~held]), (images[held], labels[held])


def _heads(
    shots: Examples, anchor: Floats, penalties: tuple[float, ...], progress: Progress
) -> Iterator[Callable[[Floats], Floats]]:
    """For each penalty, a function from images [n, dim] to logits, on top of anchor [dim, classes].

    Each fit starts from the one before.
    """
    images, labels = shots
    centre = images.mean(0)

    def features(rows: Floats) -> Floats:
        return np.hstack([rows - centre, np.ones((len(rows), 1), np.float32)])

    inputs, offsets = features(images), images @ anchor
    weights = np.zeros((inputs.shape[1], anchor.shape[1]), np.float32)
    for penalty in penalties:

        def objective(weights: Floats, penalty: float = penalty) -> tuple[float, Floats]:
            progress("Fitting a linear head")
            loss, slopes = _cross_entropy(offsets + inputs @ weights, labels)
            size = float(np.vdot(weights, weights))
            return loss + penalty / 2 * size, inputs.T @ slopes + penalty * weights

        weights = _minimize(objective, weights)

        def head(rows: Floats, weights: Floats = weights) -> Floats:
            return rows @ anchor + features(rows) @ weights

        yield head


def _cross_entropy(logits: Floats, labels: NDArray[np.int64]) -> tuple[float, Floats]:
    """The summed loss, and its slope in each logit."""
    rows = np.arange(len(labels))
    shifted = logits - logits.max(1, keepdims=True)
    slopes = np.exp(shifted)
    sums = slopes.sum(1, keepdims=True)
    slopes /= sums
    slopes[rows, labels] -= 1
    return float(np.log(sums).sum() - shifted[rows, labels].sum()), slopes


def _minimize(objective: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    """L-BFGS with a backtracking line search."""
    value, slope = objective(point)
    history: list[tuple[Floats, Floats, float]] = []
    for _ in range(_MOST_STEPS):
        direction, shares = -slope, []
        for move, change, curvature in reversed(history):
            shares.append(float(np.vdot(move, direction)) / curvature)
            direction = direction - shares[-1] * change
        if history:
            direction = direction * (history[-1][2] / float(np.vdot(history[-1][1], history[-1][1])))
        for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
            direction = direction + (share - float(np.vdot(change, direction)) / curvature) * move
        for halvings in range(20):
            move = direction * 0.5**halvings
            new_value, new_slope = objective(point + move)
            if new_value <= value + 1e-4 * float(np.vdot(slope, move)):
                break
        else:
            break
        gain, change = value - new_value, new_slope - slope
        point, value, slope = point + move, new_value, new_slope
        if gain <= _TOLERANCE * value or (curvature := float(np.vdot(move, change))) <= 0:
            break
        history = [*history[1 - _REMEMBERED_STEPS :], (move, change, curvature)]
    return point
