from contextlib import suppress

import numpy as np
import pytest

from ipo_tui.analysis.coverage import among_known, by_class, overall, probability_for
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Outcome

ROWS = [(0, 0, 0.9), (0, 0, 0.8), (1, 0, 0.7), (1, 1, 0.7), (1, 1, 0.6), (0, 1, 0.5)]
OUTCOMES = [Outcome("", *row) for row in ROWS]


def test_a_classs_coverage_is_of_its_images_and_its_precision_of_its_label():
    found = [(each.coverage, each.precision) for each in by_class(OUTCOMES, 3, 0.7)]
    assert found == [(200 / 3, 200 / 3), (200 / 3, 100), (None, None)]


def calibrated(random, count):
    """Each is right with its own probability. Those from p up are right (1 + p) / 2 of the time."""
    return [Outcome("", 0, int(random.random() > p), p) for p in random.uniform(0.4, 1, count)]


@pytest.mark.parametrize(("count", "precision"), [(100, 0.85), (400, 0.9)])
def test_a_promised_precision_holds_nine_times_in_ten_and_is_not_always_refused(count, precision):
    random, promised = np.random.default_rng(0), []
    for _ in range(200):
        with suppress(UserError):
            promised.append((1 + max(probability_for(calibrated(random, count), precision), 0.4)) / 2)
    assert len(promised) > 50
    assert sum(each < precision for each in promised) <= 20


def test_a_precision_that_few_labels_cannot_show_is_refused_with_the_number_that_would():
    right = [Outcome("", 0, 0, 1 - place / 1000) for place in range(90)]
    with pytest.raises(UserError, match="about 70 more labelled images"):
        probability_for(right[:20], 0.95)
    assert probability_for(right, 0.95) == 0


def test_what_none_of_these_turns_away_is_not_covered():
    outcomes = [Outcome("", 0, 0, 0.9, remoteness=place / 20) for place in range(20)]
    assert [overall(among_known(outcomes, keep), 0).coverage for keep in (0.9, 1)] == [90, 100]
