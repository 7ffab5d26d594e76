"""The exports that hold a model, run as a user would run them, against `predict`."""

import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path
from wsgiref import simple_server

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.data.scenes import scenes
from tests.vision.tiny import blotches, tiny_open_clip, tiny_transformers


def printed(script, *arguments):
    """The rows of a script that can import neither torch nor this package."""
    for module in ("torch", "ipo_tui", "onnx", "transformers"):
        script.with_name(f"{module}.py").write_text("raise ImportError")
    lines = subprocess.check_output([sys.executable, script, *map(str, arguments)], text=True)
    return [json.loads(line) for line in lines.splitlines()]


def near(rows, tolerance=1e-4):
    return json.loads(json.dumps(rows), parse_float=lambda text: pytest.approx(float(text), abs=tolerance))


@pytest.fixture
def mixed(tmp_path):
    """A folder of images of many kinds, and a broken one."""
    folder = tmp_path / "mixed"
    first = Image.open(folder / blotches(folder, [0] * 16)[0].path)
    exif = Image.Exif()
    exif[0x0112] = 6
    first.save(folder / "turned.JPG", exif=exif)
    Image.fromarray(np.asarray(first.convert("L"), np.uint16) * 20).save(folder / "deep.png")
    Image.new("RGB", first.size).save(folder / "late.gif", save_all=True, append_images=[first])
    (folder / "@eaDir").mkdir()
    first.save(folder / "@eaDir/thumbnail.jpg")
    first.putalpha(first.getchannel("R"))
    first.save(folder / "alpha.png")
    (folder / "broken.png").write_bytes((folder / "alpha.png").read_bytes()[:60])
    return folder


def check_serving(script, predicted, monkeypatch):
    """Images in memory get the rows of their files, also through the manual's endpoint."""
    classifier = runpy.run_path(str(script))["Classifier"]()
    for row in predicted:
        path, expected = Path(row["path"]), near(row | {"path": None})
        with path.open("rb") as file, Image.open(path) as image:
            size, given = image.size, [path.read_bytes(), file] + ([] if path.suffix == ".gif" else [image])
            assert list(classifier.classify(given)) == [expected | {"top": expected["top"][:1]}] * len(given)
            assert (file.closed, image.size) == (False, size)
    alone = (str(path), path, path.read_bytes(), io.BytesIO(path.read_bytes()))
    assert [[x["label"] for x in classifier.classify(each)] for each in alone] == [[row["label"]]] * 4
    with pytest.raises(TypeError, match="not ndarray"):
        list(classifier.classify(np.zeros((4, 4, 3))))

    manual = (Path(__file__).parents[2] / "docs/shipping.md").read_text(encoding="utf-8")
    code = re.search(r"## Serve it\s+```python\n(.*?)```", manual, re.DOTALL)[1]
    assert len(list(filter(None, code.splitlines()))) <= 10
    answers = []

    def ask(port):
        for body in (path.read_bytes(), b"no image"):
            connection = HTTPConnection("127.0.0.1", port, timeout=20)
            connection.request("POST", "/", body)
            response = connection.getresponse()
            answers.append((response.status, json.load(response)["label"]))
            connection.close()

    def serve_twice(server):
        server.timeout = 20
        (client := threading.Thread(target=ask, args=[server.server_port])).start()
        with server:
            server.handle_request(), server.handle_request(), client.join()

    monkeypatch.setattr(simple_server.WSGIServer, "serve_forever", serve_twice)
    exec(code.replace("8000", "0").replace("from waste_onnx import", "#"), {"Classifier": type(classifier)})
    assert answers == [(200, row["label"]), (400, None)]


