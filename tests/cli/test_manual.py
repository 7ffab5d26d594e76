"""`--llm manual`, without the screen."""

import io
from pathlib import Path

import pytest
from PIL import Image

from ipo_tui import api
from ipo_tui.run.fold import Timeline
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.narration import narrate
from tests.cli.shell import tagged


@pytest.fixture
def answer(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "reply.txt").write_bytes(text.encode(encoding))
        return tmp_path / "reply.txt"

    return write


def prompts(run):
    return [row["prompt"] for row in run["prompts"] if row["origin"] == "llm"]


def test_each_reply_is_scored_and_leads_to_the_next_request(cli, answer, monkeypatch):
    run = cli.start("--llm", "manual", "--steps", 2)
    assert (run["status"], run["request"]["images"]) == ("paused", [])
    assert cli.json("show", "r")["request"] == run["request"]
    assert "a photo of <CLASS>" in Path(run["request"]["text"]).read_text()
    run = cli.json("reply", "r", answer(f"```\r\n{tagged('Spot the <CLASS>.')}\r\n```", "utf-8-sig"))
    assert (run["steps_done"], prompts(run)) == (1, ["Spot the <CLASS>."])
    assert "Spot the <CLASS>." in Path(run["request"]["text"]).read_text()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(tagged("a <CLASS> café").encode())))
    run = cli.json("reply", "r", "-")
    assert (run["status"], run["request"], prompts(run)[-1]) == ("finished", None, "a <CLASS> café")
    assert "waits for no reply" in cli.refusal("reply", "r", answer(tagged("a <CLASS>")))


def test_what_is_no_reply_is_refused_and_the_request_stays(cli, answer):
    request = cli.start("--llm", "manual")["request"]
    assert "nothing between <INS> and </INS>" in cli.refusal("reply", "r", answer("1. a map of"))
    assert "the request itself" in cli.refusal("reply", "r", request["text"])
    run = cli.json("show", "r")
    assert (run["request"], run["steps_done"]) == (request, 0)


def test_at_one_shot_it_carries_the_base_classes_images_and_needs_no_captioner(cli):
    run = cli.start("--llm", "manual", "--shots", 1, "--captioner", "auto", "--novel", "half")
    [picture] = map(Image.open, run["request"]["images"])
    tiles = [picture.getpixel((x, 100)) for x in (100, 330)]
    assert (picture.size, [pixel.index(max(pixel)) for pixel in tiles]) == ((466, 236), [2, 1])  # blue, green
    assert not RunFolder.named("r").state().captions


def test_a_waiting_run_is_exported_replayed_and_taken_up_elsewhere(cli, answer, tmp_path):
    cli.start("--llm", "manual")
    text = Path(cli.json("reply", "r", answer(tagged("a map of <CLASS>")))["request"]["text"]).read_text()
    cli.text("export", "r", tmp_path / "r.jsonl")
    assert cli.json("import", tmp_path / "r.jsonl", "--name", "copy")["request"] is None
    records = RunFolder.named("copy").records()
    assert "the LLM replied" in [narrate(x.event, Timeline(records).at(x.seq)) for x in records]
    again = Path(cli.json("resume", "copy")["request"]["text"])
    assert ("copy" in again.parts, again.read_text()) == (True, text)


def test_another_llm_takes_over_a_waiting_step(cli, service):
    cli.start("--llm", "manual", "--steps", 1)
    run = cli.json("resume", "r", "--llm", "openai:m")
    assert (run["status"], run["request"], len(prompts(run))) == ("finished", None, 5)


def test_a_program_steps_and_replies(tiny_clip, colours):
    run = api.create(colours, model=tiny_clip, llm="manual", strategy="ipo", shots=2)
    assert run.step() == []
    assert "<INS>" in run.request.text.read_text()
    assert [(x.prompt, x.status) for x in run.reply(tagged("a <CLASS> wall"))] == [
        ("a <CLASS> wall", "pending")
    ]
    assert run.request is None


def test_a_huge_reply_is_refused_by_its_size(cli, tmp_path, monkeypatch):
    cli.start("--llm", "manual")
    (file := tmp_path / "reply.txt").write_bytes(b"a" * 800_001)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    for source in (file, "-"):
        assert "over the limit of 800,000 bytes" in cli.refusal("reply", "r", source)
