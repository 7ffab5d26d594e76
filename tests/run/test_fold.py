from dataclasses import replace

import pytest

from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run import records as e
from ipo_tui.run import steering as s
from ipo_tui.run.narration import narrate
from tests.run.story import FACTS, Story, score

HOOTS = Sentence("o", "hoots", 0.5)


def seen(state):
    """All that steering can change."""
    steering = state.steering
    return (
        [state.status_of(each) for each in state.candidates.values()],
        (state.result, state.classes, state.settings, state.captions),
        (steering.pins, steering.note, steering.template),
    )


def test_the_memory_ranks_by_accuracy_then_loss_and_holds_accepted_prompts_alone():
    story = Story()
    worse, better = story.propose("x <CLASS>", 75, 2.0), story.propose("y <CLASS>", 75, 1.5)
    story.propose("z <CLASS>", 100, status="pending")
    story.propose("no class", None, status="invalid")
    assert story.memory == [better, worse, story.seed]


def test_the_balanced_metric_ranks_by_mean_recall():
    story = Story(metric="balanced")
    lazy, fair = story.propose("x <CLASS>", 90, balanced=45), story.propose("y <CLASS>", 60, balanced=70)
    assert story.memory == [fair, story.seed, lazy]


def test_scores_of_another_context_are_not_ranked():
    story = Story()
    one, _ = story.step(60, 90)
    story.add(e.ContextChanged("second", FACTS, ("kitten", "dog"), "cpu"))
    story.add(e.Rescored(story.seed, "second", score(80)), e.Rescored(one, "second", score(25)))
    assert story.memory == [story.seed, one]


@pytest.mark.parametrize(
    "action",
    [
        s.Judged(reject=(7,)),
        s.Judged(accept=(9,)),
        s.Pinned(6),
        s.Banned(7),
        s.WordsBanned(("try",)),
        s.Noted("be brief"),
        s.Templated("$memory"),
        s.Recaptioned("c/0.png", "whiskers"),
        s.Renamed("c", "kitten"),
        s.Tuned("none", 3, 7, 0, None, None),
        s.Chosen(6, (7,)),
        s.NovelDescribed((HOOTS,), 7),
    ],
    ids=lambda action: type(action).__name__,
)
def test_each_action_can_be_undone_and_redone(action):
    story = Story()
    assert [*story.step(60, 70), story.propose("waiting <CLASS>", 80, status="pending")] == [6, 7, 9]
    before = seen(story.state)
    seq = story.add(action)
    after = seen(story.state)
    assert after != before
    story.add(e.Undone(seq))
    assert seen(story.state) == before
    assert narrate(e.Undone(seq), story.state) == f"undid: {narrate(action, story.state)}"
    story.add(e.Redone(seq))
    assert seen(story.state) == after


def test_undoing_an_edit_takes_it_out_and_brings_back_the_candidate_that_it_replaced():
    story = Story()
    pending = story.propose("x <CLASS>", 60, status="pending")
    edit = story.propose("y <CLASS>", 70, origin="human", replaces=pending)
    assert seen(story.state)[0] == ["accepted", "rejected", "accepted"]
    story.add(e.Undone(edit))
    assert seen(story.state)[0] == ["accepted", "pending", "rejected"]


def test_a_new_action_ends_what_could_be_redone():
    story = Story()
    story.add(e.Undone(story.add(s.Noted("one"))), s.Noted("two"))
    assert (story.state.redoable, story.state.steering.note) == ([], "two")


def test_a_chosen_result_stands_until_a_new_prompt_beats_it():
    story = Story()
    chosen, _ = story.step(60, 90)
    story.add(s.Chosen.among(chosen, story.state.current_scores, "accuracy"))
    story.step(55)
    assert story.state.best.id == chosen
    [newer] = story.step(65)
    assert story.state.best.id == newer


def test_a_banned_word_never_takes_the_seed_out():
    story = Story()
    story.propose("a big photo of <CLASS>", 90)
    story.add(s.WordsBanned(("photo",)))
    assert story.memory == [story.seed]


def test_novel_sentences_join_the_result_and_not_the_memory():
    story = Story()
    base = PromptSet(("a <CLASS>",), (Sentence("c", "purrs", 0.2),))
    story.add(s.NovelDescribed((HOOTS,), story.propose(base, 90, origin="sentences")))
    assert story.state.result.sentences == (*base.sentences, HOOTS)
    assert story.state.memory[0].prompt_set == base


def test_usage_adds_up_steps_captions_and_consultations():
    story = Story()
    story.step(60, tokens=(100, 20), usd=0.5)
    story.step(60, tokens=(None, None))
    story.add(e.Captioned("c/0.png", "openai:m", Reply(0, "fur", 7, 3), 0.25))
    story.add(e.Consulted("key", "openai:m", "?", Reply(0, "!", 1, 1)))
    assert vars(story.state.usage) == {
        "input_tokens": 108,
        "output_tokens": 24,
        "usd": 0.75,
        "estimated": False,
    }
    assert [step.usage.tokens for step in story.state.steps] == [120, 0]


def test_figures_taken_with_other_settings_count_as_tries_but_are_no_finding():
    story = Story()
    own = Evaluated(2, 1, tuple(Figures(key, key, 1.0, 1.0, 1.0, 1.0, 1.0) for key in "ab"))
    other = replace(own, rows=(own.rows[0], replace(own.rows[0], key="c")), overrides=("model",))
    story.add(own, other)
    assert len(story.state.tested) == 3
    assert [record.event for record in story.state.findings] == [own]
