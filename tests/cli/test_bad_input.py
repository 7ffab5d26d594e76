import socket

import pytest

from ipo_tui.run.folder import RunFolder
from tests.llm.loopback import Status


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own.getsockname()[1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--llm", "openai:m"), "OPENAI_API_KEY is not set"),
        (("--llm", "anthropic:m"), "ANTHROPIC_API_KEY is not set"),
        (("--llm", "manual", "--captioner", "openai:m", "--pictures", "on"), "OPENAI_API_KEY is not set"),
        (("--llm", "gpt"), "names no LLM"),
        (("--model", "resnet"), "--model is 'resnet'"),
        (("--model", "hf:/no/such/folder"), "no model folder"),
        (("--device", "tpu"), "--device is 'tpu'"),
        (("--shots", "many"), "--shots is 'many'"),
        (("--novel", "pink"), "pink"),
        (("--classes", "absent.csv"), "absent.csv"),
        (("--name", "../up"), "cannot name a run"),
        (("--from", "absent"), "no run named 'absent'"),
    ],
)
def test_a_bad_flag_gets_one_sentence_and_leaves_no_run(cli, flags, words):
    assert words in cli.refusal(*cli.starting(*flags))
    assert cli.json("runs") == []


@pytest.mark.parametrize("flag", ["--llm", "--captioner"])
def test_a_budget_in_dollars_needs_the_services_price(cli, service, flag):
    assert "No price is known for openai:m" in cli.refusal(
        *cli.starting("--llm", "manual", flag, "openai:m", "--pictures", "on", "--budget", "2usd")
    )


@pytest.mark.parametrize("llm", ["openai:gpt-0", "anthropic:gpt-0"])
@pytest.mark.parametrize(("models", "words"), [(["other"], "gpt-0"), (Status(401), "_API_KEY")])
def test_an_unknown_llm_or_a_refused_key_is_found_before_any_image_is_embedded(
    cli, service, llm, models, words
):
    service.models = models
    assert words in cli.refusal(*cli.starting("--llm", llm))
    assert (service.requests, cli.json("runs")) == ([], [])


@pytest.mark.parametrize("carrying", [(), ("--from", "old")])
def test_an_unreachable_server_is_found_before_any_image_is_embedded(cli, closed_port, monkeypatch, carrying):
    cli.start("--shots", 1, name="old")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed_port}/v1")
    assert f"127.0.0.1:{closed_port}" in cli.refusal(*cli.starting("--llm", "openai:m", *carrying))


def test_an_empty_or_missing_folder_is_named(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for data in (tmp_path / "empty", tmp_path / "absent"):
        assert str(data) in cli.refusal(*cli.starting(data=data))
        assert str(data) in cli.refusal("eval", data, *cli.scoring)


def test_a_path_that_is_not_utf_8_is_refused_for_a_run_and_labelled_by_predict(cli, tmp_path):
    odd = tmp_path / "caf\udce9"
    odd.symlink_to(cli.data)
    assert "UTF-8" in cli.refusal(*cli.starting(data=odd))
    cli.start()
    assert cli.json("predict", "r", odd / "red/red_00.png")[0]["path"].endswith("caf\ufffd/red/red_00.png")


@pytest.mark.parametrize(
    "command",
    [
        "show absent",
        "resume absent",
        "pause absent",
        "fork absent",
        "replay absent",
        "inject absent <CLASS>",
        "export absent -",
        "predict absent a.png",
        "eval --run absent",
        "occlude --run absent",
    ],
)
def test_a_run_that_is_not_there_is_named(cli, command):
    assert "no run named 'absent'" in cli.refusal(*command.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "needs a terminal"),
        (("resume", "r"), "add --headless"),
        (("replay", "r"), "ipo-tui show"),
        (("eval",), "Give a data set"),
        (("eval", "--run", "r", "--prompt", "a view"), "has no <CLASS>"),
        (("occlude", "--run", "r", "--prompt", "so " * 40 + "<CLASS>"), "too long"),
        (("inject", "r"), "Give a prompt"),
        (("inject", "r", "--file", "absent.txt"), "absent.txt: No such file"),
        (("fork", "r", "--step", 3), "from 0 to 0"),
        (("fork", "r", "--name", "r"), "exists"),
        (("predict", "r", "absent.png"), "absent.png does not exist"),
        (("export", "r", "-", "--format", "classifier"), "give a folder"),
        (("export", "r", "/no/such/folder/r.jsonl"), "Cannot write"),
        (("import", "absent.jsonl"), "Cannot read absent.jsonl"),
    ],
)
def test_a_command_that_cannot_be_served_says_what_to_do(cli, arguments, words):
    cli.start()
    assert words in cli.refusal(*arguments)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_run_is_reported_and_the_others_are_still_listed(cli, content):
    cli.start(name="sound")
    cli.start()
    RunFolder.named("r").database.write_bytes(content)
    assert "run.db" in cli.refusal("show", "r")
    assert [(run["name"], run["status"]) for run in cli.json("runs")] == [
        ("sound", "finished"),
        ("r", "failed"),
    ]


def test_a_home_that_cannot_be_made_is_named(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "file"))
    assert "IPO_TUI_HOME" in cli.refusal("runs")
