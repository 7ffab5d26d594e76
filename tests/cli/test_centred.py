"""A result with centred sentences and examples, through every command that uses it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from ipo_tui import api
from tests.cli.shell import tagged
from tests.llm.loopback import pictures_of, text_of

COLOURS = ("blue", "green", "red", "yellow")


@pytest.fixture
def described(tmp_path):
    """A random model has no sense of words, so each class gets enough for some to fit by chance."""
    rows = [
        f"{name},{name[0]}{n} {word}" for name in COLOURS for n in range(8) for word in ("tint", "backdrop")
    ]
    (tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    return "--strategy", "full", "--classes", tmp_path / "classes.csv", "--shots", 6


def test_show_lists_each_sentence_with_its_evidence_and_warns_of_shortcuts(cli, described):
    run = cli.start(*described, "--sentences", 2, "--no-residual")
    rows = run["best"]["sentences"]
    assert max(sum(row["class"] == name for row in rows) for name in COLOURS) == 2
    assert all(0 <= row["auroc"] <= 1 and row["source"] == "classes" for row in rows)
    assert all(Path(cli.data, path).exists() for row in rows for path in row["matches"])
    assert "backdrop” finds" in run["warnings"][0]
    assert run["warnings"][0] in cli.text("show", "r")
    assert run["warnings"][0] in cli("export", "r", "-", "--format", "markdown").err
    assert "words_only" not in cli.json("eval", "--run", "r")["results"][-1]


def test_scoring_predict_and_the_exported_script_agree_without_the_training_images(
    cli, described, images_of, tmp_path
):
    data = shutil.copytree(cli.data, tmp_path / "data")
    cli.start(*described, "--novel", "yellow", data=data)
    result = cli.json("eval", "--run", "r")["results"][-1]
    assert set(result["words_only"]) == {"prompt", "base", "novel", "h", "all", "balanced"}
    assert "words alone" in cli.text("export", "r", "-", "--format", "markdown")
    for path in images_of("r", "train"):
        path.unlink()
    cli.text("cache", "clear")
    files = images_of("r", "test")
    rows = cli.json("predict", "r", *files)
    right = [row["label"] == Path(row["path"]).parent.name for row in rows]
    assert 100 * sum(right) / len(right) == pytest.approx(result["all"])

    cli.text("export", "r", tmp_path / "out", "--format", "classifier")
    done = subprocess.run(
        [sys.executable, tmp_path / "out/classify.py", *files], capture_output=True, check=True
    )
    theirs = {row["path"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert [theirs[row["path"]]["label"] for row in rows] == [row["label"] for row in rows]
    assert [theirs[x["path"]]["confidence"] for x in rows] == pytest.approx(
        [x["confidence"] for x in rows], abs=1e-3
    )
    # A program that knows only the older formula finds nothing to misread.
    tensors = load_file(tmp_path / "out/classifier.safetensors")
    of_classes = {name for name in tensors if name.startswith(("class_", "words_"))}
    assert of_classes == {"class_weights", "class_offsets", "words_only_weights", "words_only_offsets"}
    best = json.loads(cli.text("export", "r", "-", "--format", "json"))["best"]
    assert (best["prompt_set"], best["centred_set"]["templates"]) == (
        None,
        list(api.Run("r").result.templates),
    )


def test_occlusion_a_history_file_and_another_run_keep_the_centring(cli, described, tmp_path):
    best = cli.start(*described)["best"]
    assert cli.json("occlude", "--run", "r")["rows"][0]["loss"] == pytest.approx(best["loss"])
    cli.text("export", "r", tmp_path / "r.jsonl")
    assert cli.json("import", tmp_path / "r.jsonl", "--name", "copy")["best"] == best
    carried = cli.start("--from", "r", "--strategy", "ipo", "--shots", 6, name="next")["best"]
    assert (carried["sentences"], carried["loss"]) == (best["sentences"], pytest.approx(best["loss"]))


def test_the_examples_come_and_go_and_leave_the_words_alone(cli, described):
    before = cli.start(*described, "--no-residual")
    after = cli.json("resume", "r", "--residual")
    assert after["best"]["sentences"] == before["best"]["sentences"]
    assert after["estimate"]["words_alone"] == before["estimate"]["accuracy"]
    assert cli.json("resume", "r", "--no-residual")["estimate"] == before["estimate"]


def test_a_person_carries_one_question_a_round_with_a_sheet_for_each_class(cli, tmp_path):
    run = cli.start("--strategy", "full", "--llm", "manual", "--steps", 0, "--rounds", 2, "--shots", 6)
    assert len(run["request"]["images"]) == 4
    (reply := tmp_path / "reply.txt").write_text(tagged("no number"))
    assert "class's number" in cli.refusal("reply", "r", reply)
    order = [
        line[9:] for line in Path(run["request"]["text"]).read_text().splitlines() if line[:6] == "Class "
    ]
    reply.write_text(tagged(*(f"{i}: {name} {n}." for i, name in enumerate(order[:3], 1) for n in range(8))))
    cli.text("inject", "r", "a sheet of <CLASS>")  # the reply still counts, though the run has changed
    run = cli.json("reply", "r", reply)
    said = [row for row in run["best"]["sentences"] if row["source"] == "llm"]
    assert said and all(row["text"][:-2] == row["class"] for row in said)
    assert f": {order[3]}\n" in Path(run["request"]["text"]).read_text()  # it has no sentence yet
    reply.write_text(tagged("1: something new"))
    assert cli.json("reply", "r", reply)["status"] == "finished"


def test_a_service_gets_a_sheet_for_each_class_for_as_many_rounds_as_asked(cli, service):
    flags = ("--strategy", "full", "--llm", "openai:m", "--captioner", "auto", "--steps", 0, "--rounds", 1)
    cli.start(*flags[:-2], "--sources", "classes")
    assert service.requests == []
    cli.start(*flags, "--pictures", "on", name="asked")
    assert [len(pictures_of(body)) for body in service.requests] == [1] * 4
    assert all("Its nearest rival is" in text_of(body) for body in service.requests)


def test_an_unknown_source_is_named(cli):
    assert "--sources is 'classes, lmm'" in cli.refusal(*cli.starting("--sources", "classes, lmm"))
