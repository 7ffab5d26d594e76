import shlex
import sys
import threading
from contextlib import nullcontext

import pytest

from ipo_tui.api import Run
from ipo_tui.operations.prompts import Submit
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.search import models
from ipo_tui.search.intake import Scorers
from ipo_tui.ui.dialogs.editor import Editor
from ipo_tui.ui.dialogs.sentences import read_sentence
from ipo_tui.ui.screens.live import LiveScreen
from tests.ui.person import opened, watching
from tests.worker.served import until

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_a_draft_is_scored_as_typed_and_stays_out_of_the_memory_until_submitted(new_run):
    folder = new_run()
    async with watching(folder) as person:
        await person.press("i", *"A {}")
        await person.sees("from the best", "4/77 tokens", "the model sees: a blue", "8 train images")
        shown = person.text
        assert len(folder.state().candidates) == 1
        await person.press("enter")
        await person.sees("Memory · 2")
        added = list(person.state.candidates.values())[-1]
        assert (added.prompt_set.text, added.origin) == ("A <CLASS>", "human")
        assert f"loss {added.proposal.score.loss:.2f}" in shown


async def test_typing_goes_on_while_scoring_and_an_old_score_never_shows(new_run, monkeypatch):
    score, gates = Scorers.score, {"one <CLASS>": threading.Event(), "one <CLASS>s": threading.Event()}
    reached = []

    def gated(scorers, prompt_sets):
        for each in prompt_sets:
            if each.text in gates:
                reached.append(each.text)
                gates[each.text].wait(60)
        return score(scorers, prompt_sets)

    monkeypatch.setattr(Scorers, "score", gated)
    async with watching(new_run()) as person:
        await person.press("i")
        await person.write("one <CLASS>")
        await person.until(lambda: reached)
        await person.press("s")
        await person.sees("one <CLASS>s")
        gates["one <CLASS>"].set()
        await person.until(lambda: len(reached) == 2)
        await person.sees("the model sees: one blues")
        assert "from the best" not in person.text
        gates["one <CLASS>s"].set()
        await person.sees("from the best")


async def test_an_invalid_prompt_stays_in_the_editor_with_the_reason(new_run):
    async with watching(new_run()) as person:
        await person.press("i")
        for text, reason in (("a photo", "no <CLASS>"), ("big " * 80 + "<CLASS>", "83/77 tokens")):
            await person.write(text)
            await person.press("enter")
            await person.sees("Cannot be added", reason)
        assert len(person.state.candidates) == 1


async def test_editing_a_pending_candidate_keeps_it_and_shows_where_it_came_from(new_run, service):
    service.replies.append("<INS>a map of <CLASS></INS>")
    async with watching(new_run()) as person:
        await person.press("space")
        await person.sees("1 to review")
        await person.press("e", *" x", "enter")
        await person.sees("Memory · 2")
        statuses = [person.state.status_of(each) for each in person.state.candidates.values()]
        assert statuses == ["accepted", "pending", "accepted"]
        await person.press("down", "enter")
        await person.sees("step 1, human, edited", "step 1, openai:loopback: a map of <CLASS>")


@pytest.mark.parametrize(
    ("code", "expected"),
    [("open(sys.argv[1], 'a').write('at night')", "of <CLASS> at night"), ("exit(3)", "exit status 3")],
)
async def test_the_text_opens_in_the_persons_editor_and_survives_its_failure(
    new_run, monkeypatch, code, expected
):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", f"import sys; {code}"]))
    async with watching(new_run()) as person:
        monkeypatch.setattr(person.app, "suspend", nullcontext)  # the pilot has no terminal to give up
        await person.press("e", "ctrl+o")
        await person.sees(expected)
        assert person.app.focused.value.startswith("a photo of <CLASS>")


async def test_class_sentences_are_added_edited_and_removed_and_novel_ones_stay_out_of_the_memory(new_run):
    async def submit(key, text, shown):
        await person.press(key)
        await person.write(text)
        await person.sees(f"the model sees: {shown.removeprefix('unlike ')}")
        await person.press("enter")
        await person.until(
            lambda: getattr(person.app.screen, "waiting", True) is False and shown in person.text
        )
        await person.pilot.pause(0.2)
        await person.until(lambda: not person.app.screen.waiting)

    def latest():
        return list(person.state.candidates.values())[-1].prompt_set.sentences

    async with watching(new_run()) as person:
        await person.press("S", "down", "down")
        await submit("a", "0.3 sky", "sky")
        assert latest() == (Sentence("blue", "sky", 0.3, "human", True),)
        await person.press("down")
        await submit("e", "0.4 unlike grass", "unlike grass")
        assert latest() == (Sentence("blue", "grass", -0.4, "human", True),)
        await person.press("end")
        await submit("a", "lemon", "lemon")
        assert latest() == (Sentence("blue", "grass", -0.4, "human", True),)
        assert person.state.steering.novel.sentences == (Sentence("yellow", "lemon", 0.2, "human"),)
        await person.press("home", "down", "down", "down", "x")
        await person.until(lambda: latest() == ())


@pytest.mark.parametrize(
    ("typed", "text", "weight"),
    [("-0.5 fur", "fur", -0.5), ("4 legs", "4 legs", 0.2), (".1 Unlike a road", "a road", -0.1)],
)
def test_a_typed_sentence_may_begin_with_a_weight_and_unlike(typed, text, weight):
    assert read_sentence("cat", typed) == Sentence("cat", text, weight, "human", pinned=weight != 0.2)


async def test_a_prompt_is_stored_at_enter_while_the_model_loads(new_run, monkeypatch):
    folder, loaded = new_run(), threading.Event()
    Run(folder.name).do(Submit((PromptSet.of("first <CLASS>"),)))
    load = models.load_model
    monkeypatch.setattr(models, "load_model", lambda *given: loaded.wait(60) and load(*given))
    async with opened(lambda: LiveScreen(folder)) as person:
        await person.press("i", *"late {}", "enter")
        assert not isinstance(person.app.screen, Editor)
    loaded.set()
    until(lambda: "late <CLASS>" in [each.prompt_set.text for each in folder.state().memory])
