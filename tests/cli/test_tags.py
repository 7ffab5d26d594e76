"""A run of tags, from the table to the exports."""

import csv
import io
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from ipo_tui import api
from tests.cli.shell import tagged
from tests.cli.test_onnx import near
from tests.data.tagged import TAGS, lights, tags_of
from tests.data.trees import written

FULL = "--strategy", "full", "--shots", "all"


def truth(path):
    return tags_of(int(Path(path).stem))


def test_tags_are_learned_audited_mended_and_grown(cli, tmp_path):
    described = written(tmp_path / "classes.csv", "label,description", "red,warm", "blue,cold")
    summary = cli.start(*FULL, "--classes", described, data=lights(tmp_path / "data", wrong=[3]))
    assert (summary["settings"]["metric"], summary["estimate"]["images"]) == ("map", 40)
    assert summary["estimate"]["accuracy"] > 95

    first = cli.json("audit", "r")["labels"][0]
    assert (first["path"], first["label"], first["suggested"]) == ("3.png", "red", "green|red")
    assert cli.json("relabel", "r", "3.png", "red, green")["done"] == "labelled 3.png as green|red"
    assert cli.json("audit", "r")["labels"][0]["score"] < 0.5
    assert "'cyan' names no one class" in cli.refusal("label", "r", "3.png", "red,cyan")
    cli.text("label", "r", "5.png", "red,blue?")

    new = lights(tmp_path / "new", range(48, 56))
    rows = cli.json("predict", "r", new, "--explain", "--sort-into", tmp_path / "sorted")
    assert [row["tags"] for row in rows] == [truth(row["path"]) for row in rows]
    assert [len(list((tmp_path / "sorted" / tag).iterdir())) for tag in TAGS] == [
        sum(tag in row["tags"] and row["known"] for row in rows) for tag in TAGS
    ]
    shares = np.array([rows[3]["probabilities"][tag] for tag in rows[3]["tags"]])
    assert sum(x["lead"] for x in rows[3]["reasons"]) == pytest.approx(
        np.log(shares / (1 - shares)).sum(), abs=0.01
    )
    table = list(csv.DictReader(io.StringIO(cli.text("predict", "r", new, "--csv"))))
    assert (table[3]["label"], float(table[3]["probability.red"]) > 0.5) == ("green|red", True)
    assert "48.png: no tag" in cli.text("predict", "r", new)
    matrix = cli.json("confusion", "r", "--split", "test")
    assert (matrix["classes"][-1]["label"], np.diag(matrix["matrix"]).tolist()) == ("(none)", [4, 4, 4, 1])

    cli.text("add", "r", new, "--review")
    [offer] = cli.json("queue", "r", "--count", 1)
    assert offer["top"][0]["label"] == ("|".join(truth(offer["path"])) or "(none)")
    cli.text("label", "r", offer["path"], offer["top"][0]["label"])
    assert cli.json("add", "r", lights(tmp_path / "more", range(56, 60)))["added"]["train"] == 4
    assert cli.json("add", "r", lights(tmp_path / "lamps", [63, 71]), "--label", "red,lamp")["added"][
        "classes"
    ] == ["lamp"]
    cli.text("undo", "r")

    cli.text("threshold", "r", "--probability", "red=0.9")
    cli.text("export", "r", tmp_path / "manifest.csv", "--format", "manifest")
    api.create(tmp_path / "manifest.csv", "copy", llm=None)
    cli.start("--from", "r", *FULL, name="again", data=tmp_path / "data")
    own, *others = (api.Run(name).state for name in ("r", "copy", "again"))
    for other in others:
        assert {x.digest: x.tags for x in other.selection.train} == {
            x.digest: x.tags for x in own.selection.train
        }
        assert other.steering.thresholds.tags == (("red", 0.9),)


def test_the_loop_ranks_by_mean_average_precision_and_the_llm_describes_tags(cli, tmp_path, service):
    service.replies.extend([tagged("a lamp", "a glow")] * 3)
    flags = "--llm", "openai:m", "--steps", 1, "--rounds", 1, "--no-residual", "--val-shots", 2
    summary = cli.start(*FULL, *flags, data=lights(tmp_path / "data"))
    run = api.Run("r")
    assert (summary["status"], summary["estimate"]["method"]) == ("finished", "validation")
    assert run.state.descriptions and "mean average precision" in run.state.steps[0].asked.text
    found = run.predict(*(tmp_path / "data" / each.path for each in run.state.selection.test))
    figures = [
        average_precision_score(
            [tag in truth(x) for x in found], [x.probabilities[tag] for x in found.values()]
        )
        for tag in TAGS
    ]
    assert run.evaluate().base == pytest.approx(100 * np.mean(figures), abs=0.01)
    assert "mAP on 8 test images" in cli.text("eval", "--run", "r")


def test_each_tag_has_a_threshold_which_predict_and_the_exports_follow(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    cli.start(*FULL, data=lights(tmp_path / "data"))
    rows = cli.json("threshold", "r", "--for-precision", "80%")["tags"]
    assert [(row["by_hand"], row["precision"]) for row in rows] == [(True, 100)] * 3
    assert "No tag can be set" in cli.refusal("threshold", "r", "--for-precision", "99%")
    cli.text("threshold", "r", "--probability", "auto")
    rows = cli.json("threshold", "r", "--probability", "red=1, green=0,4")["tags"]
    assert [(row["by_hand"], row["recall"]) for row in rows] == [(False, 100), (True, 100), (True, 0)]
    assert "*0.40" in cli.text("threshold", "r")

    predicted = cli.json("predict", "r", new := lights(tmp_path / "new", range(48, 56)))
    assert [x["tags"] for x in predicted] == [
        [tag for tag in truth(x["path"]) if tag != "red"] for x in predicted
    ]
    cli.text("export", "r", tmp_path / "out", "--format", "classifier")
    script = runpy.run_path(str(tmp_path / "out/classify.py"))
    assert list(script["classify_all"](script["load_encoder"](), new)) == near(predicted, 1e-3)
    cli.text("export", "r", tmp_path / "r.onnx")
    assert list(runpy.run_path(str(tmp_path / "r_onnx.py"))["Classifier"]().classify(new)) == near(
        predicted, 1e-3
    )
    for name in ("r.html", "r.md"):
        cli.text("export", "r", tmp_path / name)
        assert "Estimated mAP" in (tmp_path / name).read_text()


def test_tags_can_begin_without_labels(tmp_path, tiny_clip):
    (lights(tmp_path, range(16)) / "labels.csv").unlink()
    run = api.create(tmp_path, classes=",".join(TAGS), metric="map", model=tiny_clip, llm=None)
    for _ in range(3):
        [offer] = run.queue()
        run.label(offer["path"], ",".join(truth(offer["path"])) or "none")
    [found] = run.predict(tmp_path / "7.png").values()
    assert (len(run.state.selection.train), set(found.probabilities)) == (3, set(TAGS))
