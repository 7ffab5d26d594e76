"""Held-out images choose how the sentences are fitted, and the residual's share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import softmax

from ipo_tui.history.events import HeldOut
from ipo_tui.prompts.classifier import Classifier, discriminant, logits, mixed
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import Recipe
from ipo_tui.search.stages.fitting import Fit, Pool, fit, templates_alone
from ipo_tui.search.stages.sentence_parameters import (
    ENOUGH_HELD_OUT,
    FOLDS,
    PENALTIES,
    SHARES,
    TEMPERATURES,
    UNTUNED_PENALTY,
    UNTUNED_SHARE,
)
from ipo_tui.search.stages.shots import Floats, Indices, Shots

Fitter = Callable[[Shots], Fit]


@dataclass(frozen=True)
class Trial:
    """A way of fitting, and what it gave for the images that each fit left out."""

    fitter: Fitter
    classifiers: Sequence[Classifier[Floats]]
    logits: Floats  # [held out, classes]


@dataclass(frozen=True)
class Tuning:
    fit: Fit
    plain: bool  # it is the templates as they were
    share: float
    held_out: HeldOut | None
    recipe: Recipe | None = None


class CrossValidation:
    """The sentences are chosen again inside each fold. Validation images judge, and are never fitted."""

    def __init__(self, shots: Shots, val: Shots | None, seed: int) -> None:
        self._splits = list(_splits(shots, val, seed))
        self.possible = bool(self._splits)
        self._splits = self._splits or [(shots, shots)]  # fair only to what is fitted on no label
        self.labels: Indices = np.concatenate([held.labels for _, held in self._splits])
        shares = np.concatenate([held.shares * len(held.labels) for _, held in self._splits])
        self._shares = shares / (shares.sum() or 1)
        self._images = sum(len(np.unique(held.image_indices)) for _, held in self._splits)

    def trial(self, fitter: Fitter) -> Trial:
        return self._judged(fitter, [fitter(fitted).classifier for fitted, _ in self._splits])

    def with_residual(self, trial: Trial) -> tuple[float, Trial]:
        others = [discriminant(each.images, each.labels, each.classes) for each, _ in self._splits]
        parts = list(zip(trial.classifiers, others, self._splits, strict=True))
        trials = {
            share: self._judged(
                trial.fitter, [mixed(a, b, share, fitted.population) for a, b, (fitted, _) in parts]
            )
            for share in SHARES
        }
        share = min(trials, key=lambda each: min(self.error(trials[each], t) for t in TEMPERATURES))
        return share, trials[share]

    def accuracy(self, trial: Trial) -> float:
        return round(100 * float(self._shares @ (trial.logits.argmax(1) == self.labels)), 4)

    def error(self, trial: Trial, temperature: float = 1.0) -> float:
        return float(self._shares @ self._brier(trial, temperature))

    def clearly_better(self, challenger: Trial, holder: Trial) -> bool:
        """More images are right, by over one standard error of the difference."""
        right = [each.logits.argmax(1) == self.labels for each in (challenger, holder)]
        gains = self._shares * (right[0].astype(int) - right[1])
        return bool(gains.sum() > np.sqrt(np.square(gains).sum()) + 1e-9)

    def summary(self, templates: Trial, words: Trial, whole: Trial | None) -> HeldOut:
        return HeldOut(
            self._images,
            self.accuracy(templates),
            self.accuracy(words),
            self.accuracy(whole) if whole else None,
        )

    def _judged(self, fitter: Fitter, classifiers: Sequence[Classifier[Floats]]) -> Trial:
        pairs = zip(classifiers, self._splits, strict=True)
        return Trial(fitter, classifiers, np.vstack([logits(each, held.images) for each, (_, held) in pairs]))

    def _brier(self, trial: Trial, temperature: float) -> Floats:
        """[held out]. Unlike the loss it is bounded, so one mislabelled image cannot decide."""
        misses = softmax(trial.logits * temperature, axis=1)
        misses[np.arange(len(misses)), self.labels] -= 1
        return np.asarray(np.square(misses).sum(1), np.float32)


def tune(
    shots: Shots,
    judge: CrossValidation,
    pool: Pool,
    residual: bool,
    progress: Progress,
    additions: bool = True,
) -> Tuning:
    """Without `additions`, no sentence joins those that were said."""

    @cache
    def trial(recipe: Recipe) -> Trial:
        return judge.trial(partial(fit, pool=pool, recipe=recipe, progress=progress))

    plain = judge.trial(partial(templates_alone, pool=pool))
    described = bool(len(pool.said.texts))
    if not judge.possible:
        # Centring uses no label, so the shots themselves can judge it.
        centres = judge.clearly_better(judge.trial(partial(templates_alone, pool=pool, centred=True)), plain)
        recipe = Recipe(UNTUNED_PENALTY, centre_templates=centres)
        fitted = fit(shots, pool, recipe, progress) if described or centres else plain.fitter(shots)
        return Tuning(fitted, not (described or centres), UNTUNED_SHARE * residual, None, recipe)

    recipe = min(Recipe(), Recipe(centre_templates=False), key=lambda each: judge.error(trial(each)))
    recipe = min((replace(recipe, penalty=x) for x in PENALTIES), key=lambda each: judge.error(trial(each)))
    # What nobody said of a class has to earn its place.
    if len(pool.phrases) and judge.clearly_better(trial(replace(recipe, vocabulary=True)), trial(recipe)):
        recipe = replace(recipe, vocabulary=True)
    if additions and described and judge.clearly_better(trial(replace(recipe, unlike=True)), trial(recipe)):
        recipe = replace(recipe, unlike=True)
    words = trial(recipe)
    wanted = not judge.clearly_better(plain, words) if described else judge.clearly_better(words, plain)
    words = words if wanted or pool.said.kept.any() else plain
    share, whole = judge.with_residual(words) if residual else (0.0, None)
    return Tuning(words.fitter(shots), words is plain, share, judge.summary(plain, words, whole), recipe)


def _splits(shots: Shots, val: Shots | None, seed: int) -> Iterator[tuple[Shots, Shots]]:
    """Images to fit on, and images to judge on."""
    held_out = len(val.labels) if val else 0
    if val:
        yield shots, val
    if not len(shots.labels) or np.median(shots.observed[shots.observed > 0]) < 2:
        return
    folds = shots.folds(FOLDS, seed)
    for fold in range(folds.max() + 1):
        if held_out < ENOUGH_HELD_OUT and fold in folds:
            held_out += int((folds == fold).sum())
            yield shots.take(folds != fold), shots.take(folds == fold)
