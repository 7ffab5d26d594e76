import json

import pytest

from ipo_tui.data import limits
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import silent
from tests.data.trees import labels, paths, reasons, selected, tree, warning


def coop(folder, names=("sea_Lake", "Forest", "AnnualCrop"), images="images"):
    listed = {
        split: [[f"{split}{label}.png", label, name] for label, name in enumerate(names)]
        for split in ("train", "val", "test")
    }
    tree(folder / images, *(row[0] for rows in listed.values() for row in rows))
    (folder / "split_zhou_X.json").write_text(json.dumps(listed))
    return folder


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/{label}/1.png",
        "archive/v2/{split}/{label}/1.png",
        "train/{split}/{label}/1.png",
        "{split}/{split}/{label}/1.png",
        "{split}/images/{label}/1.png",
        "{split}/{label}/day 1/1.png",
        "{label}/{split}/1.png",
    ],
)
@pytest.mark.parametrize("words", [("Train", "valid", "TEST"), ("training_set", "Validation", "testing")])
def test_splits_and_classes_are_found_in_every_usual_arrangement(tmp_path, pattern, words):
    expected = {
        (pattern.format(split=word, label=label), label, split)
        for word, split in zip(words, ("train", "val", "test"), strict=True)
        for label in ("cat", "dog")
    }
    tree(tmp_path, *(path for path, _, _ in expected))
    assert {entry[:3] for entry in read_catalog(str(tmp_path), silent).entries} == expected


def test_train_may_be_a_vehicle(tmp_path):
    assert labels(selected(tree(tmp_path, "car/", "train/"))) == ["car", "train"]


def test_numbered_classes_come_in_numeric_order(tmp_path):
    assert labels(selected(tree(tmp_path, "10/", "9/", "B/", "a/"))) == ["9", "10", "a", "B"]


def test_one_class_may_be_spelled_differently_in_each_split(tmp_path):
    tree(tmp_path, "train/Cre\u0300me_Pie/", "train/c/", "train/c++/", "test/crème pie/", "test/c++/")
    selection = selected(tmp_path)
    assert labels(selection) == ["c", "c++", "Crème_Pie"]
    assert {sample.label for sample in selection.test} == {1, 2}


def test_validation_images_are_the_test_images_where_there_are_no_others(tmp_path):
    selection = selected(tree(tmp_path, "train/a/", "train/b/", "val/a/", "val/b/"), shots=2, val_shots=1)
    assert {path.split("/")[0] for path in paths(selection.test)} == {"val"}
    assert [sample.path.split("/")[0] for sample in selection.val] == ["train", "train"]
    assert warning(selection, "no test split")


def test_unlabelled_test_images_are_skipped_and_the_training_folder_is_split(tmp_path):
    selection = selected(tree(tmp_path, "train/a/", "train/b/", "test/1.png"))
    assert reasons(selection) == {"test/1.png": "not in a class folder"}
    assert {sample.label for sample in selection.test} == {0, 1}


def test_empty_folders_subfolders_and_an_unused_manifest_are_reported(tmp_path):
    tree(tmp_path, "a/part 1/", "b/", "cover.png")
    (tmp_path / "empty").mkdir()
    (tmp_path / "labels.csv").write_text("path,label\n")
    selection = selected(tmp_path)
    assert labels(selection) == ["a", "b"]
    assert "empty" in warning(selection, "without images")
    assert "a/part 1" in warning(selection, "Subfolders")
    assert warning(selection, "not from labels.csv")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((), "holds no images"),
        (("1.png",), "1 image and no class folder"),
        (("cats/",), "4 images and one folder, cats"),
        (("train/1.png", "test/1.png"), "images in test, train, but no class folders"),
        (("train/a/", "train/b/", "extra/"), "split folders train beside extra"),
        (("x/train/a/", "x/test/a/", "y/train/a/", "y/test/a/"), "several data sets, x, y"),
        (("data/train/a/", "data/test/a/", "plots/1.png"), "data has the splits"),
        (("train/a/", "test/a/"), "1 class, a"),
        (("test/a/", "test/b/"), "no training images"),
        (("a/1.png", "b/1.png"), "no test images"),
    ],
)
def test_an_unusable_or_ambiguous_layout_says_what_was_found(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        selected(tree(tmp_path, *files))


@pytest.mark.parametrize(
    ("name", "message"), [("a.zip", "unpack it"), ("a.xlsx", "CSV UTF-8"), ("a.png", "is no data set")]
)
def test_a_file_of_another_kind_is_told_what_to_become(tmp_path, name, message):
    (tmp_path / name).touch()
    with pytest.raises(UserError, match=message):
        selected(tmp_path / name)


def test_an_empty_path_does_not_mean_the_current_folder():
    with pytest.raises(UserError, match="No path is given"):
        selected("")


def test_too_many_classes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 2)
    with pytest.raises(UserError, match="3 classes, over the limit of 2"):
        selected(tree(tmp_path, "a/", "b/", "c/"))


@pytest.mark.parametrize("given", ["", "wrap/set", "wrap/set/split_zhou_X.json"])
@pytest.mark.parametrize("images", [".", "images", "caltech/101_Objects"])
def test_a_split_file_gives_order_names_and_novel_classes(tmp_path, given, images):
    coop(tmp_path / "wrap/set", images=images)
    selection = selected(tmp_path / given, val_shots=1, novel="half")
    assert [item.name for item in selection.classes] == ["sea Lake", "Forest", "AnnualCrop"]
    assert selection.novel == (2,)
    assert [sample.path.split("/")[-1] for sample in selection.val] == ["val0.png", "val1.png"]


def test_a_name_that_a_split_file_repeats_gives_two_labels_and_a_warning(tmp_path):
    selection = selected(coop(tmp_path, ("missile", "kite", "missile")))
    assert labels(selection) == ["missile #0", "kite", "missile #2"]
    assert '"missile"' in warning(selection, "same name")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a CoOp split file"),
        ('{"train": [["a.png", 0]], "test": []}', r"train\[0\]"),
        ('{"train": [], "test": []}', "lists no images"),
        ('{"train": [["a.png", 0, "a"]], "test": [["b.png", 0, "b"]]}', 'label 0 both "a" and "b"'),
        ('{"train": [["a.png", 0, "a"]], "test": [["b.png", 1, "b"]]}', "None of the images"),
    ],
)
def test_a_bad_split_file_is_refused(tmp_path, text, message):
    (tmp_path / "split_zhou_X.json").write_text(text)
    with pytest.raises(UserError, match=message):
        selected(tmp_path)


def test_two_split_files_are_not_chosen_between(tmp_path):
    (coop(tmp_path) / "split_mine.json").write_text("{}")
    with pytest.raises(UserError, match=r"split_mine\.json, split_zhou_X\.json"):
        selected(tmp_path)
