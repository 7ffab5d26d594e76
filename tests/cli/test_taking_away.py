import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from safetensors import safe_open

from tests.cli.shell import tagged
from tests.data.colours import swatch
from tests.vision.tiny import blotches

NAMES = ["blue", "green", "red", "yellow"]


def test_predict_ranks_all_classes_as_stock_code_does(cli, reference, tmp_path):
    cli.start("--novel", "half", "--fit", "stock")
    paths = [tmp_path / "new" / each.path for each in blotches(tmp_path / "new", [0] * 4)]
    (tmp_path / "new/broken.png").write_bytes(b"no image")
    done = cli("predict", "r", tmp_path / "new", "--top-k", 9, "--json")
    assert "broken.png" in done.err
    expected = reference.logits("a photo of <CLASS>", NAMES, paths).softmax(1).tolist()
    for row, path, shares in zip(json.loads(done.out), paths, expected, strict=True):
        assert (row["path"], row["label"]) == (str(path), NAMES[shares.index(max(shares))])
        assert row["confidence"] == pytest.approx(max(shares), abs=1e-4)
        assert [each["confidence"] for each in row["top"]] == pytest.approx(sorted(shares)[::-1], abs=1e-4)


def test_predictions_keep_the_original_label_where_the_model_reads_a_name(cli, reference, tmp_path):
    labels = {"-1": "blue", "001.Dark_Green": "green", "NG_07": "red"}
    for label, name in labels.items():
        shutil.copytree(cli.data / name, tmp_path / "parts" / label)
    (tmp_path / "classes.csv").write_text("label,name\n" + "".join(f"{a},{b}\n" for a, b in labels.items()))
    cli.start("--classes", tmp_path / "classes.csv", data=tmp_path / "parts")
    image = cli.data / "red/red_00.png"
    rows = list(csv.DictReader(io.StringIO(cli.text("predict", "r", image, "--top-k", 3, "--csv"))))
    [shares] = reference.logits("a photo of <CLASS>", list(labels.values()), [image]).softmax(1).tolist()
    found = {row["label"]: float(row["confidence"]) for row in rows}
    assert found == pytest.approx(dict(zip(labels, shares, strict=True)), abs=1e-4)
    assert [row["rank"] for row in rows] == ["1", "2", "3"]


def test_the_fit_of_a_run_carries_into_predict(cli, tmp_path):
    """A centre crop sees none of the ends of a long image, and padding sees them."""
    middle = Image.open(swatch(tmp_path / "middle.png"))
    for colour in ("green", "blue"):
        long = Image.new("RGB", (80, 16), colour)
        long.paste(middle.resize((32, 16)), (24, 0))
        long.save(tmp_path / f"{colour}.png")
    distinct = {}
    for fit in ("crop", "pad"):
        cli.start("--fit", fit, name=fit)
        rows = cli.json("predict", fit, tmp_path / "green.png", tmp_path / "blue.png")
        distinct[fit] = abs(rows[0]["confidence"] - rows[1]["confidence"]) > 1e-4
    assert distinct == {"crop": False, "pad": True}


def test_the_exported_script_gives_predicts_labels_for_a_prompt_set(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    run = cli.start("--fit", "pad", "--strategy", "full")
    paths = [tmp_path / each.path for each in blotches(tmp_path, [0] * 6)] + sorted(
        cli.data.glob("*/*_00.png")
    )
    predicted = cli.json("predict", "r", *paths)
    assert cli.json("export", "r", tmp_path / "out", "--format", "classifier")["format"] == "classifier"
    with safe_open(tmp_path / "out/classifier.safetensors", "np") as file:
        assert (file.metadata()["fit"], json.loads(file.metadata()["prompt_set"])) == (
            "pad",
            run["best"]["prompt_set"],
        )
    lines = subprocess.check_output(
        [sys.executable, tmp_path / "out/classify.py", *paths], text=True
    ).splitlines()
    assert [(row["label"], row["confidence"]) for row in map(json.loads, lines)] == [
        (row["label"], pytest.approx(row["confidence"], abs=1e-4)) for row in predicted
    ]
    assert len({row["label"] for row in predicted}) > 1


def test_the_ending_of_the_file_chooses_the_format(cli, tmp_path):
    cli.start()
    cli.json("inject", "r", 'a "big", <CLASS>', "no class")
    forms = {
        name: cli.json("export", "r", tmp_path / name)["format"]
        for name in ("a.jsonl", "a.JSON", "a.csv", "a.md")
    }
    assert list(forms.values()) == ["history", "json", "csv", "markdown"]
    run = cli.json("show", "r")
    assert json.loads((tmp_path / "a.JSON").read_text())["best"] == run["best"]
    rows = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text()))
    accepted = [row for row in run["prompts"] if row["status"] == "accepted"]
    assert {row["prompt"]: float(row["loss"]) for row in rows} == {
        row["prompt"]: row["loss"] for row in accepted
    }


