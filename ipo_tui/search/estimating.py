"""How a prompt set does on images that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from ipo_tui.analysis.calibration import temperature
from ipo_tui.analysis.intervals import miou_interval, wilson
from ipo_tui.history.state import RunState
from ipo_tui.prompts.classifier import Classifier, compile_set, discriminant, logits, mixed, unit
from ipo_tui.prompts.protocols import Progress, Scorer, silent
from ipo_tui.prompts.scores import Estimate, Estimated, NameScore, Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.intake import Scorers
from ipo_tui.search.refitting import method_of
from ipo_tui.search.stages.sentence_parameters import ENOUGH_HELD_OUT, ESTIMATE_FOLDS, RIVAL_PROMPTS
from ipo_tui.search.stages.shots import Floats, Indices, Shots, sentence_vectors, template_vectors

Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class HeldOutLogits:
    rows: Indices  # into the split's images
    logits: Floats  # [rows, classes]


def estimated(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, progress: Progress = silent, val: bool = True
) -> Estimated:
    """On validation images, if `val` and the run has some; else by cross-validation."""
    selection, judge = state.selection, scorers.val if val else None
    found = Estimated(scorers.context, prompt_set.key, Estimate.none(_why_none(state, scorers, judge) or ""))
    if selection.mask_indices:
        return replace(found, estimate=_of_masks(judge, prompt_set)) if judge else found
    names = name_scores(scorers.train, prompt_set.templates) if selection.train else []
    found = replace(found, failing_names=tuple(sorted((x for x in names if x.fails), key=lambda x: x.recall)))
    if found.estimate.note:
        return found
    shots, samples = Shots.of(judge or scorers.train), selection.val if judge else selection.train
    if judge:
        held = HeldOutLogits(np.arange(len(samples)), logits(compiled(scorers, prompt_set), shots.images))
    else:
        held = cross_validated(state, scorers, prompt_set, _fair(state), ENOUGH_HELD_OUT, progress)
    shots = replace(shots, images=shots.images[held.rows], labels=shots.labels[held.rows])
    predicted, divisor = held.logits.argmax(1), temperature(held.logits, shots.labels)
    shares = shots.shares.astype(np.float64)
    right, count = float(shares @ (predicted == shots.labels) / shares.sum()), 1 / float(shares @ shares)
    low, high = wilson(right * count, count)  # where classes count alike, `count` is the effective one
    figure, low, high = (round(each, 2) for each in (100 * right, low, high))
    estimate = Estimate(figure, low, high, "validation" if judge else "cross-validation", len(held.rows))
    confidences = softmax(held.logits / divisor, axis=1).max(1)
    outcomes = (
        Outcome(samples[row].path, int(truth), int(guess), round(float(confidence), 4))
        for row, truth, guess, confidence in zip(held.rows, shots.labels, predicted, confidences, strict=True)
    )
    return replace(found, estimate=estimate, temperature=divisor, outcomes=tuple(outcomes))


def compiled(scorers: Scorers, prompt_set: PromptSet) -> Classifier[Floats]:
    """Over the base classes."""
    scorer = scorers.train
    if prompt_set.centring:
        assert scorers.centre
        return compile_set(prompt_set, scorer.classes, scorer.embed, scorer.logit_scale, scorers.centre())
    own = sentence_vectors(scorer, prompt_set.sentences)
    weights = scorer.logit_scale * unit(template_vectors(scorer, prompt_set.templates).mean(0) + own)
    return Classifier(weights, np.zeros(len(weights), np.float32))


def cross_validated(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, wanted: Rows, enough: int, progress: Progress
) -> HeldOutLogits:
    """For the wanted training images, but a class's only one. No fold begins after `enough` images."""
    shots = Shots.of(scorers.train, scorers.unlabelled)
    # The recipe was tuned on the folds of the run's seed, and would look too good on those.
    folds = np.where(wanted, shots.folds(ESTIMATE_FOLDS, state.settings.seed + 1), -1)
    without = _learner(state, scorers, prompt_set, shots, progress)
    rows, parts = np.zeros(0, np.int64), []
    for fold in np.unique(folds[folds >= 0]):
        if len(rows) < enough:
            progress("Estimating", int(fold), ESTIMATE_FOLDS)
            rows = np.concatenate([rows, np.flatnonzero(folds == fold)])
            parts.append(logits(without(folds == fold), shots.images[folds == fold]))
    order = np.argsort(rows)
    return HeldOutLogits(rows[order], np.vstack(parts)[order])


