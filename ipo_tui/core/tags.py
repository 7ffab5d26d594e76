"""Several tags on an image: each is present or absent, and has a logit, a probability and a threshold.

`TaggedShots` stand in for `Shots`, so the words are fitted as for classes, with a sigmoid for the softmax.
The examples are a ridge regression on what the words leave unexplained, as in `core.examples`. Its penalty
is chosen too, since a tag has far more negative images than positive ones, and they are all unlike.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from ipo_tui.core.classifier import Classifier, Floats, Indices, Linear, Rows
from ipo_tui.core.examples import FOLDS, SHARES, Examples, Ridge
from ipo_tui.core.held_out import ENOUGH_HELD_OUT, HeldOutLogits, Progress, Trials, silent
from ipo_tui.core.shots import MOST_IMAGES, Shots

PENALTIES, DEPTHS = (0.15, 1.5, 5.0), (0.0, 0.5)
# How much of the mean of all tags' words is taken from each. That removes what any text gains on an image.
CONTRASTS = (0.0, 1.0)
LOWEST_THRESHOLD = 0.02
_USUAL_SLOPE, _LEAST_SLOPE = 1.5, 0.05  # logits for one standard deviation
_SLOPE_PULL = 2.0  # towards the slope of all tags, which decides where a tag has few images
_WRONG_ODDS = 0.25  # that a label is wrong, before its image is seen; high, since an audit should miss few
_RESAMPLES = 50


@dataclass(frozen=True, eq=False)
class TaggedShots(Shots):
    """`labels` has one tag for each image, which only spreads the images over the folds."""

    targets: Floats = field(kw_only=True)  # [images, tags]: 1 present, 0 absent, NaN uncertain

    def take(self, rows: Rows | Indices) -> Self:
        return replace(super().take(rows), targets=self.targets[rows])

    def joined(self, other: Self) -> Self:
        return replace(super().joined(other), targets=np.vstack([self.targets, other.targets]))

    def sides(self, owner: int) -> tuple[Rows, Rows]:
        return self.targets[:, owner] == 1, self.targets[:, owner] == 0

    @property
    def rates(self) -> Floats:
        """The share [tags] of images with each tag, which is never 0 or 1."""
        return np.asarray(((self.targets == 1).sum(0) + 0.5) / ((self.targets >= 0).sum(0) + 1), np.float32)

    @property
    def usual_offsets(self) -> Floats:
        return np.asarray(scipy.special.logit(self.rates))

    def class_means(self, values: Floats) -> Floats:
        present = (self.targets == 1).astype(np.float32)
        return np.asarray(present.T @ values / np.maximum(present.sum(0), 1)[:, None])

    def loss(self, logits: NDArray[np.float64], shares: Floats) -> tuple[float, NDArray[np.float64]]:
        weights, present = shares * (self.targets.T >= 0), self.targets.T == 1
        loss = float((weights * (np.logaddexp(0, logits) - present * logits)).sum())
        return loss, weights * (scipy.special.expit(logits) - present)

    def figure(self, logits: Floats) -> float:
        return mean_average_precision(logits, self.targets)

    def losses(self, logits: Floats) -> tuple[float, Floats]:
        """Each tag's cross-entropy once calibrated, over that of always guessing the tag's rate."""
        known, present = self.targets >= 0, self.targets == 1
        after, before = (
            (known * (np.logaddexp(0, each) - present * each)).sum(0)
            for each in (calibration(logits, self.targets).logits(logits), self.usual_offsets)
        )
        by_tag = (after / np.maximum(before, 1e-9))[present.any(0)]
        return float(by_tag.mean()) if len(by_tag) else 1.0, by_tag


class TagTrials(Trials):
    """Compares ways to fit the words by their average precisions."""

    def __init__(self, shots: TaggedShots, val: Shots | None, seed: int) -> None:
        super().__init__(shots, val, seed)
        self.targets = np.vstack([x.targets for _, x in self._splits if isinstance(x, TaggedShots)])

    def accuracy(self, logits: Floats) -> float:
        return round(mean_average_precision(logits, self.targets), 4)

    def error(self, logits: Floats) -> float:
        return -self.accuracy(logits)

    def confusions(self, logits: Floats) -> tuple[Floats, Counter[tuple[int, int]]]:
        """A tag is taken for those that are wrongly said of the images in which it is missed."""
        shares = calibration(logits, self.targets).probabilities(logits)
        missed, false = (self.targets == 1) * (1 - shares), (self.targets == 0) * shares
        wrong = (missed > 0.5).T.astype(int) @ (false > 0.5)
        pairs = Counter({(a, b): int(wrong[a, b]) for a, b in np.argwhere(wrong).tolist()})
        return missed.T @ false / np.maximum((self.targets == 1).sum(0), 1)[:, None], pairs

    def clearly_better(self, challenger: Floats, holder: Floats) -> bool:
        gains = np.nan_to_num(
            average_precisions(challenger, self.targets) - average_precisions(holder, self.targets)
        )
        return bool(gains.sum() > np.sqrt(np.square(gains).sum()) + 1e-3)


def trials_of(shots: Shots, val: Shots | None, seed: int) -> Trials:
    """The trials that suit the shots."""
    return TagTrials(shots, val, seed) if isinstance(shots, TaggedShots) else Trials(shots, val, seed)


def precisions_at_count(scores: Floats, targets: Floats) -> Floats:
    """Each tag's precision [tags] in percent when it is said as often as it occurs, and so its recall too."""
    present, hits, seen = _ranked(scores, targets)
    cuts = (seen >= np.maximum(present.sum(0), 1)).argmax(0), np.arange(scores.shape[1])
    return np.asarray(100 * hits[cuts] / np.maximum(seen[cuts], 1))


