"""95% intervals, in percent."""

import math
from collections.abc import Sequence

from ipo_tui.analysis.mistakes import recall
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
