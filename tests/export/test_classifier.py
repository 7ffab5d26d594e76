import json
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from huggingface_hub import constants
from PIL import Image
from safetensors import safe_open

from ipo_tui.core.classifier import Classifier, Linear
from ipo_tui.errors import UserError
from ipo_tui.export.classifier import write_classifier
from ipo_tui.export.scripts.frames import fitted
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.prompts.sets import ClassName, PromptSet, Sentence
from ipo_tui.vision.embedder import load_embedder
from ipo_tui.vision.encoder import Preprocessing
from ipo_tui.vision.specs import ALIASES
from tests.vision.tiny import blotches, tiny_open_clip, tiny_transformers
from tests.vision.words import classifier, predict

LABELS = ["=1+1", '"""\nraise SystemExit', "[bold]\x1b[31mé", "NG_07"]
CLASSES = [ClassName(label, name) for label, name in zip(LABELS, ("cat", "dog", "owl", "eel"), strict=True)]
RESULT = PromptSet(("a <CLASS>",), (Sentence("NG_07", "wet skin", 0.4),))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        "open_clip": tiny_open_clip(tmp_path_factory.mktemp("model")),
        "clip": tiny_transformers(tmp_path_factory.mktemp("model"), "clip"),
    }


@pytest.fixture
def paths(tmp_path):
    plain = [tmp_path / sample.path for sample in blotches(tmp_path, [0] * 10)]
    image = Image.open(plain[0])
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save(tmp_path / "turned.jpg", exif=exif)
    pillow_heif.from_pillow(image).save(tmp_path / "phone.heic")
    image.convert("CMYK").save(tmp_path / "print.tiff")
    grey = np.asarray(image.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey.astype(np.float32) / 255).save(tmp_path / "float.tiff")
    image.putalpha(image.getchannel("R"))
    image.save(tmp_path / "alpha.png")
    return sorted(path for path in tmp_path.iterdir() if path.is_file())


def trusting(width):
    """The decision of a run that has no images."""
    return Decision.of(Reference(np.zeros((0, width), np.float32), ()), LABELS, 1.0, 0.95, 0.0, [])


def labels_of(script, paths):
    rows = script["classify_all"](script["load_encoder"](), paths)
    return [(row["label"], row["confidence"]) for row in rows]


def export(folder, model, fit, paths, precision="fp32"):
    """Writes the classifier, and gives what `predict` says of the paths."""
    embedder = load_embedder(model, "cpu", precision, fit)
    write_classifier(
        folder,
        model=model,
        facts=embedder.facts,
        fit=fit,
        logit_scale=embedder.logit_scale,
        classes=CLASSES,
        prompt_set=RESULT,
        classifier=classifier(embedder, CLASSES, RESULT),
        decision=trusting(embedder.widths[0]),
        notes=(),
    )
    best = [prediction.top[0] for prediction in predict(embedder, CLASSES, RESULT, paths, 1)]
    return [(label, pytest.approx(probability, abs=1e-5)) for label, probability in best]


@pytest.mark.parametrize("kind", ["open_clip", "clip"])
@pytest.mark.parametrize("fit", ["crop", "pad", "squash"])
def test_the_script_gives_predicts_label_and_confidence(models, paths, tmp_path, monkeypatch, kind, fit):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    expected = export(tmp_path / "out", models[kind], fit, paths)
    script = runpy.run_path(str(tmp_path / "out/classify.py"))
    assert labels_of(script, paths) == expected


def test_the_script_runs_where_this_package_cannot_be_imported(models, paths, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    expected = export(tmp_path / "out", models["clip"], "auto", paths)
    (tmp_path / "out/ipo_tui.py").write_text("raise ImportError")  # first on the script's path
    command = [sys.executable, tmp_path / "out/classify.py", tmp_path / "gone.png", *paths]
    gone, *rows = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    assert [(row["label"], row["confidence"]) for row in rows] == expected
    assert gone["label"] is None


def write(folder):
    write_classifier(
        folder,
        model="siglip",
        facts=ModelFacts("digest", "fp32", "{}"),
        fit="pad",
        logit_scale=117.5,
        classes=CLASSES,
        prompt_set=RESULT,
        classifier=Classifier(tuple(LABELS), Linear(117.5 * np.eye(5, 4)[::-1].T, np.zeros(4))),
        decision=trusting(5),
        notes=(),
    )


def test_what_the_user_wrote_is_in_the_metadata_and_not_in_the_source(tmp_path):
    write(tmp_path)
    with safe_open(tmp_path / "classifier.safetensors", "np") as file:
        metadata, embeddings = file.metadata(), file.get_tensor("class_embeddings")
    assert embeddings.tolist() == np.eye(5, 4)[::-1].T.tolist()
    assert (metadata["model"], metadata["fit"], metadata["logit_scale"]) == ("siglip", "pad", "117.5")
    assert json.loads(metadata["labels"]) == LABELS
    assert json.loads(metadata["prompt_set"])["sentences"] == [
        {"label": "NG_07", "text": "wet skin", "weight": 0.4}
    ]
    source = (tmp_path / "classify.py").read_text()
    assert not any(text in source for text in [*LABELS, "wet skin"])
    assert all(name in source for name in ALIASES.values())


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(UserError, match=r"Cannot write to .*taken"):
        write(tmp_path / "taken")


@pytest.mark.parametrize("fit", ["crop", "pad", "squash"])
@pytest.mark.parametrize("centre", ["floor", "round"])
def test_the_scripts_frame_is_the_packages_own(fit, centre):
    random, recipe = np.random.default_rng(0), Preprocessing(fit, 32, 24, 3, (0,) * 3, (1,) * 3, 29, centre)
    for shape in [(1, 1), (1, 30_000), (30_000, 1), *random.integers(5, 90, (30, 2))]:
        image = Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8))
        assert np.array_equal(fitted(image, json.loads(str(recipe))), recipe.frame(image))


@pytest.mark.parametrize(("kind", "prefix"), [("clip", "hf:"), ("open_clip", "open_clip:hf-hub:")])
def test_the_script_keeps_to_the_runs_revision_when_the_hub_moves_on(
    models, paths, tmp_path, monkeypatch, kind, prefix
):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repo = tmp_path / "hub/models--some--model"
    shutil.copytree(models[kind].rpartition(":")[2], repo / "snapshots" / ("a" * 40))
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text("a" * 40)
    expected = export(tmp_path / "out", f"{prefix}some/model", "auto", paths[:2])
    (repo / "refs/main").write_text("b" * 40)
    script = runpy.run_path(str(tmp_path / "out/classify.py"))
    assert labels_of(script, paths[:2]) == expected


def test_what_to_install_is_pinned_and_spares_a_projects_own_list(tmp_path):
    write(tmp_path)
    write(tmp_path)
    listed = (tmp_path / "requirements.txt").read_text()
    assert f"numpy=={np.__version__}" in listed.splitlines()
    assert not (tmp_path / "classify-requirements.txt").exists()
    (tmp_path / "requirements.txt").write_text("flask")
    write(tmp_path)
    assert [(tmp_path / f"{name}requirements.txt").read_text() for name in ("", "classify-")] == [
        "flask",
        listed,
    ]