def test_a_file_with_something_in_it_is_overwritten_only_by_force(cli, tmp_path):
    cli.start()
    (tmp_path / "empty").touch()
    (tmp_path / "notes").write_text("mine")
    cli.text("export", "r", tmp_path / "empty")
    assert "--force" in cli.refusal("export", "r", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
    cli.text("export", "r", tmp_path / "notes", "--force")
    assert (tmp_path / "notes").read_text() == (tmp_path / "empty").read_text()


def test_export_import_and_export_again_give_the_same_history(cli, service, tmp_path, monkeypatch):
    cli.start("--llm", "openai:m", "--steps", 2)
    cli.json("inject", "r", "é\u2028 <CLASS>")
    cli.json("eval", "--run", "r")
    run = cli.json("show", "r")
    cli.text("export", "r", tmp_path / "first.jsonl")
    assert cli.json("import", tmp_path / "first.jsonl")["name"] == "r-1"
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "elsewhere"))
    assert cli.json("import", tmp_path / "first.jsonl") == run | {
        "settings": run["settings"] | {"llm": "none"}
    }
    assert (
        cli.text("export", "r", "-").split("\n")[:-3]
        == (tmp_path / "first.jsonl").read_text().split("\n")[:-2]
    )
    assert cli.json("resume", "r", "--steps", 3, "--llm", "openai:m")["steps_done"] == 3


def test_a_truncated_file_imports_nothing(cli, tmp_path):
    cli.start()
    (tmp_path / "cut.jsonl").write_text("".join(cli.text("export", "r", "-").splitlines(True)[:-2]))
    assert "truncated" in cli.refusal("import", tmp_path / "cut.jsonl", "--name", "new")
    assert [path.name for path in (tmp_path / "home/runs").iterdir()] == ["r"]


def test_markup_escape_codes_and_formulas_stay_plain_text_everywhere(cli, service, tmp_path):
    label = "=2+[bold]\x1b[31m|x"
    shutil.copytree(cli.data / "red", tmp_path / "odd" / label)
    shutil.copytree(cli.data / "blue", tmp_path / "odd/blue")
    service.replies.append(tagged("=1+1 [bold]<CLASS>[/bold] \x1b[31m| *x*\x1b]0;title\x07"))
    started = cli(*cli.starting("--llm", "openai:m", "--steps", 1, data=tmp_path / "odd"))
    image = cli.data / "red/red_00.png"
    commands = [
        ("show", "r"),
        ("runs",),
        ("eval", "--run", "r"),
        ("occlude", "--run", "r"),
        ("inject", "r", "@\x1b[2J<CLASS>"),
        ("predict", "r", image, "--top-k", 2),
        ("show", "r", "--json"),
        ("predict", "r", image, "--top-k", 2, "--csv"),
        ("export", "r", "-", "--format", "csv"),
        ("export", "r", "-", "--format", "markdown"),
        ("export", "r", "-"),
    ]
    outputs = [started, *(cli(*command) for command in commands)]
    assert [(done.status, re.findall("[\x1b\x07]", done.out + done.err)) for done in outputs] == [
        (0, [])
    ] * 12
    assert "=1+1 [bold]<CLASS>[/bold] | *x*" in outputs[1].out
    *_, predictions, memory, report, _ = (done.out for done in outputs)
    assert "'=2+[bold]|x" in [row[1] for row in csv.reader(io.StringIO(predictions))]
    assert {"'=1+1 [bold]<CLASS>[/bold] | *x*", "'@<CLASS>"} < {
        row[0] for row in csv.reader(io.StringIO(memory))
    }
    assert r"| =1+1 \[bold\]\<CLASS\>\[/bold\] \| \*x\* |" in report
