"""The estimate, and the commands that look at a run's images and mend its data."""

import csv
import shutil
from math import log
from pathlib import Path

import pytest
from PIL import Image

from ipo_tui import api
from ipo_tui.run.folder import RunFolder
from tests.data.colours import colour_folders, swatch

COLOURS = ("blue", "green", "red", "yellow")


@pytest.fixture
def fitted(tmp_path):
    """A random model has no sense of words, but its examples tell colours apart."""
    rows = [f"{name},{name[0]}{n} {word}" for name in COLOURS for n in range(3) for word in ("tint", "hue")]
    (tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    return "--strategy", "full", "--classes", tmp_path / "classes.csv", "--shots", "all"


@pytest.fixture
def data(tmp_path):
    return colour_folders(tmp_path / "data")


def sides(name="r"):
    selection = RunFolder.named(name).state().selection
    return {each.path: side for side in ("train", "val", "test") for each in getattr(selection, side)}


def test_labels_that_mean_nothing_are_fitted_well_and_estimated_near_chance(cli, fitted, tmp_path):
    for name in COLOURS:
        for number in range(12):
            swatch(tmp_path / "same" / name / f"{name}{number}.png", "red")
    run = cli.start(*fitted, data=tmp_path / "same")
    estimate = run["estimate"]
    assert (estimate["method"], estimate["images"]) == ("cross-validation", run["images"]["train"])
    rows = cli.json(
        "predict", "r", *(tmp_path / "same" / x for x, side in sides().items() if side == "train")
    )
    right = 100 * sum(row["label"] == Path(row["path"]).parent.name for row in rows) / len(rows)
    assert estimate["low"] < 25 < estimate["high"] < right
    assert cli.json("runs")[0]["estimate"] == estimate
    assert f"{estimate['accuracy']:.1f} (" in cli.text("runs")
    matrix = cli.json("confusion", "r")["matrix"]
    right = sum(row[index] for index, row in enumerate(matrix))
    assert 100 * right / estimate["images"] == pytest.approx(estimate["accuracy"], abs=0.01)


def test_validation_images_give_the_estimate_and_one_shot_gives_none(cli):
    run = cli.start("--val-shots", 2)
    assert (run["estimate"]["method"], run["estimate"]["images"]) == ("validation", 8)
    assert run["estimate"]["accuracy"] == run["best"]["val_accuracy"]
    assert cli.start("--shots", 1, name="one")["estimate"]["accuracy"] is None
    assert "No estimate: at 1 shot" in cli.text("show", "one")


def test_a_lone_novel_class_has_no_figure_of_its_own(cli):
    cli.start("--novel", "red")
    found = cli.json("eval", "--run", "r", "--no-linear-head")
    assert (found["results"][0]["novel"], found["results"][0]["h"]) == (None, None)
    assert "one novel class" in found["note"]


def test_a_wrong_label_is_found_mended_exported_and_undone(cli, fitted, data, tmp_path):
    for split in ("train", "test"):
        colour_folders(data / split, per_class=8 if split == "train" else 2)
    for name in COLOURS:
        shutil.rmtree(data / name)
    for path in (data / "test").glob("*/*"):
        swatch(path, path.parent.name, seed=path)
    wrong = swatch(data / "train/blue/stray.png", "red")
    Image.open(data / "train/green/green_01.png").save(data / "test/green/copy.bmp")
    before = cli.start(*fitted, data=data)
    audit = cli.json("audit", "r")
    first = audit["labels"][0]
    assert (first["path"], first["label"], first["suggested"]) == ("train/blue/stray.png", "blue", "red")
    assert audit["duplicates"] == [["train/green/green_01.png", "test/green/copy.bmp"]]

    after = cli.json("relabel", "r", wrong, "red")
    assert after["estimate"]["accuracy"] == 100 > before["estimate"]["accuracy"]
    assert cli.json("exclude", "r", "copy.bmp")["images"]["test"] == 8
    cli.text("export", "r", tmp_path / "labels.csv", "--format", "manifest")
    rows = {row["path"]: row["label"] for row in csv.DictReader((tmp_path / "labels.csv").open())}
    assert (rows[str(wrong)], len(rows), wrong.exists()) == ("red", 42, True)
    assert cli.start(data=tmp_path / "labels.csv", name="again")["images"]["test"] == 8
    cli.text("export", "r", tmp_path / "r.jsonl")
    cli.text("import", tmp_path / "r.jsonl", "--name", "copy")
    assert RunFolder.named("copy").state().embedded == RunFolder.named("r").state().embedded

    cli.text("undo", "r")
    assert "stray.png" in cli.json("undo", "r")["done"]
    undone = cli.json("show", "r")
    assert (undone["best"], undone["estimate"]) == (before["best"], before["estimate"])
    assert "nothing to undo" in cli.refusal("undo", "r")
    assert cli.json("redo", "r")["estimate"] == after["estimate"]


def test_a_name_that_is_no_image_or_class_of_the_run_is_refused(cli):
    cli.start("--novel", "red")
    image = next(iter(sides()))
    assert "none of this run's images" in cli.refusal("label", "r", "nothing.png", "blue")
    assert "the labels are blue, green" in cli.refusal("label", "r", image, "pink")
    assert "novel class" in cli.refusal("label", "r", image, "red")


def test_the_test_images_confusions_count_as_a_try(cli):
    cli.start()
    assert cli.json("confusion", "r")["tried_on_test"] == 0
    found = cli.json("confusion", "r", "--split", "test")
    assert found["tried_on_test"] == 1
    recall = cli.json("eval", "--run", "r", "--no-linear-head")["recall"]
    assert {each["label"]: each["recall"] for each in found["classes"]} == recall


def test_adding_keeps_every_side_and_fits_a_new_class_with_its_sentences(cli, fitted, data, tmp_path):
    cli.start(*fitted, data=data)
    before = sides()
    colour_folders(tmp_path / "more", classes=5, per_class=14)
    shutil.copytree(tmp_path / "more/purple", data / "purple")
    shutil.copy(tmp_path / "more/red/red_13.png", data / "red")
    (file := tmp_path / "new.csv").write_text(
        "label,description\n" + "\n".join(f"purple,p{n}" for n in range(12))
    )
    found = cli.json("add", "r", data, "--classes", file)
    assert found["added"]["classes"] == ["purple"]
    assert found["added"]["train"] + found["added"]["test"] == 15
    assert before.items() < sides().items()
    assert "purple" in {each["class"] for each in cli.json("show", "r")["best"]["sentences"]}
    assert cli.json("predict", "r", data / "purple/purple_00.png")[0]["label"] == "purple"
    assert cli.json("add", "r", data)["done"] == "found nothing new"
    cli.text("undo", "r")
    assert (sides(), len(cli.json("show", "r")["classes"])) == (before, 4)


def test_moved_and_changed_files_are_noticed_on_resume_and_taken_in_by_add(cli, data):
    cli.start(data=data)
    moved, changed = [path for path, side in sides().items() if side == "train"][:2]
    (data / moved).rename(data / "yellow/moved.png")
    swatch(data / changed, "blue", seed="other")
    notices = cli("resume", "r", "--headless").err
    assert f"moved or went since the run listed them: {moved}" in notices
    assert f"changed since the run listed them: {changed}" in notices
    assert cli.json("add", "r", data)["added"] | {"classes": 0} == dict.fromkeys(
        ("train", "val", "test", "to_review", "classes"), 0
    ) | {"replaced": 2}
    selection = RunFolder.named("r").state().selection
    assert [each.label for each in selection.train if each.path == "yellow/moved.png"] == [3]
    assert "since the run listed" not in cli("resume", "r", "--headless").err


def test_a_flat_folder_is_labelled_from_the_queue_and_only_random_images_count(cli, data, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for path in data.glob("*/*"):
        shutil.copy(path, flat)
    run = cli.start("--strategy", "full", "--classes", ",".join(COLOURS), data=flat)
    assert (run["status"], run["best"]["accuracy"], run["images"]["unlabelled"]) == ("paused", None, 48)
    assert "no test images" in cli.refusal("eval", "--run", "r")

    def label(count, *flags):
        by_class = {}
        for offer in cli.json("queue", "r", "--count", count, *flags):
            assert offer["at_random"] == bool(flags)
            by_class.setdefault(Path(offer["path"]).name.split("_")[0], []).append(offer["path"])
        return by_class, [cli.json("label", "r", *paths, name) for name, paths in by_class.items()][-1]

    classes, found = label(8)
    assert sorted(classes) == list(COLOURS)
    assert "no fair test" in found["estimate"]["note"]
    rows = cli.json("predict", "r", flat)
    assert sum(Path(row["path"]).name.startswith(row["label"]) for row in rows) > 40
    found = label(3, "--at-random")[1]
    assert (found["estimate"]["images"], found["images"]["queued"], found["images"]["train"]) == (3, 8, 11)


def test_an_image_drawn_at_random_counts_in_a_new_run_and_may_start_a_class(cli, data, tmp_path):
    flat = shutil.copytree(data / "yellow", tmp_path / "flat")
    cli.start("--classes", "blue,green", data=flat)
    [drawn] = cli.json("queue", "r", "--count", 1, "--at-random")
    assert drawn["at_random"]
    assert "nothing to undo" in cli.refusal("undo", "r")
    cli.json("run", flat, "--from", "r", "--name", "next")
    other = next(path for path in flat.iterdir() if str(path) != drawn["path"])
    images = cli.json("label", "next", drawn["path"], other, "yellow")["images"]
    assert (images["train"], images["queued"]) == (2, 1)
    assert [each["label"] for each in cli.json("show", "next")["classes"]] == ["blue", "green", "yellow"]
    cli.text("undo", "next")
    assert len(cli.json("show", "next")["classes"]) == 2


def test_a_new_file_may_take_the_name_of_one_that_moved(cli, data):
    cli.start("--shots", "all", data=data)
    before = sides()
    (data / "red/red_00.png").rename(data / "red/moved.png")
    swatch(data / "red/red_00.png", seed="new")
    added = cli.json("add", "r", data)["added"]
    assert (added["replaced"], added["train"] + added["test"]) == (1, 1)
    assert sides()["red/moved.png"] == before["red/red_00.png"]


def test_any_folder_can_be_reviewed_in_the_queue(cli, fitted, tmp_path):
    before = cli.start(*fitted)
    new = [swatch(tmp_path / "new" / f"{name}.png", name, seed="new") for name in ("red", "blue")]
    assert cli.json("add", "r", tmp_path / "new", "--review")["estimate"] == before["estimate"]
    offers = cli.json("queue", "r", "--under", tmp_path / "new")
    assert {x["path"]: x["top"][0]["label"] for x in offers} == {str(path): path.stem for path in new}


def test_the_reasons_for_an_image_add_up_to_its_lead(cli, fitted):
    cli.start(*fitted)
    image = cli.data / "blue/blue_00.png"
    found, [predicted] = cli.json("explain", "r", image), cli.json("predict", "r", image, "--top-k", 2)
    first, second = (each["confidence"] for each in predicted["top"])
    assert sum(each["lead"] for each in found["reasons"]) == pytest.approx(log(first / second), abs=1e-3)
    assert {each["kind"] for each in found["reasons"]} == {"sentence", "names", "residual"}


def test_an_edited_text_file_becomes_the_result_and_outlasts_a_relabel(cli, fitted, tmp_path):
    before = cli.start(*fitted)["best"]
    cli.text("export", "r", file := tmp_path / "set.txt")
    gone = before["sentences"][0]["text"]
    lines = [line for line in file.read_text().splitlines() if not line.endswith(f" {gone}")]
    file.write_text("\r\n".join([*lines, "3 bright dots"]))
    cli.text("inject", "r", "--file", file)

    def said():
        return {(x["class"], x["text"], x["source"]) for x in cli.json("show", "r")["best"]["sentences"]}

    kept = {(x["class"], x["text"], x["source"]) for x in before["sentences"] if x["text"] != gone}
    assert said() == kept | {("yellow", "3 bright dots", "human")}
    cli.text("label", "r", next(iter(sides())), "red")
    assert said() == kept | {("yellow", "3 bright dots", "human")}
    cli.text("undo", "r")
    cli.text("undo", "r")
    assert cli.json("show", "r")["best"] == before


def test_banning_a_word_drops_its_sentences_and_one_undo_brings_them_back(cli, fitted):
    before = cli.start(*fitted)["best"]
    cli.text("ban", "r", "Tint")
    left = [(x["text"], x["weight"]) for x in cli.json("show", "r")["best"]["sentences"]]
    assert left == [(x["text"], x["weight"]) for x in before["sentences"] if "tint" not in x["text"]]
    assert 0 < len(left) < len(before["sentences"])
    cli.text("undo", "r")
    assert cli.json("show", "r")["best"] == before


def test_a_name_is_scored_before_it_is_recorded(cli):
    run = cli.start()
    failing = run["failing_names"][0]
    tried = cli.json("reword", "r", failing["label"], "some other words", "--dry-run")
    assert (tried["before"]["recall"], tried["before"]["accuracy"]) == (
        failing["recall"],
        run["best"]["accuracy"],
    )
    assert cli.json("show", "r")["classes"] == run["classes"]
    cli.text("reword", "r", failing["label"], "some other words")
    assert cli.json("show", "r")["best"]["accuracy"] == tried["after"]["accuracy"]


def test_a_new_run_keeps_an_edit_from_the_api_and_fits_a_class_that_is_new(cli, fitted, data, tmp_path):
    cli.start(*fitted, data=data)
    run = api.Run("r")
    file = run.export(tmp_path / "set.txt")
    file.write_text(file.read_text().replace("residual = 0.9", "residual = 0") + "+9 a bad sentence\n")
    edited = run.edit(file)
    assert (edited.residual, edited.sentences[-1].text) == (0, "a bad sentence")
    assert run.memory[0].prompt != edited.text
    with pytest.raises(api.UserError, match="no class has the label 'rde'"):
        run.edit(edited.with_sentences([*edited.sentences, api.Sentence("rde", "warm", 0.3)]))

    shutil.copytree(colour_folders(tmp_path / "more", classes=5) / "purple", data / "purple")
    with (tmp_path / "classes.csv").open("a") as classes:
        classes.write("".join(f"\npurple,p{n}" for n in range(12)))
    flags = "--from", "r", "--name", "next", "--strategy", "ipo"
    said = {(each["class"], each["text"]) for each in cli.json("run", data, *flags)["best"]["sentences"]}
    assert {each for each in said if each[0] != "purple"} == {(x.label, x.text) for x in edited.sentences}
    assert "purple" in dict(said)


def test_an_edit_outlasts_an_undone_addition_and_a_new_search_from_a_refit(cli, fitted, data, tmp_path):
    gone = cli.start(*fitted, data=data)["best"]["sentences"][0]
    cli.text("export", "r", file := tmp_path / "set.txt")
    lines = [line for line in file.read_text().splitlines() if not line.endswith(f" {gone['text']}")]
    file.write_text("\n".join([*lines, "+3.0 lemon peel"]))
    cli.text("inject", "r", "--file", file)
    cli.text("label", "r", next(iter(sides())), "red")
    edited = cli.json("show", "r")["best"]
    assert {each["text"]: each["weight"] for each in edited["sentences"]}["lemon peel"] == 3

    cli.text("add", "r", colour_folders(tmp_path / "more", classes=5) / "purple", "--label", "purple")
    cli.text("undo", "r")
    assert cli.json("show", "r")["best"] == edited
    again = cli.json("run", data, "--from", "r", "--name", "next")["best"]["sentences"]
    said = {(each["class"], each["text"]) for each in again}
    assert ("yellow", "lemon peel") in said
    assert (gone["class"], gone["text"]) not in said


def test_the_edited_file_of_a_single_prompt_is_the_result_too(cli, tmp_path):
    cli.start()
    for word in ("one", "two", "three"):
        (file := tmp_path / "set.txt").write_text(f"[templates]\n{word} <CLASS>")
        cli.text("inject", "r", "--file", file)
        assert cli.json("show", "r")["best"]["prompt"] == f"{word} <CLASS>"


def test_adding_a_moved_data_set_keeps_the_shots_and_validates_a_new_class(cli, data, tmp_path):
    before = cli.start("--val-shots", 2, "--novel", "yellow", data=data)["images"]
    assert cli.json("add", "r", data.rename(tmp_path / "moved"))["images"] == before
    more = colour_folders(tmp_path / "more", classes=6, per_class=8)
    assert cli.json("add", "r", more / "purple", "--label", "purple")["added"]["val"] == 2
    assert "of novel classes" in cli.json("add", "r", more / "orange", "--label", "yellow")["notes"][0]