def _ranked(scores: Floats, targets: Floats) -> tuple[Rows, Indices, Indices]:
    """Down each tag's ranking [images, tags]: the positives, and the positives and known images so far.

    Images with equal scores count as reached together.
    """
    order = np.argsort(-scores, axis=0)
    scores, targets = (np.take_along_axis(each, order, 0) for each in (scores, targets))
    is_last = np.diff(scores, axis=0, append=-np.inf) != 0
    ends = np.where(is_last, np.arange(len(scores))[:, None], len(scores))
    ends = np.minimum.accumulate(ends[::-1], axis=0)[::-1]
    hits, seen = (np.take_along_axis(each.cumsum(0), ends, 0) for each in (targets == 1, targets >= 0))
    return targets == 1, hits, seen


def average_precisions(scores: Floats, targets: Floats) -> Floats:
    """Each tag's average precision [tags] in percent, without its uncertain images. NaN if none has it."""
    present, hits, seen = _ranked(scores, targets)
    counts = np.where(present.any(0), present.sum(0), np.nan)
    return np.asarray(100 * (present * hits / np.maximum(seen, 1)).sum(0) / counts)


def mean_average_precision(scores: Floats, targets: Floats) -> float:
    """The mean over the tags that some image has, in percent."""
    shown = (targets == 1).any(0)
    return float(average_precisions(scores, targets)[shown].mean()) if shown.any() else 0.0


class Calibration(NamedTuple):
    """A slope and an offset [tags] that make each tag's logits the log-odds of its probability."""

    slopes: Floats
    offsets: Floats

    def logits(self, logits: Floats) -> Floats:
        return self.slopes * logits + self.offsets

    def probabilities(self, logits: Floats) -> Floats:
        return np.asarray(scipy.special.expit(self.logits(logits)))

    def onto(self, classifier: Classifier) -> Classifier:
        """The classifier whose own logits are calibrated."""

        def scaled(linear: Linear, offsets: Floats | float) -> Linear:
            return Linear(self.slopes[:, None] * linear.weights, self.slopes * linear.offsets + offsets)

        if classifier.examples is None:
            return replace(classifier, words=scaled(classifier.words, self.offsets))
        words, examples = scaled(classifier.words, 0), scaled(classifier.examples, self.offsets)
        return replace(classifier, words=words, examples=examples)


