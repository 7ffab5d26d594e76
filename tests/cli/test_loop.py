"""The whole loop, through the real SDKs."""

import json
import re
import stat

import pytest

from ipo_tui.paths import runs_folder
from ipo_tui.run.folder import RunFolder
from tests.cli.shell import tagged
from tests.llm.loopback import KEY, OVERFLOW, REFUSAL, Answer, Status, text_of

LLM = ("--llm", "openai:m")
both_protocols = pytest.mark.parametrize("llm", ["openai:m", "anthropic:m"])


@both_protocols
def test_each_candidate_gets_stock_codes_score_and_the_next_meta_prompt_shows_it(
    cli, service, reference, images_of, llm
):
    run = cli.start("--llm", llm, "--steps", 2, "--novel", "half")
    assert (run["status"], run["steps_done"], run["stop_reason"]) == ("finished", 2, "reached 2 steps")
    assert [(row["origin"], row["step"]) for row in run["prompts"]] == [
        ("seed", 0),
        *[("llm", 1)] * 5,
        *[("llm", 2)] * 5,
    ]
    train = images_of("r", "train")
    expected = {
        row["prompt"]: reference.score(row["prompt"], ["blue", "green"], train) for row in run["prompts"]
    }
    for row in run["prompts"]:
        assert (row["accuracy"], row["loss"]) == pytest.approx(expected[row["prompt"]], abs=1e-4)
    ranked = sorted(expected, key=lambda prompt: (-expected[prompt][0], expected[prompt][1]))
    assert run["best"]["prompt"] == ranked[0]
    sent = [text_of(body) for body in service.requests]
    listed = re.findall(r"(?m)^[\d.]+ [\d.]+ (.*)$", sent[1])
    assert listed == [prompt for prompt in reversed(ranked) if "view 2" not in prompt]
    assert sent == [step.asked.text for step in RunFolder.named("r").state().steps]


def test_unusable_candidates_are_listed_with_their_reason_and_never_scored(cli, service):
    prompts = "an aerial view", "so " * 40 + "<CLASS>", "A Photo of <class>", "a {} on a wall"
    text = f"<think>{tagged('a thought of <CLASS>')}</think>{tagged(*prompts)}"
    text += tagged("Any wording will do that holds <CLASS>", "a blurry close-up of <CLASS>")
    service.replies.append(Answer(text + "<INS>a <CLASS> in the", cut_off=True))
    rows = cli.start(*LLM, "--steps", 1)["prompts"][1:]
    assert [(row["status"], row["reason"], row["accuracy"] is not None) for row in rows] == [
        ("invalid", "no <CLASS>", False),
        ("invalid", "too long: 88 tokens, and the model reads 77", False),
        ("duplicate", "reads the same as “a photo of <CLASS>”", False),
        ("accepted", None, True),
        ("invalid", "repeats the instructions", False),
        ("accepted", None, True),
        ("invalid", "cut off", False),
    ]
    assert rows[3]["prompt"] == "a <CLASS> on a wall"


def test_no_more_candidates_are_scored_than_were_asked_for(cli, service):
    assert len(cli.start(*LLM, "--steps", 1, "--candidates", 2)["prompts"]) == 1 + 2


@both_protocols
def test_at_one_shot_base_training_images_are_described_and_nothing_else_leaves(cli, service, images_of, llm):
    prompts = service.default
    service.default = lambda body: "a flat patch" if "base64" in json.dumps(body) else prompts(body)
    flags = "--llm", llm, "--captioner", llm, "--shots", 1, "--steps", 1, "--novel", "half"
    done = cli(*cli.starting(*flags, "--pictures", "on"))
    assert f"Training images are sent to {llm}" in done.err
    *captioned, asked = service.requests
    assert len(captioned) == 2
    described = RunFolder.named("r").state().written_captions
    assert {cli.data / path for path in described} == set(images_of("r", "train"))
    assert text_of(asked).count("- a flat patch") == 2
    assert not any(re.search(r"\b(red|yellow)\b", text_of(body)) for body in service.requests)


def test_the_search_never_opens_a_test_image(cli, service, images_of, monkeypatch):
    from ipo_tui.vision import encoder

    opened, load = [], encoder.load_unchanged
    monkeypatch.setattr(
        encoder, "load_unchanged", lambda path, *rest: opened.append(path) or load(path, *rest)
    )
    cli.start(*LLM, "--steps", 1, "--novel", "half", "--val-shots", 2, "--strategy", "full")
    assert sorted(opened) == sorted(images_of("r", "train") + images_of("r", "val"))
    assert {path.parent.name for path in opened} == {"blue", "green"}
    assert not set(opened) & set(images_of("r", "test"))


