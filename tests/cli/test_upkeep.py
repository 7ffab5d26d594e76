"""Rename, delete, the cache, the config file, completion and doctor."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from ipo_tui.paths import cache_folder, home, runs_folder
from ipo_tui.run.folder import RunFolder
from ipo_tui.worker.link import Link
from tests.llm.loopback import KEY
from tests.terminal import screen


def test_a_renamed_run_is_the_same_run_and_takes_no_other_runs_place(cli):
    run = cli.start()
    cli.start(name="other")
    assert "exists" in cli.refusal("rename", "r", "other")
    assert "cannot name a run" in cli.refusal("rename", "r", "../out")
    assert cli.json("rename", "r", "my best") == {"name": "my best", "was": "r"}
    assert cli.json("show", "my best") == run | {"name": "my best"}
    assert "no run named" in cli.refusal("show", "r")


def test_delete_removes_the_named_runs_or_with_a_wrong_name_none(cli):
    for name in "abc":
        cli.start(name=name)
    assert "no run named" in cli.refusal("delete", "a", "..")
    assert cli.json("delete", "a", "b", "a") == {"deleted": ["a", "b"]}
    assert [path.name for path in runs_folder().iterdir()] == ["c"]


@pytest.mark.parametrize(("answer", "left"), [("\n", 1), ("y\n", 0)])
def test_on_a_terminal_delete_asks_first(cli, answer, left):
    cli.start()
    with screen("delete", "r") as asked:
        asked.wait_for("for good?")
        asked.type(answer)
        asked.wait_for_exit()
    assert len(cli.json("runs")) == left


def test_a_run_that_a_screen_has_open_stays_where_it_is(cli):
    cli.start()
    with closing(Link(RunFolder.named("r"))):
        assert "in use" in cli.refusal("rename", "r", "s")
        cli.text("fork", "r", "--name", "idle")
        assert "in use" in cli.refusal("delete", "idle", "r")
    assert len(cli.json("runs")) == 2


def test_clearing_the_cache_frees_ours_alone(cli):
    run = cli.start()
    (cache_folder() / "theirs.txt").write_text("kept")
    ours = sum(path.stat().st_size for path in cache_folder().glob("embeddings/*"))
    assert cli.json("cache", "clear")["freed_bytes"] == ours > 0
    assert ([path.name for path in cache_folder().iterdir()], cli.json("show", "r")) == (["theirs.txt"], run)


def test_the_config_file_gives_new_runs_defaults_that_flags_override(cli):
    old = cli.start(name="old")
    (home() / "config.toml").write_text(
        '\ufeffshots = 2\r\nval-shots = 1\r\nnovel = "half"\r\nbudget = "5k"\r\n'
    )
    settings = cli.start()["settings"]
    assert (settings["shots"], settings["val_shots"], settings["budget"]["amount"]) == (4, 1, 5000)
    assert cli.json("eval", cli.data, *cli.scoring)["novel_images"] > 0
    assert cli.json("resume", "old")["settings"] == old["settings"]
    assert cli.json("eval", "--run", "old")["novel_images"] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("shot = 2", "shot is no setting; use the flags of `ipo-tui run`, such as shots"),
        ("shots = 0", "--shots is 0"),
        ("llm = none", "not valid TOML"),
        ("novel = ['a']", "in quotes"),
    ],
)
def test_a_mistake_in_the_config_file_is_named_with_the_file(cli, text, words):
    (home() / "config.toml").write_text(text)
    message = cli.refusal(*cli.starting())
    assert (words in message, "config.toml" in message) == (True, True)
    assert cli.json("doctor")["problems"][0] in message


def test_a_default_budget_in_dollars_does_not_stop_a_run_that_costs_nothing(cli):
    (home() / "config.toml").write_text('llm = "openai:m"\nbudget = "2usd"')
    assert cli.start()["status"] == "finished"


@pytest.mark.parametrize("line", ['captioner = "bogus"', 'model = "hf:/bogus"', 'classes = "/bogus.csv"'])
def test_doctor_finds_a_default_that_no_run_could_start_with(cli, line):
    (home() / "config.toml").write_text(line)
    assert "bogus" in cli.json("doctor")["problems"][0]


def test_doctor_tells_what_is_here_and_which_keys_are_set_but_not_what_they_are(
    cli, service, tiny_clip, monkeypatch
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    cli.start()
    (home() / "config.toml").write_text(
        f'model = "{tiny_clip}"\nllm = "local:nobody/nothing"\ndevice = "cpu"'
    )
    report = cli.json("doctor")
    assert (report["models"][tiny_clip], report["models"]["local:nobody/nothing"]) == (True, False)
    assert (report["keys"]["OPENAI_API_KEY"], report["keys"]["ANTHROPIC_API_KEY"]) == (True, False)
    assert report["disk"]["runs"]["bytes"] == sum(path.stat().st_size for path in runs_folder().glob("r/*"))
    assert (report["device"]["device"], report["terminal"]["interactive"]) == ("cpu", False)
    assert KEY not in cli.text("doctor")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("res", ["resume"]),
        ("resume ", ["r", "second"]),
        ("run x --stra", ["--strategy"]),
        ("eval --kind s", ["segmentation"]),
        ("import fi", ["file.jsonl"]),
    ],
)
def test_bash_completes_commands_flags_values_runs_and_files(cli, tmp_path, line, offered):
    cli.start()
    cli.text("fork", "r", "--name", "second")
    (tmp_path / "file.jsonl").touch()
    script = cli.text("completion", "bash") + (
        '\nCOMP_LINE="ipo-tui $0" COMP_TYPE=9; COMP_POINT=${#COMP_LINE}\n'
        '"$(complete -p ipo-tui | sed "s/.*-F //; s/ .*//")" ipo-tui 2>/dev/null; echo "${COMPREPLY[@]}"'
    )
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}  # noqa: PTH120
    done = subprocess.run(
        ["bash", "-c", script, line], cwd=tmp_path, env=os.environ | path, capture_output=True
    )
    assert sorted(done.stdout.decode().split()) == offered
