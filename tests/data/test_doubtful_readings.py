"""Inputs that can be read in a wrong way that looks right."""

import json

import numpy as np
import pytest
from PIL import Image

from ipo_tui.data.class_files import read_classes
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName
from tests.data.test_prompt_files import read
from tests.data.trees import labels, reasons, selected, tree, warning

PETS = ["cat", "dog"]
FILES = [f"{n}.png" for n in range(12)]
LABELS = PETS * 6


def listed(folder, name, text):
    tree(folder, *(f"data/{file}" for file in FILES))
    (folder / name).write_text(text, encoding="utf-8")
    return selected(folder)


def table(header, row):
    return "\n".join([header, *(f"{file},{row(n)}" for n, file in enumerate(FILES))])


def read_as(selection):
    samples = (*selection.train, *selection.test)
    return {each.path.rpartition("/")[2]: labels(selection)[each.label] for each in samples}


@pytest.mark.parametrize("name", ["unlabeled_pool", "not yet labelled", "images to label"])
def test_a_folder_that_says_it_has_no_labels_is_skipped(tmp_path, name):
    assert labels(selected(tree(tmp_path, "cat/", "dog/", f"{name}/"))) == PETS


def test_working_folders_are_no_classes_unless_they_are_listed_and_things_are(tmp_path):
    things, others = (
        ["camera", "cat", "old car", "swimming pool"],
        ["cat - Copy", "New folder (2)", "pending"],
    )
    tree(tmp_path, *(f"{name}/" for name in things + others))
    selection = selected(tmp_path)
    assert labels(selection) == things
    assert {path.partition("/")[0] for path in reasons(selection)} == set(others)
    assert "pending" in labels(selected(tmp_path, classes="cat,pending"))


def test_a_folder_that_a_list_of_classes_leaves_out_is_named(tmp_path):
    selection = selected(tree(tmp_path, "cat/", "dog/", "sin etiquetar/"), classes="cat,dog")
    assert "sin etiquetar" in warning(selection, "leaves out")


def test_a_second_copy_of_the_classes_is_no_class(tmp_path):
    with pytest.raises(UserError, match="may be cat, dog, pets, or else cat, dog"):
        selected(tree(tmp_path, "cat/", "dog/", "pets/cat/", "pets/dog/"))


@pytest.mark.parametrize("form", ["{split}_{pet}/", "{pet}-{split}/"])
def test_folders_may_name_both_split_and_class(tmp_path, form):
    tree(tmp_path, *(form.format(split=split, pet=pet) for split in ("train", "test") for pet in PETS))
    selection = selected(tmp_path)
    assert labels(selection) == PETS
    assert ["test" in each.path for each in selection.test] == [True] * 8


@pytest.mark.parametrize(("stem", "classes"), [("skin_images_part", PETS), ("grade", ["grade_0", "grade_1"])])
def test_a_table_goes_before_folders_that_only_store_images(tmp_path, stem, classes):
    tree(tmp_path, *(f"{stem}_{n // 6}/{file}" for n, file in enumerate(FILES)))
    (tmp_path / "meta.csv").write_text(table("image,dx", LABELS.__getitem__))
    assert labels(selected(tmp_path)) == classes


@pytest.mark.parametrize(
    "document",
    [
        {"image": FILES, "label": LABELS},
        {"image": dict(enumerate(FILES)), "label": dict(enumerate(LABELS))},
        {"columns": ["image", "label"], "data": list(zip(FILES, LABELS, strict=True))},
        {
            "classes": PETS,
            "labels": {"x": None} | {n: {"label": n % 2, "confidence": 0.9} for n in range(12)},
        },
        [
            {"image": file, "annotations": [{"choices": [pet], "prediction": {"choices": ["cat"]}}]}
            for file, pet in zip(FILES, LABELS, strict=True)
        ],
    ],
)
def test_json_of_data_frames_and_labelling_tools(tmp_path, document):
    selection = listed(tmp_path, "labels.json", json.dumps(document))
    assert read_as(selection) == dict(zip(FILES, LABELS, strict=True))


def test_a_flag_for_the_split_is_no_class(tmp_path):
    selection = listed(tmp_path, "a.csv", table("image,target,is_valid", lambda n: f"{n % 2},{n > 8}"))
    assert labels(selection) == ["0", "1"]
    assert {each.path for each in selection.test} == {f"data/{n}.png" for n in (9, 10, 11)}


def test_captions_are_no_classes(tmp_path):
    with pytest.raises(UserError, match="no column of labels"):
        listed(tmp_path, "metadata.csv", table("file_name,text", lambda n: f"{n} cats"))


def test_a_spreadsheets_errors_are_no_classes_in_any_language(tmp_path):
    cells = ["#WERT!", "#N/B", "#SPILL!", *LABELS]
    selection = listed(tmp_path, "a.csv", table("image,label", cells.__getitem__))
    assert (labels(selection), len(reasons(selection))) == (PETS, 3)


@pytest.mark.parametrize(
    "text",
    ['{"1": "dog", "0": "cat"}', '{"dog": 1, "cat": 0}', '["cat", "dog"]', "1 dog\n0 cat", "name\ncat\ndog"],
)
def test_names_for_numbers(tmp_path, text):
    (tmp_path / "names").write_text(text)
    named, _ = read_classes(str(tmp_path / "names")).onto([ClassName(x, x) for x in "01"])
    assert [each.name for each in named] == PETS


@pytest.mark.parametrize(
    "text", ["1: a {}", "1 - a {}", "1\ta {}", "a {},,", "“a {}”,", "| n | prompt |\n|---|---|\n| 1 | a {} |"]
)
def test_what_lists_put_around_a_prompt_is_dropped(text):
    assert read(text) == [("a <CLASS>",)]


@pytest.mark.parametrize(("kind", "white", "mark"), [("uint16", 4095, 65535), ("float32", 1, -9999)])
def test_a_dead_column_does_not_set_the_range(tmp_path, kind, white, mark):
    for number, pet in enumerate(LABELS):
        values = (np.random.default_rng(number).random((32, 32)) * white).astype(kind)
        values[:, 3] = mark
        (tmp_path / pet).mkdir(exist_ok=True)
        Image.fromarray(values).save(tmp_path / pet / f"{number}.tif")
    assert selected(tmp_path).pixels.pixel_range == (0, white)