def test_a_key_that_a_server_echoes_reaches_no_file_and_no_output(cli, service, tmp_path):
    service.replies += [tagged(f"{KEY} <CLASS>"), Status(401, f"Incorrect API key: {KEY}")]
    done = cli(*cli.starting(*LLM))
    assert (done.status, service.headers[0]["authorization"]) == (2, f"Bearer {KEY}")
    for form in ("history", "json", "csv", "markdown", "classifier"):
        cli.text("export", "r", tmp_path / form, "--format", form)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert RunFolder.named("r").database in files
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    assert KEY not in done.out + done.err


def test_a_run_is_readable_by_its_owner_alone(cli):
    cli.start()
    assert {stat.S_IMODE(path.stat().st_mode) for path in runs_folder().rglob("*")} == {0o700, 0o600}


def test_without_an_llm_the_seed_is_scored_and_the_run_waits_for_a_person(cli, service):
    run = cli.start()
    assert (run["steps_done"], run["best"]["prompt"], service.requests) == (0, "a photo of <CLASS>", [])
    assert "no LLM" in run["stop_reason"]
    assert cli.json("resume", "r", *LLM, "--steps", 1)["steps_done"] == 1


def test_three_barren_steps_pause_the_run_with_the_reason_and_resuming_tries_again(cli, service):
    service.replies += ["Sure!", tagged("no class"), REFUSAL]
    run = cli.start(*LLM, "--steps", 4)
    assert (run["status"], run["steps_done"]) == ("paused", 3)
    assert "no usable prompt (the LLM refused)" in run["stop_reason"]
    assert cli.json("resume", "r")["status"] == "finished"


def test_patience_ends_a_run_whose_best_stays(cli, service):
    service.default = lambda body: tagged("a photo of <CLASS>")
    run = cli.start(*LLM, "--patience", 2)
    assert (run["status"], run["steps_done"]) == ("finished", 2)


@pytest.mark.parametrize(("budget", "more"), [("200", "300"), ("$0.3", "$0.5")])
def test_a_budget_pauses_the_run_until_it_is_raised(cli, service, budget, more):
    run = cli.start(*LLM, "--budget", budget, "--price", "1000,5000")  # a step is 120 tokens and $0.20
    assert (run["status"], run["steps_done"]) == ("paused", 2)
    assert "budget" in run["stop_reason"]
    assert run["usage"]["usd"] == pytest.approx(0.4)
    assert [step["input_tokens"] for step in run["usage"]["steps"]] == [100, 100]
    assert cli.json("resume", "r")["status"] == "paused"
    assert len(service.requests) == 2
    assert cli.json("resume", "r", "--budget", more)["steps_done"] == 3


def test_a_meta_prompt_that_overflows_the_window_is_shrunk(cli, service):
    service.replies += [None, OVERFLOW]
    run = cli.start(*LLM, "--steps", 2, "--history", 6)
    lengths = [len(re.findall(r"(?m)^[\d.]+ ", text_of(body))) for body in service.requests]
    assert (run["steps_done"], lengths) == (2, [1, 6, 3])


def test_a_service_that_fails_mid_run_pauses_it_and_nothing_is_asked_twice(cli, service):
    service.replies += [None, *[Status(500)] * 4]
    done = cli(*cli.starting(*LLM, "--steps", 2), "--json")
    run = json.loads(done.out)
    assert (done.status, run["status"], run["steps_done"]) == (2, "paused", 1)
    assert done.err.splitlines()[-1] == f"ipo-tui: {run['stop_reason']}"
    assert len(cli.json("resume", "r")["prompts"]) == 11
    assert len(service.requests) == 6


def test_a_fault_of_the_program_gives_status_1_and_the_stored_reply_is_read_on_resuming(
    cli, service, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("ipo_tui.search.loop.parse_reply", lambda reply: 1 / 0)
        done = cli(*cli.starting(*LLM), "--json")
    assert (done.status, json.loads(done.out)["stop_reason"]) == (1, "ZeroDivisionError: division by zero")
    assert len(cli.json("resume", "r", "--steps", 1)["prompts"]) == 6
    assert len(service.requests) == 1
