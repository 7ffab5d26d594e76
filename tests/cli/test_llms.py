"""Which LLM a run has, what it is shown, and what it costs."""

import pytest
import torch

from ipo_tui import api
from ipo_tui.llm import chat_model
from ipo_tui.run.folder import RunFolder
from ipo_tui.search.models import choose_llm
from ipo_tui.settings import DEFAULT_LLM, GPU_LLM
from tests.cli.shell import tagged
from tests.llm.loopback import Answer, Status, pictures_of, text_of

ONE_SHOT = ("--shots", 1, "--steps", 2, "--captioner", "auto")


def test_a_service_sees_the_images_after_the_user_is_told(cli, service, capsys):
    said, reply = [], service.default

    def note_what_was_said(body):
        said.append(capsys.readouterr().err)
        return reply(body)

    service.default = note_what_was_said
    cli(*cli.starting("--llm", "openai:m", *ONE_SHOT, "--pictures", "on"))
    assert "Training images are sent to openai:m" in said[0]
    assert [len(pictures_of(body)) for body in service.requests] == [1, 1]
    assert "attached picture" in text_of(service.requests[0])


def test_a_program_is_told_too(service, tiny_clip, colours, caplog):
    api.create(colours, model=tiny_clip, llm="openai:m", strategy="ipo", shots=1, pictures="on").step()
    assert "Training images are sent to openai:m" in caplog.text


@pytest.mark.parametrize("flags", [(), ("--shots", 4), ("--captioner", "none"), ("--pictures", "off")])
def test_no_image_leaves_unless_that_was_said(cli, service, tiny_vlm, monkeypatch, flags):
    monkeypatch.setattr("ipo_tui.settings.DEFAULT_CAPTIONER", tiny_vlm)
    done = cli(*cli.starting("--llm", "openai:m", *ONE_SHOT, *flags))
    assert "images are sent" not in done.err
    assert [pictures_of(body) for body in service.requests] == [[], []]


def test_a_service_that_reads_only_text_is_asked_once_and_then_gets_captions(
    cli, service, tiny_vlm, monkeypatch
):
    monkeypatch.setattr("ipo_tui.settings.DEFAULT_CAPTIONER", tiny_vlm)
    service.replies.append(Status(400, "this model does not support image input"))
    assert cli.start("--llm", "openai:m", *ONE_SHOT, "--pictures", "on")["status"] == "finished"
    assert [len(pictures_of(body)) for body in service.requests] == [1, 0, 0]
    assert "Some of the images, described" in text_of(service.requests[1])
    assert "attached" not in text_of(service.requests[1])


def test_one_model_is_loaded_once_as_llm_and_captioner(cli, tiny_vlm, monkeypatch):
    loads, load = [], chat_model.load_model
    monkeypatch.setattr(chat_model, "load_model", lambda *given: loads.append(given[3]) or load(*given))
    cli.start("--llm", tiny_vlm, *ONE_SHOT, "--captioner", tiny_vlm, "--llm-device", "cpu", "--candidates", 1)
    state = RunFolder.named("r").state()
    assert (loads, len(state.captions), state.steps_done) == (["cpu"], 4, 2)


def test_a_device_that_is_not_there_is_named_by_its_flag(cli, tiny_vlm):
    assert "give --llm-device one of" in cli.refusal(
        *cli.starting("--llm", tiny_vlm, "--llm-device", "cuda:99")
    )


@pytest.mark.parametrize(
    ("free", "capability", "llm", "reason"),
    [
        (70e9, (9, 0), GPU_LLM, "cuda:1 has 70 GB free"),
        (9e9, (9, 0), DEFAULT_LLM, "cuda:1 has 9 GB free, and the 4B needs 14"),
        (16e9, (7, 5), DEFAULT_LLM, "cuda:1 has 16 GB free, and the 4B needs 26"),
    ],
)
def test_the_default_is_the_largest_that_the_gpu_has_room_for(monkeypatch, free, capability, llm, reason):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 80e9))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert vars(choose_llm("cuda:1")) == {"llm": llm, "reason": reason}


def test_the_choice_is_said_and_kept_for_the_rest_of_the_run(cli, tiny_vlm, monkeypatch):
    monkeypatch.setattr("ipo_tui.search.models.DEFAULT_LLM", tiny_vlm)
    done = cli(*cli.starting("--llm", "auto", "--steps", 1, "--candidates", 1))
    assert f"The LLM is {tiny_vlm}, since cpu is no CUDA GPU." in done.err
    monkeypatch.setattr("ipo_tui.search.models.DEFAULT_LLM", "local:/absent")
    run = cli.json("resume", "r", "--steps", 2)
    assert (run["settings"]["llm"], run["llm_reason"], run["steps_done"]) == (
        tiny_vlm,
        "cpu is no CUDA GPU",
        2,
    )


def test_a_budget_trips_on_an_estimate_where_the_service_counts_nothing(cli, service):
    service.default = lambda body: Answer(tagged(f"view {len(service.requests)} of <CLASS>"), usage=None)
    run = cli.start("--llm", "openai:m", "--budget", "300")
    assert (run["steps_done"], run["usage"]["estimated"]) == (2, True)
    assert "by an estimate" in run["stop_reason"]
    assert "(estimated)" in cli.text("show", "r")


def test_the_price_is_the_paid_captioners_and_not_the_local_llms(cli, service, tiny_vlm):
    flags = ("--captioner", "openai:m", "--price", "1000,2000", "--candidates", 1, "--pictures", "on")
    run = cli.start("--llm", tiny_vlm, *ONE_SHOT, *flags)
    assert run["usage"]["usd"] == pytest.approx(4 * (100 * 1000 + 20 * 2000) / 1e6)
    assert [step["usd"] for step in run["usage"]["steps"]] == [None, None]


def test_reasoning_that_ran_out_is_counted_and_its_step_goes_on_with_more_room(cli, service):
    service.replies.append(Answer("", cut_off=True, usage=(100, 300)))
    done = cli(*cli.starting("--llm", "openai:m", "--steps", 1, "--reply-tokens", 300))
    assert (done.status, "300 tokens of reasoning" in done.err) == (2, True)
    run = cli.json("resume", "r", "--reply-tokens", 900, "--reasoning", "low")
    assert (service.requests[1]["max_tokens"], service.requests[1]["reasoning_effort"]) == (900, "low")
    assert (len(run["prompts"]), run["usage"]["steps"][0]["output_tokens"]) == (6, 320)


def test_a_spent_budget_buys_no_larger_try(cli, service):
    service.default = lambda body: Answer("", cut_off=True, usage=(100, body["max_tokens"]))
    assert "budget" in cli.start("--llm", "openai:m", "--budget", "2k")["stop_reason"]
    assert len(service.requests) == 1
