from ipo_tui.analysis.occlusion import occlude, shorten
from ipo_tui.prompts.sets import PromptSet
from tests.analysis.table import Table


def worth(right, loss=lambda words: 1.0):
    """Ten images, of which a prompt gets `right(words)` right."""
    return Table(
        "0" * 10,
        lambda text: ("0" * right(text.split())).ljust(10, "1"),
        lambda text: loss(text.split()),
    )


def test_each_row_is_the_score_without_one_word():
    scorer = worth(lambda words: 5 + 3 * ("aerial" in words) - ("ugly" in words))
    prompt = PromptSet.of("an ugly aerial <CLASS>")
    found = occlude(scorer, prompt)
    assert found.score.accuracy == 70
    assert {cut.removed(prompt): score.accuracy for cut, score in found.rows} == {
        "an": 70,
        "ugly": 80,
        "aerial": 40,
    }


def test_shortening_drops_idle_and_harmful_words():
    scorer = worth(lambda words: 5 + 3 * ("aerial" in words) - ("ugly" in words))
    assert shorten(scorer, PromptSet.of("an ugly aerial <CLASS> here")).text == "aerial <CLASS>"


def test_of_two_words_that_stand_in_for_each_other_one_stays():
    scorer = worth(lambda words: 5 + 3 * bool({"aerial", "overhead"} & set(words)))
    assert shorten(scorer, PromptSet.of("aerial overhead <CLASS>")).text == "overhead <CLASS>"


def test_a_word_that_only_lowers_the_loss_stays_if_it_does_so_clearly():
    scorer = worth(lambda words: 5, lambda words: 1 - 0.2 * ("sharp" in words) - 0.001 * ("a" in words))
    assert shorten(scorer, PromptSet.of("a sharp <CLASS>")).text == "sharp <CLASS>"


def test_small_losses_do_not_add_up_past_the_tolerance():
    scorer = worth(lambda words: 5, lambda words: 1 - 0.004 * len(words))
    assert shorten(scorer, PromptSet.of("a b c d e <CLASS>")).text == "c d e <CLASS>"