def name_scores(scorer: Scorer, templates: Sequence[str]) -> list[NameScore]:
    """Of the classes that have images."""
    shots, scores = Shots.of(scorer), []
    predicted = shots.log_probabilities(template_vectors(scorer, templates).mean(0)).argmax(1)
    for index in np.flatnonzero(shots.counts):
        own, claims = predicted[shots.labels == index], int((predicted == index).sum())
        right, missed = int((own == index).sum()), own[own != index]
        taken_for = scorer.classes[np.bincount(missed).argmax()].label if len(missed) else None
        precision = 100 * right / claims if claims else None
        scores.append(NameScore(scorer.classes[index].label, 100 * right / len(own), precision, taken_for))
    return scores


def _learner(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, shots: Shots, progress: Progress
) -> Callable[[Rows], Classifier[Floats]]:
    """Gives the classifier that the run would have had without some of its images."""
    if prompt_set.centring:
        fitter, capped = method_of(state, scorers, prompt_set, progress).fitter, shots.capped()

        def fitted(held: Rows) -> Classifier[Floats]:
            rest = shots.take(capped & ~held)
            words = fitter(rest).classifier
            if not prompt_set.residual:
                return words
            other = discriminant(rest.images, rest.labels, rest.classes)
            return mixed(words, other, prompt_set.residual, rest.population)

        return fitted
    # The head of the memory won on these very images, so each fold picks its own among the best.
    memory = [each for each in state.memory[:RIVAL_PROMPTS] if not each.prompt_set.centring]
    if state.choice or not memory or memory[0].prompt_set != prompt_set:
        own = compiled(scorers, prompt_set)
        return lambda held: own
    classifiers = [compiled(scorers, each.prompt_set) for each in memory]
    scores = [state.current_scores[each.id] for each in memory]

    def chosen(held: Rows) -> Classifier[Floats]:
        ranks, labels, shares = [], shots.labels[held], shots.shares[held]
        for classifier, score in zip(classifiers, scores, strict=True):
            own = log_softmax(logits(classifier, shots.images[held]), axis=1)
            right = score.objective(scorers.train.metric) / 100 - shares @ (own.argmax(1) == labels)
            ranks.append((-round(float(right), 5), score.loss + shares @ own[np.arange(len(own)), labels]))
        return classifiers[ranks.index(min(ranks))]

    return chosen


def _fair(state: RunState) -> Rows:
    queued = set(state.selection.queued)
    return np.array([each.path not in queued for each in state.selection.train], bool)


def _why_none(state: RunState, scorers: Scorers, val: Scorer | None) -> str | None:
    selection = state.selection
    if val:
        return None
    if selection.mask_indices:
        return "masks need validation images; start a run with --val-shots"
    if not selection.train:
        return "no image has a label yet"
    shots = Shots.of(scorers.train)
    if selection.queued and not (_fair(state) & (shots.counts[shots.labels] > 1)).any():
        return "images that the queue chose are no fair test; label some at random"
    if np.median(shots.counts[shots.counts > 0]) < 2:
        return "at 1 shot, no image can be held out"
    return None


def _of_masks(val: Scorer, prompt_set: PromptSet) -> Estimate:
    [score] = val.score([prompt_set])
    low, high = miou_interval(val.outcomes(prompt_set), len(val.classes))
    return Estimate(
        score.accuracy, min(low, score.accuracy), max(high, score.accuracy), "validation", score.images
    )
