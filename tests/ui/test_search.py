"""Stepping, stages, undo, and what leaves the machine."""

import os
import signal

import pytest
from textual import events

from ipo_tui.settings import Budget, Price
from tests.llm.loopback import pictures_of, text_of
from tests.ui.person import watching

threaded = pytest.mark.usefixtures("threaded_workers")


@threaded
async def test_a_person_pauses_and_injects_while_the_llm_hangs(new_run, service):
    held = service.hold()
    async with watching(new_run()) as person:
        await person.press("r")
        await person.until(held.arrived.is_set)
        await person.press("i", *"my own {}", "enter")
        await person.sees("Added to the memory", "r pause")
        await person.press("r")
        await person.sees("paused")
        assert not person.state.steps[0].replies


@threaded
async def test_a_spent_budget_pauses_and_run_asks_for_the_budget_alone(new_run):
    async with watching(new_run(budget=Budget(200, "tokens"), price=Price(1000, 1000), steps=3)) as person:
        await person.press("r")
        await person.sees("The budget of 200 tokens is spent", "$0.24", "step 2")
        await person.press("r")
        assert [each.name for each in person.app.screen.query("Input")] == ["budget"]
        await person.press(*"1k", "enter")
        await person.sees("Finished: reached 3 steps", "$0.36")


@threaded
async def test_with_no_llm_space_accepts_what_waits_and_run_opens_no_form(new_run):
    async with watching(new_run(llm="none")) as person:
        assert "space" not in person.footer
        await person.press("r")
        await person.sees("nothing to search without an LLM")
        assert person.app.screen is person.screen
        await person.choose("seeds")
        await person.sees("candidates wait. Space accepts them.", "space accept all")
        await person.press("space")
        await person.until(lambda: not person.session.facts.pending)
        assert {each.origin for each in person.state.memory} == {"seed", "seeds"}
        await person.press("u")
        await person.sees("Undid: accepted")
        assert len(person.state.memory) == 1


@threaded
async def test_undo_after_a_stage_names_the_older_change_and_asks_first(new_run):
    async with watching(new_run(llm="none")) as person:
        mine = await person.inject("my own <CLASS>")
        await person.choose("seeds")
        await person.sees("candidates wait")
        await person.press("u")
        await person.sees("cannot be undone", "my own <CLASS>", "undo that change")
        await person.press("escape")
        assert mine in person.state.memory
        await person.press("u", "y")
        await person.sees("Undid:", "later work stays")
        assert mine not in person.state.memory


@threaded
async def test_a_note_a_caption_a_template_and_new_settings_reach_the_llm(new_run, service):
    async with watching(new_run()) as person:
        await person.press(":", *"note", "enter", *"be odd", "ctrl+s", ":", *"captions", "enter", "enter")
        await person.press(*"flat", "enter", ":", *"template", "enter", *"$no ", "ctrl+s")
        await person.sees("$no is no placeholder")
        await person.press("home", "delete", "ctrl+s", "s", *"anthropic:other", "down", "2", "enter")
        await person.sees("now go to anthropic:other")
        await person.press("space")
        await person.sees("2 candidates wait")
    sent = text_of(service.requests[0])
    assert service.requests[0]["model"] == "other"
    assert sent.startswith("no A frozen")
    assert all(part in sent for part in ("be odd", "- flat", "Write 2 "))


@threaded
async def test_one_key_copies_the_request_and_a_paste_is_the_reply(new_run):
    async with watching(new_run(llm="manual", shots=1)) as person:
        await person.press("space")
        await person.sees("Waiting for a reply: y copies the request")
        await person.press("y")
        assert person.app.clipboard == person.state.steps[0].asked.text
        person.app.post_message(events.Paste(person.app.clipboard))
        await person.sees("the request itself")
        person.app.post_message(
            events.Paste("Sure:\r<INS>Name the <CLASS>.</INS>\r<INS>a <CLASS> wall</INS>")
        )
        await person.sees("2 candidates wait")
        assert person.state.steps[0].replies[0].reply.text.startswith("Sure:\n<INS>Name")


@threaded
async def test_the_sentences_stage_asks_before_novel_names_go_to_a_service(new_run, service, monkeypatch):
    monkeypatch.setattr("ipo_tui.settings.DEFAULT_CAPTIONER", "none")
    async with watching(new_run()) as person:
        await person.choose("class sentences")
        await person.sees("This leaves the machine", "novel ones too")
        await person.press("escape")
        assert (person.state.queue, service.requests) == ([], [])
        await person.press(":", "enter", "y")
        await person.until(lambda: any("yellow" in text_of(body) for body in service.requests))


@threaded
@pytest.mark.parametrize(("key", "pictures"), [("y", 1), ("n", 0)])
async def test_a_service_gets_images_only_after_a_yes_which_is_asked_for_once(
    new_run, service, monkeypatch, key, pictures
):
    monkeypatch.setattr("ipo_tui.settings.DEFAULT_CAPTIONER", "none")
    async with watching(new_run(strategy="full", novel="none")) as person:
        await person.sees("words ", "with examples ")
        await person.press("space")
        await person.sees("May they go to it?")
        assert service.requests == []
        await person.press(key)
        await person.until(lambda: person.state.rounds and person.state.run.status == "paused")
        assert {len(pictures_of(body)) for body in service.requests} == {pictures}
        await person.press("space")
        await person.until(lambda: len(person.state.rounds) == 2)


@threaded
@pytest.mark.parametrize(("key", "status"), [("k", "running"), ("s", "paused")])
async def test_leaving_asks_whether_to_keep_the_run_going(new_run, service, key, status):
    held, folder = service.hold(), new_run()
    async with watching(folder) as person:
        await person.press("r")
        await person.until(held.arrived.is_set)
        await person.press("q")
        await person.sees("Keep the run going?")
        await person.pilot.press(key)
        await person.until(lambda: person.app.return_value and folder.locked == (key == "k"))
    assert folder.state().run.status == status
    assert f"ipo-tui resume {folder.name}" in person.app.return_value


async def test_the_screen_names_the_cause_of_a_workers_death_and_restarts_it(new_run, service):
    held, folder = service.hold(), new_run(steps=1)
    async with watching(folder) as person:
        link = person.screen.link
        try:
            await person.press("r")
            await person.until(held.arrived.is_set)
            os.kill(link.heartbeat().pid, signal.SIGKILL)
            await person.sees("The worker died", "killed by SIGKILL", "restart it")
            await person.press("r")
            await person.sees("Finished: reached 1 step", "6 in memory")
        finally:
            if beat := link.heartbeat():
                os.kill(beat.pid, signal.SIGKILL)
