"""Picks a few of each class's sentences, and weighs them: a logistic regression on centred scores.

A class's logit is the sum of three terms, each linear in the image's embedding:
- the templates' logit, less its mean over the training images, times the template weight;
- each sentence's cosine, less its mean there, over its spread there, times the sentence's weight;
- the class's offset.
"""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ipo_tui.core.classifier import Floats, Indices, Linear, Rows
from ipo_tui.core.held_out import Progress, Trials, silent
from ipo_tui.core.shots import Shots

LIGHTEST, HEAVIEST = 0.05, 10.0  # logits for one standard deviation; a lighter sentence is not worth reading
USUAL_WEIGHT = 0.3  # the penalty pulls weights here, so that with few images all sentences count alike
PENALTIES = (10.0, 3.0, 1.0, 0.3)  # from nearly equal weights to nearly free ones
UNTUNED_PENALTY = 3.0  # where no image can be held out
_LONG_FIT = 10**5  # logits; a larger fit reports progress at each step, and so can be cancelled
_LEAST_SPREAD = 1e-3  # of a cosine; real ones are near 0.02, and copies of one image have none


class Hyperparameters(NamedTuple):
    penalty: float = 1.0
    centre_templates: bool = True  # whether offsets are pulled towards centred templates, or plain ones


@dataclass(frozen=True)
class Offers:
    """A row for each sentence that a class may take."""

    texts: Indices  # into `Pool.vectors`
    owners: Indices
    signs: Floats  # negative for a sentence that a person wrote as "unlike …"
    kept: Rows  # whether the sentence stays, whatever its weight
    pinned: Floats  # a weight that the fit may not change, or NaN

    @classmethod
    def of(cls, owners: Indices) -> "Offers":
        """One offer for each text in turn, to the class in `owners`. None is kept or pinned."""
        signs, free = np.ones(len(owners), np.float32), np.full(len(owners), np.nan, np.float32)
        return cls(np.arange(len(owners)), owners, signs, np.zeros(len(owners), bool), free)

    def take(self, rows: Rows) -> "Offers":
        return Offers(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Pool:
    """The templates and sentences that a fit chooses from."""

    templates: Floats  # [classes, dim]: the weights of the templates alone
    vectors: Floats  # [texts, dim]
    said: Offers  # by a person, the classes file or the LLM
    most: int | Indices = 5  # sentences that a class may keep: one limit, or a limit for each class


@dataclass(frozen=True)
class Words:
    """A fit's chosen sentences and weights, and the linear classifier that they add up to."""

    chosen: Offers
    weights: Floats  # [chosen], without their signs
    template_weight: float
    offsets: Floats  # [classes], beside centred templates
    linear: Linear


def spreads(images: Floats, texts: Floats) -> Floats:
    """The standard deviation [texts] of each text's cosine over images [images, dim]."""
    return np.asarray(np.maximum((images @ texts.T).std(0), _LEAST_SPREAD), np.float32)


def aurocs(shots: Shots, texts: Floats, owners: Indices) -> Floats:
    """Each text's AUROC [texts] for its owner against the other classes; NaN if either has no image."""
    scores, found = texts @ shots.images.T, np.full(len(owners), np.nan, np.float32)
    for owner in np.unique(owners):
        own, rest = shots.sides(owner)
        if own.any() and rest.any():
            for row in np.flatnonzero(owners == owner):
                others, theirs = np.sort(scores[row, rest]), scores[row, own]
                below = others.searchsorted(theirs, "left") + others.searchsorted(theirs, "right")
                found[row] = below.mean() / (2 * len(others))
    return found


def fit_words(shots: Shots, pool: Pool, how: Hyperparameters | None, progress: Progress = silent) -> Words:
    """Chooses and weighs the pool's sentences on the shots. `how=None` gives the plain templates."""
    if how is None:
        means = pool.templates @ shots.population.mean(0)
        nothing, offsets = pool.said.take(np.zeros(len(pool.said.texts), bool)), means - means.mean()
        return Words(nothing, nothing.signs, 1.0, offsets, Linear(pool.templates, offsets - means))
    refuted = aurocs(shots, pool.vectors[pool.said.texts], pool.said.owners) <= 0.5
    words = _weighed(shots, pool, pool.said.take(pool.said.kept | ~refuted), how, progress)
    # Each class keeps its heaviest sentences, in two cuts, since like sentences share their weight.
    for most in (2 * pool.most, pool.most):
        if not (keep := _heaviest(words, most)).all():
            words = _weighed(shots, pool, words.chosen.take(keep), how, progress)
    keep = _heaviest(words, pool.most)
    return replace(words, chosen=words.chosen.take(keep), weights=words.weights[keep])


def tune_words(
    shots: Shots, trials: Trials, pool: Pool, progress: Progress = silent
) -> tuple[Hyperparameters | None, float, float]:
    """The hyperparameters that do best on held-out images, and two held-out accuracies.

    The hyperparameters are None if the plain templates do best. The accuracies are those of the plain
    templates and of the chosen fit.
    """

    @cache
    def trial(how: Hyperparameters | None) -> Floats:
        return trials.logits(lambda fitted: fit_words(fitted, pool, how, progress).linear)

    described = bool(len(pool.said.texts))
    if trials.held_out:
        best = partial(min, key=lambda each: trials.error(trial(each)))
        how = best([Hyperparameters(), Hyperparameters(centre_templates=False)])
        how = best([how._replace(penalty=each) for each in PENALTIES])
        if described:
            wanted = pool.said.kept.any() or not trials.clearly_better(trial(None), trial(how))
        else:
            wanted = trials.clearly_better(trial(how), trial(None))
    else:  # centring uses no label, so the shots themselves are a fair test
        centred = trial(None) - pool.templates @ shots.population.mean(0)
        how = Hyperparameters(UNTUNED_PENALTY, trials.clearly_better(centred, trial(None)))
        wanted = described or how.centre_templates
    chosen = how if wanted else None
    return chosen, trials.accuracy(trial(None)), trials.accuracy(trial(chosen))


def _heaviest(words: Words, most: int | Indices) -> Rows:
    """Which sentences stay: the kept ones, then the heaviest up to each class's limit."""
    offers, keep = words.chosen, words.chosen.kept.copy()
    counts = np.bincount(offers.owners[keep], minlength=len(words.offsets))
    limits = np.broadcast_to(most, counts.shape)
    for row in np.argsort(-words.weights, kind="stable"):
        owner = offers.owners[row]
        if counts[owner] < limits[owner] and not keep[row] and words.weights[row] >= LIGHTEST:
            keep[row] = True
            counts[owner] += 1
    return keep


def _weighed(shots: Shots, pool: Pool, offers: Offers, how: Hyperparameters, progress: Progress) -> Words:
    """Minimizes the summed loss plus penalty / 2 × the squared distance from the usual weights."""
    progress("Weighing sentences")
    population = shots.population
    count, centre = len(offers.texts), population.mean(0)
    vectors = pool.vectors[offers.texts]
    vectors = vectors * (offers.signs / spreads(population, vectors))[:, None]
    scores = (vectors @ (shots.images - centre).T).astype(np.float64)  # [offers, images]
    means = pool.templates @ centre
    bias = np.zeros_like(means) if how.centre_templates else means - means.mean()
    templates = (pool.templates @ shots.images.T + (bias - means)[:, None]).astype(np.float64)
    shares = shots.shares * shots.observed.sum()
    usual = np.concatenate([np.where(offers.signs > 0, USUAL_WEIGHT, 0.0), [1], shots.usual_offsets])
    owned = scipy.sparse.csr_array(
        (np.ones(count, np.float32), (offers.owners, np.arange(count))), (shots.classes, count)
    )

    def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        if templates.size > _LONG_FIT:
            progress("Weighing sentences")
        weights, scale, offsets = point[:count], point[count], point[count + 1 :]
        logits = scale * templates + offsets[:, None] + owned @ (weights[:, None] * scores)
        loss, errors = shots.loss(logits, shares)
        by_weight = np.einsum("ij,ij->i", errors[offers.owners], scores)
        gradient = np.concatenate([by_weight, [np.vdot(errors, templates)], errors.sum(1)])
        distance = point - usual
        return loss + how.penalty / 2 * distance @ distance, gradient + how.penalty * distance

    free = np.isnan(offers.pinned)
    low = np.where(free, np.where(offers.kept, LIGHTEST, 0.0), offers.pinned)
    high = np.where(free, HEAVIEST, offers.pinned)
    bounds = [*zip(low, high, strict=True), (0, HEAVIEST), *[(None, None)] * shots.classes]
    point = scipy.optimize.minimize(
        objective, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
    ).x
    weights, [scale], offsets = np.split(point.astype(np.float32), [count, count + 1])
    summed, offsets = scale * pool.templates + owned @ (weights[:, None] * vectors), offsets + scale * bias
    return Words(offers, weights, float(scale), offsets, Linear(summed, offsets - summed @ centre))
