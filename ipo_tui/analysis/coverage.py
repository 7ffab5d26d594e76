"""Coverage against precision on held-out images, with 95% intervals."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, takewhile

import scipy

from ipo_tui.analysis.confusion import recall
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Outcome

_Z = 1.96
_RESAMPLES = 1000


def wilson(right: float, count: float) -> tuple[float, float]:
    centre = (right + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(max(right * (count - right), 0) / count + _Z**2 / 4) / (count + _Z**2)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)


def miou_interval(outcomes: Sequence[Outcome], classes: int) -> tuple[float, float]:
    """Resamples whole images, since the pixels of one are far from independent."""
    import numpy as np

    hits, unions = np.array([recall([each], classes, absent=True) for each in outcomes]).transpose(2, 0, 1)
    count = len(outcomes)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    present = np.array([whole > 0 for _, whole in recall(outcomes, classes)])
    hits, unions = draws @ hits[:, present], draws @ unions[:, present]
    low, high = np.percentile((hits / np.maximum(unions, 1)).sum(1) / (unions > 0).sum(1), [2.5, 97.5])
    return 100 * float(low), 100 * float(high)


_STEPS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
_RISK = 0.1  # that a promised precision does not hold
_MOST_ERRORS = 50  # past this, a precision is too near the measured one to be shown


@dataclass(frozen=True)
class Coverage:
    """Of all images, or of one class."""

    probability: float
    images: int
    accepted: int  # of those images
    claimed: int  # accepted images that get the class's label, whatever they are
    right: int

    @property
    def coverage(self) -> float | None:
        return 100 * self.accepted / self.images if self.images else None

    @property
    def precision(self) -> float | None:
        return 100 * self.right / self.claimed if self.claimed else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of the precision, at 95%."""
        return wilson(self.right, self.claimed) if self.claimed else None


def overall(outcomes: Sequence[Outcome], probability: float) -> Coverage:
    right = [each.correct for each in outcomes if each.confidence >= probability]
    return Coverage(probability, len(outcomes), len(right), len(right), sum(right))


def by_class(outcomes: Sequence[Outcome], classes: int, probability: float) -> list[Coverage]:
    taken = [each for each in outcomes if each.confidence >= probability]
    counts = (
        Counter(each.truth for each in outcomes),
        Counter(each.truth for each in taken),
        Counter(each.predicted for each in taken),
        Counter(each.predicted for each in taken if each.correct),
    )
    return [Coverage(probability, *(each[index] for each in counts)) for index in range(classes)]


def of_tag(outcomes: Sequence[Outcome], tag: int) -> list[Outcome]:
    """The images that are not uncertain for a tag, as if it were said of each with its probability."""
    return [
        Outcome(each.path, int(tag in each.tags.present), 1, dict(each.tags.likely).get(tag, 0.0))
        for each in outcomes
        if each.tags and tag not in each.tags.uncertain
    ]


def curve(outcomes: Sequence[Outcome], present: float) -> list[Coverage]:
    """At round probabilities, and at the present one."""
    return [overall(outcomes, each) for each in sorted({*_STEPS, present})]


def among_known(outcomes: Sequence[Outcome], keep: float) -> tuple[Outcome, ...]:
    """Those that "none of these" turns away get a confidence that no threshold accepts."""
    return tuple(replace(each, confidence=-1) if each.remoteness >= keep else each for each in outcomes)


def probability_for(outcomes: Sequence[Outcome], precision: float) -> float:
    """A least probability that gives this precision on new images, nine times in ten.

    Thresholds are tested from the top, in an order that the labels do not choose, until one fails an exact
    binomial test. So the choice itself costs no confidence (Learn then Test; Angelopoulos et al., 2021).
    Each threshold accepts the fewest images with which one more error can pass. `outcomes` are independent.
    """
    if not 0.5 <= precision <= 0.999:
        raise UserError("Give a precision from 50% to 99.9%; no number of labels can show 100%.")
    confidences = sorted((each.confidence for each in outcomes if each.confidence >= 0), reverse=True)
    counts = list(takewhile(lambda size: size <= len(confidences), _fewest_images(precision)))
    # A test of a few images fails by chance, so with many labels the sequence begins at a quarter of them.
    counts = [size for size in counts if size >= len(confidences) / 4] or counts[-1:]
    found = None
    for size in (*counts, len(confidences)) if counts else ():
        tried = overall(outcomes, confidences[size - 1] if size < len(confidences) else 0.0)
        if _chance(tried.accepted - tried.right, tried.accepted, precision) > _RISK:
            break
        found = tried.probability
    if found is not None:
        return found
    raise UserError(f"A precision of {100 * precision:g}% cannot be promised. {_advice(outcomes, precision)}")


def _chance(errors: int, images: int, precision: float) -> float:
    """Of so few errors, if the true precision were no higher."""
    return float(scipy.special.bdtr(errors, images, 1 - precision))


def _fewest_images(precision: float) -> Iterator[int]:
    """With which 0, 1, 2 and more errors still show the precision."""
    errors = 0
    for images in count(math.floor(math.log(_RISK) / math.log(precision))):
        if _chance(errors, images, precision) <= _RISK:
            errors += 1
            yield images


def _advice(outcomes: Sequence[Outcome], precision: float) -> str:
    """How many labels it would take, if the surer half of these images is typical."""
    surer = sorted(outcomes, key=lambda each: -each.confidence)[: (len(outcomes) + 1) // 2]
    rate = sum(not each.correct for each in surer) / len(surer)
    sizes = list(islice(_fewest_images(precision), _MOST_ERRORS))
    said = f"The surer half of {len(outcomes):,} held-out objects is {1 - rate:.1%} right"
    if enough := [size for errors, size in enumerate(sizes) if errors >= rate * size and size > len(surer)]:
        return f"{said}; it would take about {2 * enough[0] - len(outcomes):,} more labelled images."
    return f"{said}; it would take a better classifier, and {2 * sizes[0]:,} labelled images or more."


def parse_share(value: str | float, what: str, least: float = 0.0) -> float:
    """From 0.95, 95% or 95."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        number = -1
    share = round(number / 100 if text.endswith("%") or number >= 2 else number, 6)
    if not least <= share <= 1:
        raise UserError(f"{what} is {value!r}; give a share from {least:g} to 1, such as 0.95 or 95%.")
    return share


def parse_keep(value: str | float, what: str) -> float:
    return parse_share(value, what, 0.01)
