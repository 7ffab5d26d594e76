import pytest
from scipy.stats import binomtest

from ipo_tui.analysis.comparison import compare, mcnemar
from ipo_tui.prompts.sets import PromptSet
from tests.analysis.table import Table

A, B = PromptSet.of("A"), PromptSet.of("B")


@pytest.mark.parametrize(("fixed", "broken"), [(1, 0), (0, 6), (4, 4), (9, 2), (40, 65), (5200, 4900)])
def test_the_p_value_is_scipys_exact_binomial_test(fixed, broken):
    assert mcnemar(fixed, broken) == pytest.approx(binomtest(fixed, fixed + broken).pvalue)


def test_it_lists_the_images_fixed_and_broken_and_calls_a_small_gap_noise():
    found = compare(Table("000111", {"A": "011101", "B": "001110"}.get), A, B)
    assert [each.path for each in found.fixed] == ["1.png", "4.png"]
    assert [each.path for each in found.broken] == ["5.png"]
    assert found.verdict == "Within noise: B fixes 2 and breaks 1 of 6 images (p = 1.00)."


def test_a_clear_gap_names_the_better_prompt_and_no_gap_is_noise():
    scorer = Table("0" * 8, {"A": "0" * 8, "B": "1" * 8}.get)
    assert compare(scorer, A, B).verdict.startswith("A is better, beyond noise")
    assert compare(scorer, B, A).verdict.startswith("B is better, beyond noise")
    assert compare(scorer, A, A).p_value == 1
