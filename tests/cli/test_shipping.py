"""`predict` with its verdicts, sorting and reasons, and `threshold`."""

import csv
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from ipo_tui import api
from ipo_tui.api import Run
from ipo_tui.export.class_folders import Sorter
from ipo_tui.export.scripts.frames import batches
from ipo_tui.operations.prompts import Choose
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import json_text
from ipo_tui.vision.embedder import Embedder
from tests.vision.tiny import blotches


@pytest.fixture
def inbox(cli, tmp_path):
    """Two training images of one name, a foreign image, and two copies of a broken file."""
    cli.start("--shots", 8, "--strategy", "full")
    selection, folder = RunFolder.named("r").state().selection, tmp_path / "inbox"
    for name, sample in zip("ab", selection.train, strict=False):
        (folder / name).mkdir(parents=True)
        shutil.copy(Path(selection.root, sample.path), folder / name / "own.png")
        (folder / name / "broken.png").write_bytes(b"no image")
    [foreign] = blotches(tmp_path / "made", [0])
    shutil.copy(tmp_path / "made" / foreign.path, folder / "foreign.png")
    return folder


def test_every_form_of_predict_turns_away_a_foreign_image_and_names_each_bad_file(cli, inbox):
    done = cli("predict", "r", inbox, "--top-k", 4, "--json")
    rows, temperature = json.loads(done.out), RunFolder.named("r").state().estimated.temperature
    assert done.out == json_text(rows)
    assert [(row["known"], row["accepted"]) for row in rows] == [(True, True), (True, True), (False, False)]
    assert all(
        each in done.err for each in ("a/broken", "b/broken", "2 accepted, 1 none of these, 2 skipped")
    )
    assert temperature != 1
    for row in rows:
        logits = np.log([each["confidence"] for each in row["top"]])
        assert row["probability"] == pytest.approx(softmax(logits / temperature)[0], abs=1e-3)
    table = csv.DictReader(io.StringIO(cli.text("predict", "r", inbox, "--csv")))
    assert [(row["known"], row["verdict"], float(row["probability"])) for row in table] == [
        (*trust, row["probability"])
        for trust, row in zip([("true", "accepted")] * 2 + [("false", "none of these")], rows, strict=True)
    ]
    assert "none of these" in cli.text("predict", "r", inbox).splitlines()[-1]
    found = pickle.loads(pickle.dumps(api.Run("r").predict(inbox)))
    assert [(*each, each.probability, each.verdict) for each in found.values()] == [
        (row["label"], row["confidence"], row["probability"], row["verdict"]) for row in rows
    ]
    assert list(found.skipped) == [inbox / "a/broken.png", inbox / "b/broken.png"]
    assert "None of these images" in cli.refusal("predict", "r", inbox / "a/broken.png", "--json")
    cli.text("threshold", "r", "--keep", "100%", "--probability", 1)
    assert {(row["known"], row["accepted"]) for row in cli.json("predict", "r", inbox)} == {(True, False)}


@pytest.mark.parametrize("flags", [(), ("--copy",)])
def test_sorting_keeps_images_of_one_name_apart_and_can_be_repeated(cli, inbox, flags):
    command = ("predict", "r", inbox, "--sort-into", inbox / "sorted", *flags)
    rows = cli.json(*command)
    targets = [Path(row["sorted_to"]) for row in rows]
    assert [each.parent.name for each in targets] == [rows[0]["label"], rows[0]["label"], "_rest"]
    assert [each.read_bytes() for each in targets] == [Path(row["path"]).read_bytes() for row in rows]
    assert {each.is_symlink() for each in targets} == {not flags}
    assert "not empty" in cli.refusal(*command)
    assert cli.json(*command, "--force") == rows
    assert set((inbox / "sorted").glob("*/*")) == set(targets)


def test_any_label_gets_a_folder_of_its_own_inside_the_one_given(colours, tmp_path):
    labels = ["..", "a/b", "A_b", "/etc", "_rest", "猫" * 200, ".hidden"]
    sorter = Sorter(tmp_path / "out", labels, copy=False, force=False)
    folders = [sorter.put(colours / "red/red_00.png", label).parent for label in (*labels, None)]
    assert {each.resolve().parent for each in folders} == {tmp_path / "out"}
    assert len({each.name.casefold() for each in folders if not each.name.startswith(".")}) == 8


