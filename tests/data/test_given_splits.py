"""A split that the data brings is kept, wherever it is written."""

import json

import pytest

from ipo_tui.errors import UserError
from tests.data.trees import catalog, listed, written

PETS = {number: ("cat", "dog")[number % 2] for number in range(10)}
SIDES = {"train": range(6), "test": range(6, 10)}
ROWS = [(number, PETS[number], side) for side, numbers in SIDES.items() for number in numbers]
EXPECTED = {number: side for number, _, side in ROWS}


def sides(dataset):
    return {int(entry.path[-5]): entry.split for entry in catalog(dataset).entries}


def class_folders(folder):
    return listed(folder, *(f"images/{pet}/{number}.png" for number, pet in PETS.items()))


def labelled_table(folder):
    listed(folder, *(f"images/{number}.png" for number in PETS))
    return written(folder / "labels.csv", "image,label", *(f"{n}.png,{pet}" for n, pet in PETS.items()))


@pytest.mark.parametrize(
    ("header", "train", "test"),
    [
        ("is_training_image", "1", "0"),
        ("isTest", "False", "True"),
        ("is_test", "", "x"),
        ("train,test", "1,0", "0,1"),
        ("Usage", "Training", "PrivateTest"),
        ("split", "train_a", "test_seen"),
    ],
)
def test_a_column_may_give_the_split_in_flags_or_other_words(tmp_path, header, train, test):
    rows = (f"{number}.png,{pet},{train if side == 'train' else test}" for number, pet, side in ROWS)
    assert sides(written(labelled_table(tmp_path), f"image,label,{header}", *rows)) == EXPECTED


def test_a_column_of_splits_with_an_unknown_word_is_refused(tmp_path):
    rows = (f"{number}.png,{pet},{side.replace('test', 'holdout')}" for number, pet, side in ROWS)
    with pytest.raises(UserError, match='line 8 has the split "holdout"'):
        sides(written(labelled_table(tmp_path), "image,label,stage", *rows))


def test_a_class_called_train_and_a_check_called_valid_are_no_split(tmp_path):
    rows = (f"{number}.png,{number % 2},{1 - number % 2}" for number in PETS)
    assert catalog(written(labelled_table(tmp_path), "image,car,train", *rows)).labels == ["car", "train"]
    rows = (f"{number}.png,{pet},{number > 0}" for number, pet in PETS.items())
    assert set(sides(written(tmp_path / "labels.csv", "image,label,is_valid", *rows)).values()) == {None}


@pytest.mark.parametrize("form", ["{side}/{n}.png", "data/{side}2017/x/{n}.png", "all/{side}_{n}.png"])
@pytest.mark.parametrize("bare", [False, True])
def test_the_paths_in_a_table_may_give_the_split(tmp_path, form, bare):
    paths = {form.format(side=side, n=number): pet for number, pet, side in ROWS}
    rows = (f"{path.rpartition('/')[2] if bare else path},{pet}" for path, pet in paths.items())
    assert sides(written(listed(tmp_path, *paths) / "a.csv", "image,label", *rows)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("{side}.txt", "images/{pet}/{n}.png"),
        ("meta/{side}.txt", "{pet}/{n}"),
        ("ImageSets/Main/{side}.txt", "{n}"),
        ("{side}_list.txt", "{pet}/{n}.png 0"),
        ("{side}.csv", "{n}.png,{pet}"),
    ],
)
@pytest.mark.parametrize("listed_sides", [("train", "test"), ("test",)])
def test_lists_beside_class_folders_give_the_split(tmp_path, name, line, listed_sides):
    class_folders(tmp_path)
    for side in listed_sides:
        written(tmp_path / name.format(side=side), *(line.format(n=n, pet=PETS[n]) for n in SIDES[side]))
    assert sides(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    "files",
    [
        {"notes.csv": ["image,split", *(f"{n}.png,{side}" for n, _, side in ROWS)]},
        {"splits.json": [json.dumps({side: [f"{n}.png" for n in own] for side, own in SIDES.items()})]},
        {
            "images.txt": [f"{n + 1} {pet}/{n}.png" for n, pet in PETS.items()],
            "train_test_split.txt": [f"{n + 1} {int(side == 'train')}" for n, _, side in ROWS],
        },
        {
            f"labels/{side}{fold}.txt": [
                f"{PETS[n]}/{n}.png" for n in (own if fold == 1 else set(PETS) - set(own))
            ]
            for side, own in SIDES.items()
            for fold in range(1, 11)
        },
    ],
)
def test_annotations_beside_class_folders_give_the_split(tmp_path, files):
    for name, lines in files.items():
        written(tmp_path / name, *lines)
    assert sides(class_folders(tmp_path)) == EXPECTED


@pytest.mark.parametrize("line", ["{n}.png", "{n}.png {pet}"])
def test_lists_beside_a_table_of_all_labels_give_the_split(tmp_path, line):
    table = labelled_table(tmp_path)
    for side, numbers in SIDES.items():
        written(tmp_path / f"{side}.txt", *(line.format(n=n, pet=PETS[n]) for n in numbers))
    assert sides(tmp_path) == sides(table) == EXPECTED


def test_files_of_boxes_give_the_split_of_a_table_that_labels_their_images(tmp_path):
    labelled_table(tmp_path)
    for side, numbers in SIDES.items():
        images = [{"id": number, "file_name": f"{number}.png"} for number in numbers]
        boxes = [{"image_id": number, "category_id": 1, "bbox": [0, 0, 1, 1]} for number in numbers]
        written(
            tmp_path / f"annotations/instances_{side}.json",
            json.dumps({"images": images, "annotations": boxes}),
        )
    assert sides(tmp_path) == EXPECTED


def test_ids_of_test_images_that_are_not_here_name_no_training_image(tmp_path):
    listed(tmp_path, *(f"train/{number}.png" for number in PETS))
    written(tmp_path / "train.csv", "id,label", *(f"{n},{pet}" for n, pet in PETS.items()))
    written(tmp_path / "test.csv", "id", *range(4))
    assert set(sides(tmp_path).values()) == {None}


@pytest.mark.parametrize("name", ["test_list.mat", "lists/split.xlsx"])
def test_a_split_that_cannot_be_read_is_not_replaced(tmp_path, name):
    with pytest.raises(UserError, match=f"{name} seems to hold the split"):
        sides(listed(class_folders(tmp_path), name))


def test_a_fault_in_a_table_of_splits_is_not_passed_over(tmp_path):
    written(tmp_path / "notes.csv", "image,split", "0.png,train", "1.png,tset")
    with pytest.raises(UserError, match='has the split "tset"'):
        sides(class_folders(tmp_path))