def calibration(logits: Floats, targets: Floats) -> Calibration:
    """Platt's scaling for each tag, with his softened targets, by Newton's method."""
    known, positives, negatives = targets >= 0, (targets == 1).sum(0), (targets == 0).sum(0)
    soft = np.where(targets == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    means, spreads = logits.mean(0), _spreads(logits)
    scores = ((logits - means) / spreads).astype(float)
    offsets, slopes = np.log((positives + 1) / (negatives + 1)), np.full(len(means), _USUAL_SLOPE)
    for step in range(20):
        usual = _USUAL_SLOPE if step < 8 else (slopes.sum() + _USUAL_SLOPE) / (len(slopes) + 1)
        shares = scipy.special.expit(slopes * scores + offsets)
        errors, weights = known * (shares - soft), known * shares * (1 - shares)
        by_slope, by_offset = (errors * scores).sum(0) + _SLOPE_PULL * (slopes - usual), errors.sum(0)
        a, b, c = (weights * scores**2).sum(0) + _SLOPE_PULL, (weights * scores).sum(0), weights.sum(0) + 1e-6
        moved = np.maximum(
            slopes - np.clip((c * by_slope - b * by_offset) / (a * c - b**2), -1, 1), _LEAST_SLOPE
        )
        slopes, offsets = moved, offsets - np.clip((by_offset + b * (moved - slopes)) / c, -2, 2)
    return Calibration(*np.array([slopes / spreads, offsets - slopes * means / spreads], np.float32))


def best_thresholds(probabilities: Floats, targets: Floats) -> Floats:
    """The probability [tags] from which a tag is present, for the best F1.

    For calibrated probabilities that is half of the best F1 (Lipton, Elkan and Narayanaswamy, 2014), which
    few images estimate far better than they do the best cut itself.
    """
    present, hits, seen = _ranked(probabilities, targets)
    halves = (hits / np.maximum(seen + present.sum(0), 1)).max(0)
    return np.where(present.any(0), np.maximum(halves, LOWEST_THRESHOLD), 0.5).round(3)


def doubts(logits: Floats, targets: Floats) -> Floats:
    """How likely each cell [images, tags] is wrong, from held-out logits. An uncertain cell gets 0.

    A rare tag that is hard to see is improbable on every image, which says nothing against its labels. So a
    present tag is doubted only as far as its probability falls below the tag's rate.
    """
    odds = calibration(logits, targets).logits(logits)
    usual = np.log(((targets == 1).sum(0) + 1) / ((targets == 0).sum(0) + 1))
    against = np.where(targets == 1, usual - odds, odds) + np.log(_WRONG_ODDS)
    return np.where(targets >= 0, scipy.special.expit(against), 0)


@dataclass(frozen=True, eq=False)
class HeldOutTags(HeldOutLogits):
    """Its `accuracy` is the mean average precision, and its logits are not calibrated."""

    shots: TaggedShots

    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean average precision, from its spread when whole groups are resampled."""
        groups, random = np.unique(self.shots.groups, return_inverse=True)[1], np.random.default_rng(0)
        count, figures = int(groups.max()) + 1, []
        for draw in random.multinomial(count, np.full(count, 1 / count), _RESAMPLES):
            rows = np.repeat(np.arange(len(groups)), draw[groups])
            figures.append(mean_average_precision(self.logits[rows], self.shots.targets[rows]))
        # Images that are all ranked right have no spread, and then the rule of three bounds the figure.
        figure, half = self.shots.figure(self.logits), max(1.96 * float(np.std(figures)), 300 / count)
        return max(figure - half, 0), min(figure + half, 100)


class _Recipe(NamedTuple):
    penalty: float
    depth: float
    contrast: float
    share: float


def fit_tags(
    shots: TaggedShots,
    layers: Sequence[Floats] | None,
    words: Linear,
    words_without: Callable[[Rows], Linear],
    seed: int,
    progress: Progress = silent,
    enough: int = MOST_IMAGES,
) -> tuple[Examples | None, HeldOutTags | None]:
    """Fits the examples beside `words`, and runs the held-out pass. `fit_examples` explains the arguments.

    The recipe is that with the best mean average precision on the first folds. Each of those folds reports
    the recipe that is best on the others. The logits are not calibrated.
    """
    folds, own = list(shots.folds(FOLDS, seed)), words.logits(shots.images)
    folds = folds[: np.searchsorted(np.cumsum([each.sum() for each in folds]), enough) + 1]
    tuning = np.searchsorted(np.cumsum([each.sum() for each in folds]), ENOUGH_HELD_OUT) + 1
    regression = _Regression(layers, shots) if layers else None
    depths = DEPTHS if layers and len(layers) > 1 else DEPTHS[:1]
    recipes = [_Recipe(*each) for each in product(PENALTIES, depths, CONTRASTS, SHARES)]
    chosen, alone, grids, outputs = _Recipe(PENALTIES[1], 0.0, 0.0, 1.0), [], list[Floats](), []

    def best(among: Sequence[int]) -> int:
        targets = np.vstack([shots.targets[folds[each]] for each in among])
        scores = np.concatenate([grids[each] for each in among], axis=1)
        # Few images leave many ties, and the squared error breaks them.
        errors = np.nan_to_num(np.square(scores - targets + shots.rates)).mean((1, 2))
        return int(np.argmax([mean_average_precision(each, targets) for each in scores] - errors))

    for place, held in enumerate(folds):
        progress("Estimating")
        logits = words_without(held).logits(shots.images)
        alone.append(_standardized(logits)[held] * _spreads(own) + own.mean(0))  # on one scale in all folds
        if regression and place >= tuning:
            outputs.append(regression.outputs(logits, held, [chosen])[0])
        elif regression:
            grids.append(regression.outputs(logits, held, recipes))
            if len(grids) == min(tuning, len(folds)):
                first = range(len(grids))
                outputs = [grids[each][best([x for x in first if x != each] or first)] for each in first]
                chosen = recipes[best(first)]
    examples, whole = None, alone
    if regression:
        progress("Fitting the examples")
        examples, factors = regression.examples(words, chosen)
        whole = [each / factors for each in outputs]
    if not folds:
        return examples, None
    rows = np.concatenate([np.flatnonzero(each) for each in folds])
    order = np.argsort(rows)
    found = (np.vstack(each).astype(np.float32)[order] for each in (alone, whole))
    return examples, HeldOutTags(rows[order], shots.take(rows[order]), *found)


class _Regression:
    """The ridge regression of each tag, which never sees the images that are uncertain for that tag."""

    def __init__(self, layers: Sequence[Floats], shots: TaggedShots) -> None:
        self._ridge, self._shots = Ridge(layers, shots), shots
        self._mean = np.hstack([layer.mean(0) for layer in layers])
        self._targets = np.nan_to_num(shots.targets - shots.rates)
        patterns, self._patterns = np.unique(np.isnan(shots.targets.T), axis=0, return_inverse=True)
        self._uncertain = list(patterns)  # tags with the same uncertain images share a fit

    def outputs(self, words: Floats, held: Rows, recipes: Sequence[_Recipe]) -> Floats:
        """Outputs [recipes, held, tags] around 0. One fit serves all shares, being linear in its targets."""
        scaled = [self._scaled(words, contrast, held)[1] for contrast in CONTRASTS]
        features, parts = self._ridge.features(held) - self._mean, np.array([self._targets, *scaled])
        fitted = {x: features @ self._weights(parts, held, *x).mT for x in {each[:2] for each in recipes}}
        found = []
        for each in recipes:
            (of_targets, *of_words), place = fitted[each[:2]], CONTRASTS.index(each.contrast)
            found.append(of_targets + each.share * (scaled[place][held] - of_words[place]))
        return np.array(found)

    def examples(self, words: Linear, recipe: _Recipe) -> tuple[Examples, Floats]:
        """The examples on all images, and the factors [tags] from their logits to `outputs`."""
        none = np.zeros(len(self._targets), bool)
        factors, scaled = self._scaled(words.logits(self._shots.images), recipe.contrast, none)
        [weights] = self._weights((self._targets - recipe.share * scaled)[None], none, *recipe[:2])
        weights, dim = weights / factors[:, None], words.weights.shape[1]
        weights[:, :dim] -= recipe.share * recipe.contrast * words.weights.mean(0)
        linear = Linear(weights, -weights @ self._mean - recipe.share * words.logits(self._mean))
        return Examples(tuple(range(len(factors))), linear, recipe.share, 0.0, recipe.depth), factors

    def _scaled(self, words: Floats, contrast: float, held: Rows) -> tuple[Floats, Floats]:
        """The factors [tags] and the words' logits, scaled to the targets by their mean correlation."""
        words, rates = words - contrast * words.mean(1, keepdims=True), self._shots.rates
        spreads, scores = np.sqrt(rates * (1 - rates)), _standardized(words)
        correlation = max(float((scores * self._targets / spreads)[~held].mean()), 0.01)
        return correlation * spreads / _spreads(words), correlation * spreads * scores

    def _weights(self, targets: Floats, held: Rows, penalty: float, depth: float) -> Floats:
        """Weights [parts, tags, features] for targets [parts, images, tags]."""
        weights = np.zeros((len(targets), targets.shape[2], len(self._mean)), np.float32)
        for place, uncertain in enumerate(self._uncertain):
            own = self._patterns == place
            [fitted] = self._ridge.fits(
                np.hstack(list(targets[..., own])), held | uncertain, [depth], penalty
            )
            weights[:, own] = fitted.weights.reshape(len(targets), own.sum(), -1)
        return weights


def _spreads(logits: Floats) -> Floats:
    return np.asarray(np.maximum(logits.std(0), 1e-3))


def _standardized(logits: Floats) -> Floats:
    return np.asarray((logits - logits.mean(0)) / _spreads(logits))
