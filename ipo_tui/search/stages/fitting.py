"""Picks a few of each class's offered sentences, and weighs them: a logistic regression on centred scores."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from ipo_tui.prompts.classifier import Classifier, logits, spreads, unit
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import Recipe
from ipo_tui.search.stages.evidence import aurocs
from ipo_tui.search.stages.sentence_parameters import (
    HEAVIEST,
    LIGHTEST,
    MOST_UNLIKE,
    RIVALS,
    UNSAID_AUROC,
    USUAL_WEIGHT,
)
from ipo_tui.search.stages.shots import Floats, Indices, Shots
from ipo_tui.search.stages.threads import one_thread


@dataclass(frozen=True)
class Offers:
    """A row for each sentence that a class may take."""

    texts: Indices  # into `Pool.vectors`
    owners: Indices
    signs: Floats
    kept: NDArray[np.bool_]  # it stays, whatever it is worth
    pinned: Floats  # its weight, or NaN

    @classmethod
    def of(cls, texts: Indices, owners: Indices, sign: float = 1) -> "Offers":
        count = len(texts)
        signs, free = np.full(count, sign, np.float32), np.full(count, np.nan, np.float32)
        return cls(texts, owners, signs, np.zeros(count, bool), free)

    def take(self, rows: NDArray[np.bool_]) -> "Offers":
        return Offers(*(column[rows] for column in vars(self).values()))

    def joined(self, other: "Offers") -> "Offers":
        return Offers(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Pool:
    templates: Floats  # [classes, dim]: the weights of the templates alone
    vectors: Floats  # [texts, dim]
    said: Offers  # by a person, the classes file or the LLM
    phrases: Indices  # the vocabulary's texts
    barred: frozenset[tuple[int, int]]  # owners and texts that a person turned down
    most: int | Indices  # sentences for a class, or for each


@dataclass(frozen=True)
class Fit:
    chosen: Offers
    weights: Floats  # [chosen], without their signs
    template_weight: float
    offsets: Floats  # [classes], beside centred templates
    classifier: Classifier[Floats]


def fit(shots: Shots, pool: Pool, recipe: Recipe, progress: Progress = silent) -> Fit:
    said = pool.said
    refuted = aurocs(shots, pool.vectors[said.texts], said.owners) <= 0.5  # never where a class has no image
    offers = said.take(said.kept | ~refuted)
    if recipe.vocabulary:
        offers = offers.joined(_phrases(shots, pool))
    fitted = _narrowed(shots, pool, offers, recipe, progress)
    if recipe.unlike:
        fitted = _narrowed(
            shots, pool, fitted.chosen.joined(_unlike(shots, pool, fitted.chosen)), recipe, progress
        )
    return fitted


def templates_alone(shots: Shots, pool: Pool, centred: bool = False) -> Fit:
    means = pool.templates @ shots.population.mean(0)
    offsets = np.zeros_like(means) if centred else means - means.mean()
    nothing = pool.said.take(np.zeros(len(pool.said.texts), bool))
    return Fit(nothing, nothing.signs, 1.0, offsets, Classifier(pool.templates, offsets - means))


def rivals(shots: Shots) -> Indices:
    """[classes, classes - 1]: for each class, the others by the nearness of their images."""
    means = unit(shots.class_means(shots.images - shots.images.mean(0)))
    nearness = means @ means.T
    np.fill_diagonal(nearness, -np.inf)
    return np.argsort(-nearness, kind="stable")[:, :-1]


def _phrases(shots: Shots, pool: Pool) -> Offers:
    """For classes that nobody described: phrases that are near their images, and typical of them alone.

    A phrase must tell its class from the one that it suits next best. Against all other classes together,
    an arbitrary phrase does well for one class in five.
    """
    shown, pairs = shots.shown(), []
    nearness = shots.class_means(shots.images) @ pool.vectors[pool.phrases].T  # [classes, phrases]
    for text, column in zip(pool.phrases, nearness.T, strict=True):
        best_two = np.argsort(-column, kind="stable")[:2]
        owner, both = best_two[0], np.isin(shots.labels, best_two)
        halves = shots.take(both & shown), shots.take(both & ~shown)
        if (
            owner not in pool.said.owners
            and (owner, text) not in pool.barred
            and column[owner] >= np.median(nearness[owner])
            and all(aurocs(half, pool.vectors[[text]], best_two[:1])[0] >= UNSAID_AUROC for half in halves)
        ):
            pairs.append((text, owner))
    texts, owners = np.array(pairs, np.int64).reshape(-1, 2).T
    return Offers.of(texts, owners)


def _unlike(shots: Shots, pool: Pool, chosen: Offers) -> Offers:
    """The rivals' own sentences, where a class's images are below the mean on them."""
    standing = shots.class_means(shots.images - shots.images.mean(0)) @ pool.vectors.T
    taken = {*pool.barred, *zip(pool.said.owners, pool.said.texts, strict=True)}
    taken |= set(zip(chosen.owners, chosen.texts, strict=True))
    pairs = dict.fromkeys(
        (owner, text)
        for owner, near in enumerate(rivals(shots)[:, :RIVALS])
        for text in chosen.texts[np.isin(chosen.owners, near) & (chosen.signs > 0)]
        if standing[owner, text] < 0 and (owner, text) not in taken
    )
    owners, texts = np.array(list(pairs), np.int64).reshape(-1, 2).T
    return Offers.of(texts, owners, -1)


def _narrowed(shots: Shots, pool: Pool, offers: Offers, recipe: Recipe, progress: Progress) -> Fit:
    """Keeps each class's heaviest sentences, in two cuts, since like sentences share their weight."""
    fitted = weigh(shots, pool, offers, recipe, progress)
    for most in (2 * pool.most, pool.most):
        if not (keep := _heaviest(fitted, most)).all():
            fitted = weigh(shots, pool, fitted.chosen.take(keep), recipe, progress)
    keep = _heaviest(fitted, pool.most)
    return replace(fitted, chosen=fitted.chosen.take(keep), weights=fitted.weights[keep])


