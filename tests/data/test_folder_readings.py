"""Folders that look like classes and are none."""

import pytest

from ipo_tui.errors import UserError
from tests.data.trees import labels, reasons, selected, tree, warning

PETS = ("cat", "dog")


def counts(selection):
    return labels(selection), len(selection.train), len(selection.test)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Pets Training Data", "Pets Test Data"),
        ("train2017", "val2017"),
        ("petsTrain", "test"),
        ("train/Photo", "test/Sketch"),
        ("train/data/images", "test/data/images"),
    ],
)
def test_a_split_is_known_by_a_word_of_its_name(tmp_path, train, test):
    tree(tmp_path, *(f"{split}/{pet}/" for split in (train, test) for pet in PETS), "seg_pred/seg_pred/1.png")
    selection = selected(tmp_path)
    assert counts(selection) == (["cat", "dog"], 8, 8)
    assert reasons(selection) == {"seg_pred/seg_pred/1.png": "no label"}


def test_a_class_may_have_a_splits_word_in_its_name(tmp_path):
    names = ["bullet_train", "invalid", "test_tube", "valid"]
    assert labels(selected(tree(tmp_path, *(f"{name}/" for name in names)))) == names


@pytest.mark.parametrize(
    "name", ["no_label", "_unlabeled", "Unlabelled images", "to sort", "NaN", "test", "test1"]
)
def test_a_folder_of_unlabelled_images_is_no_class_unless_it_is_listed(tmp_path, name):
    tree(tmp_path, "cat/", "dog/", f"{name}/1.png")
    selection = selected(tmp_path)
    assert (labels(selection), reasons(selection)) == (["cat", "dog"], {f"{name}/1.png": "no label"})
    assert name in labels(selected(tmp_path, classes=f"cat,dog,{name}"))


@pytest.mark.parametrize(
    "rest", ["test/test/", "test/unknown/", "test/images/", "train/unsorted/", "unlabeled/"]
)
def test_unlabelled_images_in_or_beside_splits_are_skipped(tmp_path, rest):
    selection = selected(tree(tmp_path, "train/cat/", "train/dog/", rest))
    assert labels(selection) == ["cat", "dog"]
    assert sorted(reasons(selection)) == [f"{rest}{number}.png" for number in range(4)]


def test_a_class_that_may_be_the_unsorted_rest_gets_a_warning(tmp_path):
    assert "misc" in warning(selected(tree(tmp_path, "cat/", "misc/")), "if its images have no label")


@pytest.mark.parametrize("pattern", ["{}/{}/", "{}/images/{}/", "train/{}/{}/"])
def test_two_levels_that_may_be_the_classes_are_both_named_and_either_can_be_chosen(tmp_path, pattern):
    tree(tmp_path, *(pattern.format(domain, pet) for domain in ("Art", "Photo") for pet in PETS))
    with pytest.raises(UserError, match="may be Art, Photo, or else cat, dog"):
        selected(tmp_path)
    for names in (["cat", "dog"], ["Art", "Photo"]):
        selection = selected(tmp_path, classes=",".join(names))
        assert (labels(selection), selection.found) == (names, (8, 8))


def test_sorted_images_beside_a_flat_folder_do_not_make_two_classes(tmp_path):
    with pytest.raises(UserError, match="may be camera, done, or else cat, dog"):
        selected(tree(tmp_path, "done/cat/", "done/dog/", "camera/"))


def test_batches_inside_classes_leave_no_doubt(tmp_path):
    tree(tmp_path, *(f"{pet}/day {day}/" for pet in PETS for day in (1, 2)))
    assert labels(selected(tmp_path)) == ["cat", "dog"]


def test_numbers_are_one_class_by_value_and_not_by_digits(tmp_path):
    tree(tmp_path, "train/01/", "train/1.0/", "train/10/", "train/-1/", "test/1/", "test/010/")
    selection = selected(tmp_path)
    assert dict(zip(labels(selection), selection.found, strict=True)) == {"-1": 4, "01": 12, "10": 8}


@pytest.mark.parametrize("split", ["val", "test"])
def test_splits_that_share_no_class_are_refused(tmp_path, split):
    with pytest.raises(UserError, match=f"share no class: train has cat, dog, and {split} has 0, 1"):
        selected(tree(tmp_path, "train/cat/", "train/dog/", f"{split}/0/", f"{split}/1/"))