def test_the_reasons_add_up_to_the_lead_over_the_runner_up(cli):
    cli.start()
    run, image = api.Run("r"), cli.data / "red/red_00.png"
    sentences = [api.Sentence(label, f"all {label}", 2.0) for label in ("blue", "green", "red", "yellow")]
    run.inject(api.PromptSet(["a <CLASS>"], sentences))
    Run("r").do(Choose(max(each.id for each in run.memory)))
    [row] = cli.json("predict", "r", image, "--explain", "--top-k", 2)
    first, second = row["top"]
    assert {each["text"] for each in row["reasons"]} > {f"all {first['label']}", f"all {row['runner_up']}"}
    lead = np.log(first["confidence"] / second["confidence"])
    assert sum(each["lead"] for each in row["reasons"]) == pytest.approx(lead, abs=1e-3)
    for flags in ((), ("--csv",)):
        assert f"“all {first['label']}”" in cli.text("predict", "r", image, "--explain", *flags)
    assert len(run.predict(image, explain=True)[image].reasons) == len(row["reasons"])


def test_rows_are_printed_before_later_images_are_read(cli, monkeypatch):
    cli.start()
    read, sizes = Embedder.features, []

    def interrupted(embedder, root, samples, errors):
        sizes.append(len(samples))
        if len(sizes) > 1:
            raise KeyboardInterrupt
        return read(embedder, root, samples, errors)

    monkeypatch.setattr(Embedder, "features", interrupted)
    done = cli("predict", "r", cli.data, "--json")
    assert (done.status, len(json.loads(done.out)), sum(sizes)) == (130, sizes[0], 48)


def test_a_run_without_recorded_embeddings_or_images_labels_as_before(cli, tmp_path, monkeypatch):
    cli.start(data=shutil.copytree(cli.data, tmp_path / "data"))
    [before] = cli.json("predict", "r", cli.data / "red/red_00.png")
    shutil.rmtree(tmp_path / "data")
    cli.text("cache", "clear")
    for unrecorded in ("embedded", "estimated"):
        monkeypatch.setattr(RunState, unrecorded, property(lambda _: None, lambda *_: None))
    done = cli("predict", "r", cli.data / "red/red_00.png", "--json")
    [row] = json.loads(done.out)
    assert (row["label"], row["known"]) == (before["label"], True)
    assert [row["confidence"], row["probability"]] == pytest.approx([before["confidence"]] * 2, abs=1e-4)
    assert "Every image counts as known" in done.err


def test_threshold_shows_the_held_out_images_and_changes_only_what_is_given(cli):
    cli.start("--shots", 8)
    outcomes = RunFolder.named("r").state().estimated.outcomes
    middle = sorted(each.confidence for each in outcomes)[16]
    cli.text("threshold", "r", "--keep", 90)
    shown = cli.json("threshold", "r", "--probability", middle)
    taken = [each.correct for each in outcomes if each.confidence >= middle and each.remoteness < 0.9]
    assert (shown["keep"], shown["overall"]["accepted"]) == (0.9, len(taken))
    assert shown["overall"]["precision"] == pytest.approx(100 * np.mean(taken))
    assert sum(each["accepted"] for each in shown["classes"]) == len(taken)
    assert api.Run("r").threshold() == shown
    assert "← now" in cli.text("threshold", "r")
    for bad in ("nan", "1.5", "101", "most", "0"):
        assert "give a share" in cli.refusal("threshold", "r", "--keep", bad)


def test_at_one_shot_it_says_what_probability_and_known_then_mean(cli):
    cli.start("--shots", 1)
    done = cli("predict", "r", cli.data / "red/red_00.png", "--json")
    [row] = json.loads(done.out)
    assert row["probability"] == pytest.approx(row["confidence"], abs=1e-5)
    assert all(each in done.err for each in ("not calibrated", "one distinct image a class"))
    assert cli.json("threshold", "r", "--probability", 0.5)["curve"] == []
    assert "No precision is known" in cli.refusal("threshold", "r", "--for-precision", 0.9)


def test_predict_and_scripts_name_images_that_the_runs_pixel_rule_loses(cli, inbox, capsys, monkeypatch):
    monkeypatch.chdir(inbox.parent)
    inbox = Path(inbox.name)  # a message shortens a long path
    assert "--pixel-range" not in cli("predict", "r", inbox).err
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    Image.fromarray(ramp).save(inbox / "wide.png")
    Image.fromarray(np.dstack([ramp * 0 + 255, ramp // 16]).astype(np.uint8)).save(inbox / "white.png")
    said = cli("predict", "r", inbox).err
    assert "wide.png" not in said  # its 12 bits fill the scale
    assert f"blank or dark: {inbox / 'white.png'}." in said
    list(batches([inbox], {"width": 8, "height": 8, "fit": "squash", "resample": 0}, 4))
    assert [Path(line.split()[3]).name for line in capsys.readouterr().err.splitlines()] == [
        "white.png",
        "wide.png",
    ]