def _heaviest(fitted: Fit, most: int | Indices) -> NDArray[np.bool_]:
    offers, keep = fitted.chosen, fitted.chosen.kept.copy()
    counts = np.bincount(offers.owners[keep], minlength=len(fitted.offsets))
    unlike = np.bincount(offers.owners[keep & (offers.signs < 0)], minlength=len(counts))
    limits = np.broadcast_to(most, counts.shape)
    for row in np.argsort(-fitted.weights, kind="stable"):
        owner, negative = offers.owners[row], bool(offers.signs[row] < 0)
        room = counts[owner] < limits[owner] and not (negative and unlike[owner] >= MOST_UNLIKE)
        if room and not keep[row] and fitted.weights[row] >= LIGHTEST:
            keep[row] = True
            counts[owner] += 1
            unlike[owner] += negative
    return keep


def weigh(shots: Shots, pool: Pool, offers: Offers, recipe: Recipe, progress: Progress = silent) -> Fit:
    """Minimizes the summed loss plus penalty / 2 × the squared distance from the usual weights."""
    population = shots.population
    count, centre = len(offers.texts), population.mean(0)
    vectors = pool.vectors[offers.texts]
    vectors = vectors * (offers.signs / spreads(population, vectors))[:, None]
    scores = (vectors @ (shots.images - centre).T).astype(np.float64)  # [offers, images]
    means = pool.templates @ centre
    bias = 0 * means if recipe.centre_templates else means - means.mean()
    templates = logits(Classifier(pool.templates, bias - means), shots.images).T  # [classes, images]
    truth = np.arange(shots.classes)[:, None] == shots.labels
    shares = shots.shares * shots.observed.sum()
    usual = np.concatenate([USUAL_WEIGHT * (offers.signs > 0), [1], np.zeros(shots.classes)])

    owned = csr_array((np.ones(count, np.float32), (offers.owners, np.arange(count))), (shots.classes, count))

    def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        progress("Weighing sentences")
        weights, scale, offsets = np.split(point, [count, count + 1])
        log_probabilities = log_softmax(
            scale * templates + offsets[:, None] + owned @ (weights[:, None] * scores), axis=0
        )
        errors = (np.exp(log_probabilities) - truth) * shares
        gradient = [
            np.einsum("ij,ij->i", errors[offers.owners], scores),
            [np.vdot(errors, templates)],
            errors.sum(1),
        ]
        distance = point - usual
        loss = -shares @ log_probabilities[shots.labels, np.arange(len(shares))]
        return loss + recipe.penalty / 2 * distance @ distance, np.concatenate(
            gradient
        ) + recipe.penalty * distance

    free = np.isnan(offers.pinned)
    low, high = (
        np.where(free, LIGHTEST * offers.kept, offers.pinned),
        np.where(free, HEAVIEST, offers.pinned),
    )
    bounds = [*zip(low, high, strict=True), (0, HEAVIEST), *[(None, None)] * shots.classes]
    with one_thread():
        point = minimize(
            objective, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
        ).x
    weights, [scale], offsets = np.split(point.astype(np.float32), [count, count + 1])
    summed, offsets = scale * pool.templates + owned @ (weights[:, None] * vectors), offsets + scale * bias
    return Fit(offers, weights, float(scale), offsets, Classifier(summed, offsets - summed @ centre))
