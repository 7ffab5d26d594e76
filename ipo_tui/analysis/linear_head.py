"""The baseline that words compete with: a logistic regression on the same shots.

Its weights shrink towards the plain prompt's classifier. From zero, it would be too easy to beat.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from ipo_tui.prompts.protocols import Progress, Scorer, silent
from ipo_tui.prompts.sets import SEED, fill

Examples = tuple[Tensor, Tensor]  # images [n, dim] and labels [n]

_PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)  # on half the squared weights, beside the summed loss
_UNTUNED = 1e-2  # where nothing can be held out
_ANCHOR = 0.5  # of the plain prompt's logits
_FOLDS = 4
_ENOUGH_HELD_OUT = 2000  # images; further folds cost time and seldom change the penalty
_MOST_STEPS = 1000
_REMEMBERED_STEPS = 8
_TOLERANCE = 1e-5  # a fit ends when a step gains less than this share of the objective
_LOGITS_AT_ONCE = {"cpu": 2**18}  # what a core's cache holds; other devices take _MOST_LOGITS
_MOST_LOGITS = 2**26


def linear_head(
    train: Scorer, val: Scorer | None, test: Scorer, progress: Progress = silent, device: str = "cpu"
) -> float:
    """Test accuracy in percent. The scorers share their classes, and `test` has no say in the tuning."""

    def examples(scorer: Scorer) -> Examples:
        images, labels = scorer.examples()
        return torch.from_numpy(images).to(device), torch.from_numpy(labels).to(device)

    shots = examples(train)
    plain = torch.from_numpy(train.embed([fill(SEED.text, each.name) for each in train.classes]))
    anchor = plain.T.to(device) * (_ANCHOR * train.logit_scale)
    splits = [(shots, examples(val))] if val else list(_folds(shots))
    marks = np.zeros((len(_PENALTIES), 2))
    for fitted, held in splits:
        marks += [errors(held) for errors in _heads(fitted, anchor, _PENALTIES, progress)]
    penalty = _PENALTIES[np.lexsort(marks.T[::-1])[0]] if splits else _UNTUNED
    *_, errors = _heads(shots, anchor, tuple(each for each in _PENALTIES if each >= penalty), progress)
    held = examples(test)
    return 100 * (len(held[1]) - errors(held)[0]) / len(held[1])


def _folds(shots: Examples) -> Iterator[tuple[Examples, Examples]]:
    """Deals each class's images out in turn. A class's only image is never held out."""
    images, labels = shots
    classes = labels.cpu().numpy()
    folds = np.full(len(classes), -1)
    for label in np.flatnonzero(np.bincount(classes) > 1):
        rows = np.flatnonzero(classes == label)
        folds[rows] = np.arange(len(rows)) % _FOLDS
    for fold in range(folds.max() + 1):
        if np.count_nonzero((folds >= 0) & (folds < fold)) >= _ENOUGH_HELD_OUT:
            return
        held = torch.from_numpy(folds == fold).to(images.device)
        yield (images[~held], labels[~held]), (images[held], labels[held])


def _heads(
    shots: Examples, anchor: Tensor, penalties: tuple[float, ...], progress: Progress
) -> Iterator[Callable[[Examples], tuple[int, float]]]:
    """For each penalty, a head's count of errors and its loss on any examples. `anchor` is [dim, classes].

    Each fit starts from the one before. The features are turned onto their principal axes, where the
    curvature is nearly diagonal, and so can be divided out.
    """
    images, labels = shots
    centre = images.mean(0, keepdim=True)

    def centred(rows: Tensor) -> Tensor:
        return torch.cat([rows - centre, rows.new_ones(len(rows), 1)], 1)

    inputs = centred(images)
    energy, axes = (
        x.float().to(images.device) for x in torch.linalg.eigh((inputs.T @ inputs).cpu().double())
    )
    inputs, prior = inputs @ axes, axes.T @ torch.cat([anchor, centre @ anchor])
    weights = torch.zeros_like(prior)
    for penalty in penalties:
        weights = _fit((inputs, labels), energy.clamp(min=0), prior, weights, penalty, progress)

        def errors(examples: Examples, head: Tensor = prior + weights) -> tuple[int, float]:
            wrong, loss = 0, 0.0
            for rows, truth in _chunks(examples, head.shape[1]):
                logits = centred(rows) @ axes @ head
                wrong += int((logits.argmax(1) != truth).sum())
                loss += float(torch.nn.functional.cross_entropy(logits, truth, reduction="sum"))
            return wrong, loss

        yield errors


def _fit(
    examples: Examples, energy: Tensor, prior: Tensor, start: Tensor, penalty: float, progress: Progress
) -> Tensor:
    """Weights [features, classes] on top of `prior`. `energy` is each feature's sum of squares."""
    loss, _ = _cross_entropy(examples, prior + start)
    size = float(loss + penalty / 2 * start.square().sum()) or 1.0
    # An image's curvature falls with its loss, once the head is sure of it.
    doubt = min(float(loss) / len(examples[1]), 1.0)
    scale = (size / (doubt * energy / prior.shape[1] + penalty)).sqrt()[:, None]
    point = (start / scale).contiguous()
    optimizer = torch.optim.LBFGS(
        [point],
        max_iter=_MOST_STEPS,
        tolerance_grad=0,
        tolerance_change=_TOLERANCE,
        history_size=_REMEMBERED_STEPS,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        progress("Fitting a linear head")
        weights = point * scale
        loss, gradient = _cross_entropy(examples, prior + weights)
        point.grad = (gradient + penalty * weights) * (scale / size)
        return (loss + penalty / 2 * weights.square().sum()) / size

    optimizer.step(objective)  # type: ignore[no-untyped-call]
    return point * scale


def _cross_entropy(examples: Examples, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The summed loss, and its gradient in the weights."""
    loss, gradient = weights.new_zeros(()), torch.zeros_like(weights)
    for rows, truth in _chunks(examples, weights.shape[1]):
        probabilities = (rows @ weights).softmax(1)
        right = probabilities.gather(1, truth[:, None])
        loss -= right.clamp(min=torch.finfo(right.dtype).tiny).log().sum()
        gradient.addmm_(rows.T, probabilities.scatter_(1, truth[:, None], right - 1))
    return loss, gradient


def _chunks(examples: Examples, classes: int) -> Iterator[Examples]:
    images, labels = examples
    step = max(1, _LOGITS_AT_ONCE.get(images.device.type, _MOST_LOGITS) // classes)
    return zip(torch.split(images, step), torch.split(labels, step), strict=True)
