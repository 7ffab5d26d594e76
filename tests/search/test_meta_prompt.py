import re
from dataclasses import replace

import pytest

from ipo_tui.errors import UserError
from ipo_tui.prompts.meta_template import check_template
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run import records as e
from ipo_tui.run import steering as s
from ipo_tui.search.meta_prompt import render
from tests.run.story import SELECTION, Story


def listed(story, **options):
    """The accuracies in the meta-prompt, in its order."""
    return [float(each) for each in re.findall(r"(?m)^(\d+\.\d) ", render(story.state, **options).text)]


@pytest.fixture
def story():
    """Thirty prompts, from 61 to 90, all ahead of the seed's 50."""
    story = Story()
    story.ids = dict(zip(range(90, 60, -1), story.step(*range(90, 60, -1)), strict=True))
    return story


def test_it_states_the_task_the_placeholder_the_tags_and_each_prompts_figures():
    story = Story(task="photos of pets", candidates=3)
    story.propose("a sleepy <CLASS>", 62.5, 1.284)
    text = render(story.state).text
    assert "50.0 1.00 a photo of <CLASS>\n62.5 1.28 a sleepy <CLASS>\n" in text
    assert all(part in text for part in ("The images are photos of pets.", "Write 3 ", "<INS> and </INS>"))


def test_it_lists_twenty_prompts_worst_first_and_always_the_seed(story):
    assert listed(story) == [50, *range(72, 91)]


def test_the_seed_takes_no_place_from_another_when_it_is_among_the_best():
    story = Story()
    story.step(*range(20, 50))
    assert listed(story) == list(range(31, 51))


@pytest.mark.parametrize(("history", "expected"), [(0, [50]), (1, [50, 80]), (3, [50, 70, 80])])
def test_history_sets_how_many_are_listed(history, expected):
    story = Story(history=history)
    story.step(60, 70, 80)
    assert listed(story) == expected


def test_a_pin_is_always_there_and_a_banned_or_rejected_prompt_never(story):
    story.add(s.Pinned(story.ids[61]), s.Pinned(story.ids[90]), s.Banned(story.ids[90]))
    story.add(s.Judged(reject=(story.ids[89],)))
    assert listed(story) == [50, 61, *range(70, 89)]


def test_what_a_person_adds_is_in_the_next_one_however_it_scores(story):
    story.propose("my poor <CLASS>", 5, origin="human")
    story.propose("again <CLASS>", None, origin="human", status="duplicate", parents=(story.ids[62],))
    assert listed(story)[:4] == [5, 50, 62, 72]
    story.step()
    assert listed(story)[:2] == [50, 72]


def test_what_a_person_adds_while_a_reply_is_awaited_is_in_the_one_after(story):
    story.add(render(story.state))
    story.propose("my poor <CLASS>", 5, origin="human")
    story.add(e.StepEnded())
    assert listed(story)[0] == 5


def test_the_note_and_the_banned_words_reach_the_llm(story):
    story.add(s.Noted("mention the $light"), s.WordsBanned(("blurry", "dark room")))
    text = render(story.state).text
    assert "mention the $light" in text
    assert "Never use these words: blurry, dark room." in text


def test_captions_stand_one_class_after_another_as_edited_whatever_order_they_came_in():
    story = Story(captions=3)
    for path in ("d/3.png", "c/1.png", "d/2.png", "c/0.png"):
        story.add(e.Captioned(path, "openai:m", Reply(0, f"about\n{path}")))
    assert "- about c/0.png\n- about d/2.png\n- about c/1.png\n\n" in render(story.state).text
    story.add(s.Recaptioned("c/0.png", ""), s.Recaptioned("d/2.png", "a wet nose"))
    assert "described:\n- a wet nose\n- about c/1.png\n- about d/3.png\n\n" in render(story.state).text


def test_nothing_of_a_novel_class_is_in_it():
    story = Story()
    owner = story.propose(PromptSet(("a <CLASS>",), (Sentence("c", "fur", 1.0),)), 90)
    story.add(s.NovelDescribed((Sentence("o", "feathers", 1.0),), owner), s.Pinned(owner))
    story.add(s.Recaptioned("o/test.png", "a beak"))
    text = render(story.state).text
    assert "cat: It purrs." in text
    assert not re.search("owl|hoots|feathers|beak", text)


def test_each_shrinking_halves_the_list(story):
    assert [len(listed(story, shrink=level)) for level in range(4)] == [20, 10, 5, 2]


def test_a_persons_template_replaces_the_wording():
    story = Story()
    story.add(s.Templated("$$5 for $count:\n$memory"))
    assert render(story.state).text == "$5 for 5:\n50.0 1.00 a photo of <CLASS>"
    with pytest.raises(UserError, match=r"\$memroy is no placeholder"):
        check_template("$memroy")


def test_an_llm_that_would_know_nothing_gets_the_base_names_and_no_novel_one():
    story = Story()
    story.state.edited = replace(
        SELECTION, classes=tuple(replace(x, descriptions=()) for x in SELECTION.classes)
    )
    text = render(story.state).text
    assert "Among the classes are: cat, dog." in text and "owl" not in text
    assert "Among the classes" not in render(Story().state).text


def test_rejected_prompts_are_named_until_they_are_accepted_again(story):
    prompt = story.state.candidates[story.ids[90]].prompt_set.text
    story.add(s.Judged(reject=(story.ids[90],)))
    assert f"I rejected these, so write nothing like them:\n- {prompt}\n" in render(story.state).text
    story.add(s.Judged(accept=(story.ids[90],)))
    assert "rejected" not in render(story.state).text
