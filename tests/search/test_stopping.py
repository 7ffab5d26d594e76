from ipo_tui.run import records as e
from ipo_tui.run.steering import Tuned
from ipo_tui.search.stop_rules import why_barren, why_finished, why_over_budget
from ipo_tui.settings import Budget
from tests.run.story import Story


def steps_until(reason, story, accuracies, **usage):
    for accuracy in accuracies:
        story.step(*filter(None, [accuracy]), **usage)
        if reason(story.state):
            return story.state.steps_done
    return None


def test_a_run_finishes_at_its_number_of_steps():
    assert steps_until(why_finished, Story(steps=3), [60, 70, 80, 90]) == 3


def test_patience_counts_from_the_last_improvement_and_a_tie_is_none():
    story = Story(patience=2)
    assert steps_until(why_finished, story, [40, 60, 60, 55, 90]) == 4
    assert "no improvement in 2 steps" in why_finished(story.state)


def test_no_patience_never_stops_early():
    assert steps_until(why_finished, Story(patience=0), [10] * 30) is None


def test_changing_the_settings_renews_patience():
    story = Story(patience=2)
    assert steps_until(why_finished, story, [10] * 5) == 2
    story.add(Tuned.of(story.state.settings))
    assert steps_until(why_finished, story, [10] * 5) == 4


def test_three_steps_in_a_row_without_a_usable_prompt_are_barren_until_the_run_resumes():
    story = Story()
    assert steps_until(why_barren, story, [None, None, 10, None, None, None]) == 6
    assert "the reply held no <INS> tag" in why_barren(story.state)
    story.add(e.StatusChanged(e.RunStatus.RUNNING))
    assert steps_until(why_barren, story, [None] * 5) == 9


def test_a_budget_in_tokens_counts_input_and_output():
    assert steps_until(why_over_budget, Story(budget=Budget(360, "tokens")), [60] * 5, tokens=(100, 20)) == 3


def test_a_budget_in_money_ignores_tokens():
    story = Story(budget=Budget(1, "usd"))
    assert steps_until(why_over_budget, story, [60] * 5, usd=0.3) == 4
    assert "$1 is spent" in why_over_budget(story.state)
