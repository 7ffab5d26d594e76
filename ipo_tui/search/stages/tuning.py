"""How far the classes may move from their start: as far as held-out images reward."""

from collections.abc import Iterator

import numpy as np

from ipo_tui.prompts.protocols import Progress
from ipo_tui.search.stages.fitting import Weights, fit, moved
from ipo_tui.search.stages.offers import Pool, offers
from ipo_tui.search.stages.shots import Floats, Shots

_PENALTIES = (40.0, 10.0, 2.5)  # the most cautious first
_PENALTY_PER_ODDS = 2.0
_FOLDS = 4
_FEWEST_SHOTS = 3  # to cross-validate
_ENOUGH_HELD_OUT = 500
_TIE = 0.5  # standard errors


def tuned_fit(
    shots: Shots, val: Shots | None, start: Floats, pool: Pool, seed: int, progress: Progress
) -> list[Weights]:
    splits = list(_splits(shots, val, seed))
    penalty = _validated(splits, start, pool, progress) if splits else _trusting(shots, start)
    if penalty is None:
        return [{} for _ in start]
    return fit(shots, start, pool.vectors, offers(shots, start, pool), penalty, progress)


def _splits(shots: Shots, val: Shots | None, seed: int) -> Iterator[tuple[Shots, Shots]]:
    """Images to fit on, and images to judge on. Validation images are never fitted on."""
    held_out = len(val.labels) if val else 0
    if val:
        yield shots, val
    if np.median(shots.counts) < _FEWEST_SHOTS:
        return
    folds = np.where(shots.counts[shots.labels] > 1, shots.places(seed) % _FOLDS, -1)
    for fold in range(folds.max() + 1):
        if held_out < _ENOUGH_HELD_OUT:
            held_out += int((folds == fold).sum())
            yield shots.take(folds != fold), shots.take(folds == fold)


def _validated(
    splits: list[tuple[Shots, Shots]], start: Floats, pool: Pool, progress: Progress
) -> float | None:
    """The most cautious penalty that ties with the best; None if adding nothing does."""
    columns = []
    for fitted, held in splits:
        offered = offers(fitted, start, pool)
        fits = (fit(fitted, start, pool.vectors, offered, penalty, progress) for penalty in _PENALTIES)
        trials = [start, *(moved(start, pool.vectors, weights) for weights in fits)]
        columns.append([_brier(held, vectors) for vectors in trials])
    errors = np.hstack(columns)
    excess = errors - errors[errors.mean(1).argmin()]
    ties = excess.mean(1) <= _TIE * excess.std(1) / np.sqrt(excess.shape[1])
    return (None, *_PENALTIES)[ties.argmax()]


def _brier(shots: Shots, vectors: Floats) -> Floats:
    """[images]. Unlike the loss it is bounded, so one mislabelled image cannot decide."""
    misses = np.exp(shots.log_chances(vectors))
    misses[np.arange(len(misses)), shots.labels] -= 1
    return np.asarray(np.square(misses).sum(1) * shots.shares * len(misses), np.float32)


def _trusting(shots: Shots, start: Floats) -> float:
    """With nothing to hold out: the more often the start is right, the likelier a miss is a fluke."""
    right = int((shots.log_chances(start).argmax(1) == shots.labels).sum())
    return _PENALTY_PER_ODDS * (right + 1) / (len(shots.labels) - right + 1)
