import numpy as np
import pytest
from scipy.stats import binomtest

from ipo_tui.analysis.audit import most_instructive
from ipo_tui.analysis.coverage import miou_interval, wilson
from ipo_tui.core.classifier import unit
from ipo_tui.prompts.scores import Outcome


@pytest.mark.parametrize(("right", "count"), [(0, 5), (81, 96), (16, 16)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right, count) == pytest.approx([100 * each for each in expected], abs=0.01)


def test_masks_are_resampled_by_image_and_not_by_pixel():
    good, bad = ({(0, 0): 1000, (1, 1): hits, (1, 0): 1000 - hits} for hits in (1000, 0))
    low, high = miou_interval([Outcome.of_pixels("", 0, each) for each in (good, bad) * 4], 2)
    assert 25 <= low < 50 < 75 < high <= 100


def test_the_queue_goes_to_doubtful_clusters_that_have_no_label():
    draws = np.random.default_rng(0)
    images = unit(np.repeat(np.eye(4), 10, axis=0) + draws.normal(size=(40, 4)) / 50)
    probabilities = np.repeat([[0.5, 0.5], [0.5, 0.5], [1.0, 0.0], [0.6, 0.4]], 10, axis=0)
    chosen = most_instructive(images, probabilities, images[:10:2], 2)
    assert sorted(row // 10 for row in chosen) == [1, 3]
