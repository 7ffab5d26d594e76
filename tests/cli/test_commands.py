import json
import re
import subprocess
import sys

import pytest

from ipo_tui.cli.arguments import build_parser
from ipo_tui.run.folder import RunFolder
from tests.llm.loopback import text_of

LLM = ("--llm", "openai:m")
ROW = {"prompt", "accuracy", "loss", "origin", "status", "step"}


def test_run_show_pause_and_resume_print_the_same_document(cli):
    run = cli.start()
    assert run.keys() >= {"name", "status", "steps_done", "stop_reason", "settings", "best", "prompts"}
    assert run["best"].keys() >= {"prompt", "prompt_set", "accuracy", "loss"}
    assert run["best"]["prompt_set"] == {"templates": ["a photo of <CLASS>"], "sentences": []}
    assert run["prompts"][0].keys() >= ROW
    assert (run["name"], run["settings"]["shots"], run["images"]["train"]) == ("r", 4, 16)
    assert [cli.json(command, "r") for command in ("show", "pause", "resume")] == [run] * 3


def test_the_data_is_summarized_before_the_run_and_the_result_printed_after(cli):
    done = cli(*cli.starting("--novel", "half"))
    assert "colours: 4 classes (2 base, 2 novel), 48 images" in done.err
    assert "Result\n  a photo of <CLASS>\n" in done.out
    assert "on 8 training images of 2 base classes" in done.out


def test_the_demo_runs_on_the_bundled_sample_with_half_the_classes_held_out(cli, service):
    run = cli.json("demo", *cli.scoring, *LLM, "--steps", 1, "--captioner", "none", "--rounds", 1)
    assert (run["name"], run["steps_done"], run["images"]["train"]) == ("fashion-mnist-1", 1, 80)
    assert [each["novel"] for each in run["classes"]] == [False] * 5 + [True] * 5


def test_runs_lists_the_latest_first(cli):
    assert "No runs yet" in cli.text("runs")
    cli.start(name="one")
    cli.start(name="two")
    assert [(run["name"], run["status"]) for run in cli.json("runs")] == [
        ("two", "finished"),
        ("one", "finished"),
    ]
    assert [line.split()[0] for line in cli.text("runs").splitlines()] == ["name", "two", "one"]


def test_resume_takes_the_total_of_steps_and_works_from_any_folder(
    cli, service, tiny_clip, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").symlink_to(tiny_clip.removeprefix("hf:"))
    (tmp_path / "data").symlink_to(cli.data)
    cli.start(*LLM, "--steps", 1, "--model", "hf:model", data="data")
    monkeypatch.chdir("/")
    assert cli.json("resume", "r", "--steps", 3)["steps_done"] == len(service.requests) == 3


def test_an_injected_prompt_is_scored_like_any_other_and_is_in_the_next_meta_prompt(
    cli, service, reference, images_of
):
    cli.start(*LLM, "--steps", 1, "--history", 1)
    [row] = cli.json("inject", "r", "my own {}")
    expected = reference.score("my own <CLASS>", ["blue", "green", "red", "yellow"], images_of("r", "train"))
    assert row.keys() >= ROW
    assert (row["prompt"], row["origin"], row["status"]) == ("my own <CLASS>", "human", "accepted")
    assert (row["accuracy"], row["loss"]) == pytest.approx(expected, abs=1e-4)
    cli.json("resume", "r", "--steps", 2)
    assert f"{expected[0]:.1f} {expected[1]:.2f} my own <CLASS>" in text_of(service.requests[1])


def test_a_file_of_prompts_gives_a_row_for_each_line(cli, tmp_path):
    cli.start()
    (tmp_path / "prompts.txt").write_bytes(
        '\ufeffa <CLASS>\r\n\r\n"the <CLASS>, é"\r\nno class\r\nA <CLASS>'.encode()
    )
    rows = cli.json("inject", "r", "--file", tmp_path / "prompts.txt")
    assert [(row["prompt"], row["status"]) for row in rows] == [
        ("a <CLASS>", "accepted"),
        ("the <CLASS>, é", "accepted"),
        ("no class", "invalid"),
        ("A <CLASS>", "duplicate"),
    ]


def test_injecting_nothing_usable_is_bad_input(cli):
    cli.start()
    done = cli("inject", "r", "no class")
    assert (done.status, done.err.splitlines()[-1]) == (
        2,
        "ipo-tui: Nothing was added to the memory: no <CLASS>.",
    )


def test_a_fork_begins_as_its_source_stood_and_goes_its_own_way(cli, service):
    cli.start(*LLM, "--steps", 1)
    cli.json("inject", "r", "between <CLASS>")
    at_one = cli.json("show", "r")
    whole = cli.json("resume", "r", "--steps", 3)
    fork = cli.json("fork", "r", "--step", 1)
    assert (fork["name"], fork["status"], fork["steps_done"]) == ("r-fork-1", "paused", 1)
    assert fork["prompts"] == at_one["prompts"]
    assert cli.json("resume", "r-fork-1", "--steps", 2)["prompts"][-1]["prompt"] == "view 4 e of <CLASS>"
    assert text_of(service.requests[3]) == text_of(service.requests[1])
    assert cli.json("show", "r") == whole
    assert RunFolder.named("r-fork-1").state().forked_from == "r"


def test_output_is_utf_8_in_any_locale(cli, monkeypatch):
    cli.start("--task", "crème brûlée")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    printed = subprocess.check_output([sys.executable, "-m", "ipo_tui", "show", "r", "--json"])
    assert json.loads(printed)["settings"]["task"] == "crème brûlée"


HEAVY = "{'torch', 'transformers', 'open_clip', 'openai', 'anthropic'}"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "try: main(['--help'])\nexcept SystemExit: pass",
            f"{HEAVY} | {{'textual', 'numpy', 'sqlite_utils'}}",
        ),
        (
            "for command in ('show r', 'runs', 'pause r', 'fork r', 'export r -'):\n"
            "    assert not main(command.split())\n"
            "import ipo_tui.cli.search, ipo_tui.ui.app, ipo_tui.ui.screens",
            HEAVY,
        ),
    ],
    ids=["help", "replay and reading"],
)
def test_what_needs_no_model_loads_no_model_library(cli, code, unwanted):
    cli.start()
    script = (
        f"import sys\nfrom ipo_tui.cli.main import main\n{code}\nprint(sys.modules.keys() & ({unwanted}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "set()"


def test_a_runs_own_csv_injects_as_the_prompts_that_it_lists(cli, tmp_path):
    cli.start()
    cli.text("inject", "r", "--", "- one <CLASS>, alone")
    cli.text("export", "r", tmp_path / "r.csv")
    (tmp_path / "r.csv").write_text((tmp_path / "r.csv").read_text(), "utf-16")
    rows = cli.json("inject", "r", "--file", tmp_path / "r.csv")
    assert {row["status"] for row in rows} == {"duplicate"}
    assert "- one <CLASS>, alone" in [row["prompt"] for row in rows]


def test_the_help_opens_with_the_everyday_commands_and_lists_every_command_once():
    parser = build_parser()
    [commands] = [each.choices for each in parser._actions if isinstance(each.choices, dict)]
    listed = re.findall(r"^  (\w+)  ", parser.format_help(), re.MULTILINE)
    assert (listed[:3], sorted(listed)) == (["run", "predict", "export"], sorted(commands))
    own = commands["run"].format_help()
    assert own.index("everyday options") < own.index("--llm LLM") < own.index("--patience")
