import pytest

from ipo_tui.analysis.coverage import by_class, probability_for
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Outcome

ROWS = [(0, 0, 0.9), (0, 0, 0.8), (1, 0, 0.7), (1, 1, 0.7), (1, 1, 0.6), (0, 1, 0.5)]
OUTCOMES = [Outcome("", *row) for row in ROWS]


def test_a_classs_coverage_is_of_its_images_and_its_precision_of_its_label():
    found = [(each.coverage, each.precision) for each in by_class(OUTCOMES, 3, 0.7)]
    assert found == [(200 / 3, 200 / 3), (200 / 3, 100), (None, None)]


def test_the_lowest_probability_that_reaches_a_precision_keeps_ties_together():
    assert [probability_for(OUTCOMES, each) for each in (0.6, 0.8, 0.9)] == [0, 0.6, 0.8]
    with pytest.raises(UserError, match=r"best on held-out images is 50\.0%"):
        probability_for(OUTCOMES[2:4], 0.9)
