"""`--llm manual` on the screen, and the word that comes before anything private leaves."""

from textual import events

from tests.llm.loopback import text_of
from tests.ui.person import watching


async def test_one_key_copies_the_request_and_a_paste_is_the_reply(new_run, threaded_workers):
    async with watching(new_run(llm="manual", shots=1), (80, 24)) as person:
        await person.press("space")
        await person.sees("Waiting for a reply: R copies the request", "1 Request")
        await person.press("R")
        assert person.app.clipboard == person.state.steps[0].asked.text
        person.app.post_message(events.Paste(person.app.clipboard))
        await person.sees("the request itself")
        person.app.post_message(
            events.Paste("Sure:\r<INS>Name the <CLASS>.</INS>\r<INS>a <CLASS> wall</INS>")
        )
        await person.sees("2 to review")
        assert person.state.steps[0].replies[0].reply.text.startswith("Sure:\n<INS>Name")


async def test_the_sentences_stage_asks_before_novel_names_go_to_a_service(
    new_run, service, threaded_workers
):
    async with watching(new_run(), (80, 24)) as person:
        await person.press("9")
        await person.sees("This leaves the machine", "novel ones too")
        await person.press("escape")
        assert (person.state.queue, service.requests) == ([], [])
        await person.press("9", "y")
        await person.until(lambda: any("yellow" in text_of(body) for body in service.requests))


async def test_the_header_says_which_llm_auto_chose_and_why(new_run, threaded_workers, tiny_vlm, monkeypatch):
    monkeypatch.setattr("ipo_tui.search.models.DEFAULT_LLM", tiny_vlm)
    async with watching(new_run(llm="auto", device="cpu"), (80, 24)) as person:
        await person.sees(f"LLM {tiny_vlm.rsplit('/', 1)[1]}: cpu is no CUDA GPU")
