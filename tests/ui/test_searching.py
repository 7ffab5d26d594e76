import os
import signal

import pytest

from ipo_tui.settings import Budget, Price
from tests.llm.loopback import pictures_of, text_of
from tests.ui.person import watching

REPLY = "Here: <INS>a map of <CLASS></INS> <INS>a <class> wall</INS> <INS>an aerial view</INS>"


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_a_step_waits_for_verdicts_and_the_next_shows_only_accepted_prompts(
    new_run, service, threaded_workers, size
):
    service.replies.append(REPLY)
    async with watching(new_run(), size) as person:
        await person.sees("paused", "2 base + 2 novel", "on 8 train", "? help", "q leave")
        await person.press("space")
        await person.sees("2 to review", "a <CLASS> wall", "no <CLASS>", "120 tokens")
        await person.press("x", "a")
        await person.sees("Memory · 2", "Ready")
        await person.press("space")
        await person.sees("5 to review", "step 2/100")
    sent = text_of(service.requests[1])
    assert ("a <CLASS> wall" in sent, "a map of" in sent) == (True, False)


async def test_the_meta_prompt_shows_as_sent_with_the_raw_reply_one_key_away(
    new_run, service, threaded_workers
):
    service.replies.append(REPLY)
    async with watching(new_run()) as person:
        await person.press("space")
        await person.sees("2 to review")
        shown = " ".join(line[1:-1] for line in person.within(person.app.screen.meta).split("\n"))
        assert " ".join(text_of(service.requests[0]).split()) in " ".join(shown.split())
        await person.press("t")
        await person.sees("Raw reply", "<INS>a <class> wall</INS>")


async def test_a_person_pauses_and_injects_while_the_llm_hangs(new_run, service, threaded_workers):
    held = service.hold()
    async with watching(new_run()) as person:
        await person.press("r")
        await person.until(held.arrived.is_set)
        mine = await person.inject("my own <CLASS>")
        assert mine in person.state.memory
        await person.press("r")
        await person.sees("paused")
        assert not person.state.steps[0].replies


async def test_a_spent_budget_pauses_and_run_asks_for_more(new_run, threaded_workers):
    async with watching(new_run(budget=Budget(200, "tokens"), price=Price(1000, 1000), steps=3)) as person:
        await person.press("r")
        await person.sees("The budget of 200 tokens is spent", "240 tokens $0.24", "step 2/3")
        await person.press("r")
        await person.write("1k")
        await person.press("enter")
        await person.sees("Finished: reached 3 steps", "360 tokens")


async def test_a_stage_is_one_key_away_and_its_result_waits_for_a_verdict(new_run, threaded_workers):
    async with watching(new_run(llm="none")) as person:
        await person.press("5")
        await person.sees("to review")
        assert len(person.state.memory) == 1
        await person.press("A")
        await person.sees("Ready")
        assert {each.origin for each in person.state.memory} == {"seed", "seeds"}


@pytest.mark.parametrize(("key", "status"), [("k", "running"), ("s", "paused")])
async def test_leaving_asks_whether_to_keep_the_run_going(new_run, service, threaded_workers, key, status):
    held, folder = service.hold(), new_run()
    async with watching(folder) as person:
        await person.press("r")
        await person.sees("auto")
        await person.until(held.arrived.is_set)
        await person.press("q")
        await person.sees("Keep the run going?")
        await person.press(key)
        await person.until(lambda: person.app.return_value and folder.locked == (key == "k"))
    assert folder.state().run.status == status
    assert f"ipo-tui resume {folder.name}" in person.app.return_value


async def test_the_screen_names_the_cause_of_a_workers_death_and_restarts_it(new_run, service):
    held, folder = service.hold(), new_run(steps=1)
    async with watching(folder) as person:
        link = person.app.screen.link
        try:
            await person.press("r")
            await person.until(held.arrived.is_set)
            os.kill(link.heartbeat().pid, signal.SIGKILL)
            await person.sees("The worker died", "killed by SIGKILL", "restart it")
            await person.press("r")
            await person.sees("Finished: reached 1 step", "Memory · 6")
        finally:
            if beat := link.heartbeat():
                os.kill(beat.pid, signal.SIGKILL)


@pytest.mark.parametrize(("key", "pictures"), [("y", 1), ("n", 0)])
async def test_a_service_gets_images_only_after_a_yes_which_is_asked_for_once(
    new_run, service, threaded_workers, monkeypatch, key, pictures
):
    monkeypatch.setattr("ipo_tui.settings.DEFAULT_CAPTIONER", "none")
    async with watching(new_run(strategy="full", novel="none"), (80, 24)) as person:
        await person.sees("with examples", "words alone")
        await person.press("space")
        await person.sees("May they go to it?")
        assert service.requests == []
        await person.press(key)
        await person.until(lambda: person.state.rounds and person.state.run.status == "paused")
        assert {len(pictures_of(body)) for body in service.requests} == {pictures}
        await person.press("space")
        await person.until(lambda: len(person.state.rounds) == 2)