def test_both_exports_give_predicts_rows_and_lose_none_to_a_bad_file(cli, mixed, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    for seed, label in enumerate(("cat", "dog", "owl"), 1):
        blotches(tmp_path / "data" / label, [0] * 8, seed)
    pixels = "--fit", "pad", "--backdrop", "black", "--pixel-range", "0,5100"
    cli.start("--strategy", "full", "--residual", *pixels, data=tmp_path / "data")
    cli.text("threshold", "r", "--keep", 0.5)
    probabilities = sorted({row["probability"] for row in cli.json("predict", "r", mixed) if row["known"]})
    cli.text("threshold", "r", "--probability", np.mean(probabilities[:2]))
    predicted = cli.json("predict", "r", mixed, "--top-k", 2)
    assert {(row["known"], row["accepted"]) for row in predicted} == {
        (True, True),
        (True, False),
        (False, False),
    }

    assert cli.json("export", "r", tmp_path / "json.onnx")["format"] == "onnx"
    rows = printed(tmp_path / "json_onnx.py", mixed, "--top-k", 2, "--batch-size", 7)
    assert [Path(row["path"]).name for row in rows if "error" in row] == ["broken.png"]
    assert [row for row in rows if row["label"]] == near(predicted)
    onnx.checker.check_model(tmp_path / "json.onnx", full_check=True)
    assert os.fsencode(Path(onnx.__file__).parents[1]) not in (tmp_path / "json.onnx").read_bytes()

    check_serving(tmp_path / "json_onnx.py", predicted, monkeypatch)

    cli.text("export", "r", tmp_path / "out", "--format", "classifier")
    script = runpy.run_path(str(tmp_path / "out/classify.py"))
    rows = script["classify_all"](script["load_encoder"](), [mixed], top_k=2)
    assert [row for row in rows if row["label"]] == near(predicted)


@pytest.mark.parametrize("large", [False, True])
def test_int8_prints_its_true_agreement_and_ignores_the_rest_of_the_batch(
    cli, tmp_path, images_of, monkeypatch, large
):
    if large:
        monkeypatch.setattr("ipo_tui.export.onnx_storage._MOST_BYTES", 1000)
    cli.start("--model", tiny_open_clip(tmp_path / "model"), "--strategy", "full", "--residual")
    said = " ".join(cli.json("export", "r", tmp_path / "r.onnx", "--precision", "int8")["notes"])
    assert (tmp_path / "r.onnx.data").exists() == ("keep r.onnx.data beside" in said) == large
    classifier, paths = runpy.run_path(str(tmp_path / "r_onnx.py"))["Classifier"](), images_of("r", "test")
    rows, predicted = list(classifier.classify(paths, 5)), cli.json("predict", "r", *paths)
    assert list(classifier.classify(paths, 1)) == near(rows, 1e-5)
    same = sum(ours["label"] == theirs["label"] for ours, theirs in zip(rows, predicted, strict=True))
    assert f"{same} of {len(paths)} held-out images" in said
    assert [row["confidence"] for row in rows] == near([row["confidence"] for row in predicted], 0.05)
    tensors = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "r.onnx").graph.initializer)
    rounded = [each for each in tensors if each.dtype == np.int8]
    assert sum(each.size for each in rounded) == 12 * 32 * 32  # all of the one layer
    assert {abs(each).max() for each in rounded} == {64}  # more would saturate without VNNI


def test_a_segmentation_runs_script_writes_predicts_masks(cli, tmp_path, images_of):
    model, data = tiny_transformers(tmp_path / "model", "siglip"), scenes(tmp_path / "scenes")
    cli.start("--kind", "segmentation", "--model", model, "--strategy", "full", "--residual", data=data)
    paths = images_of("r", "test")
    predicted = cli.json("predict", "r", *paths, "--out", tmp_path / "predicted")
    cli.text("export", "r", tmp_path / "out", "--format", "classifier")
    assert "onnxruntime==" in (tmp_path / "out/requirements.txt").read_text()
    gone, *rows, again = printed(
        tmp_path / "out/classify.py", "gone.png", *paths, paths[0], "--out", tmp_path / "masks"
    )
    assert (gone["label"], again["mask"] == rows[0]["mask"]) == (None, False)
    for ours, theirs in zip(rows, predicted, strict=True):
        assert (ours["label"], ours["shares"]) == (theirs["label"], near(theirs["shares"], 5e-3))
        masks = [np.asarray(Image.open(row["mask"]).convert("RGB")) for row in (ours, theirs)]
        assert (masks[0] == masks[1]).mean() > 0.995  # `predict` keeps patches in half precision
    assert any(len(row["shares"]) > 1 for row in rows)


def test_what_cannot_be_exported_is_said_and_leaves_no_file(cli, tmp_path):
    cli.start(data=shutil.copytree(cli.data, tmp_path / "data"))
    (out := tmp_path / "out").mkdir()
    (out / "mine_onnx.py").write_text("mine")
    assert "mine_onnx.py exists" in cli.refusal("export", "r", out / "mine.onnx")
    assert "folder that exists" in cli.refusal("export", "r", out / "absent/r.onnx")
    assert "--precision is for an ONNX" in cli.refusal("export", "r", out / "r.json", "--precision", "int8")
    shutil.rmtree(tmp_path / "data")
    assert "put them back" in cli("export", "r", out / "r.onnx", "--precision", "int8").err
    assert [path.name for path in out.iterdir()] == ["mine_onnx.py"]
