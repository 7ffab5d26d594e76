"""A paired test between two methods on the same test images, which counts the spread over seeds too."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

import numpy as np
import scipy

from ipo_tui.experiments.jobs import Measured


@dataclass(frozen=True)
class Gain:
    """One seed's figure less the reference's, in points."""

    points: float
    variance: float  # that the draw of the test images gives it


def gains(own: Measured, reference: Measured) -> dict[str, Gain]:
    """By measure. Empty unless both know which of the same test images they got right."""
    if not own.right or list(map(len, own.right)) != list(map(len, reference.right)):
        return {}
    found = {}
    for measure, first, second in zip(("base", "novel"), own.right, reference.right, strict=False):
        if getattr(own, measure) is not None and len(first) > 1:
            differences = 100.0 * np.frombuffer(first, np.uint8) - 100.0 * np.frombuffer(second, np.uint8)
            found[measure] = Gain(float(differences.mean()), float(differences.var(ddof=1)) / len(first))
    return with_h(found, own, reference)


def mean_gains(parts: Sequence[dict[str, Gain]], own: Measured, reference: Measured) -> dict[str, Gain]:
    """Of the mean over several sets. `own` and `reference` hold the mean figures."""
    found = {
        measure: Gain(
            fmean(each[measure].points for each in parts),
            fmean(each[measure].variance for each in parts) / len(parts),
        )
        for measure in ("base", "novel")
        if all(measure in each for each in parts)
    }
    return with_h(found, own, reference)


def with_h(found: dict[str, Gain], own: Measured, reference: Measured) -> dict[str, Gain]:
    """Adds H, whose variance follows from its slope in the base and the novel accuracy."""
    if len(found) < 2 or own.h is None or reference.h is None:
        return found
    base, novel = own.base or 0, own.novel or 0
    by_base, by_novel = (2 * (other / (base + novel or 1)) ** 2 for other in (novel, base))
    spread = by_base**2 * found["base"].variance + by_novel**2 * found["novel"].variance
    return found | {"h": Gain(own.h - reference.h, spread)}


def p_value(by_seed: Sequence[Gain]) -> float:
    """Two-sided, from Student's t with Welch's degrees of freedom for the sum of the two variances."""
    count, points = len(by_seed), [each.points for each in by_seed]
    of_seeds = variance(points) / count if count > 1 else 0.0
    total = of_seeds + fmean(each.variance for each in by_seed)  # the seeds may share their test images
    if not total:
        return 0.0 if fmean(points) else 1.0
    freedom = (count - 1) * (total / of_seeds) ** 2 if of_seeds else np.inf
    return float(2 * scipy.special.stdtr(freedom, -abs(fmean(points)) / total**0.5))
