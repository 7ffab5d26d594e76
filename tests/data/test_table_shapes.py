"""Labels in tables as other tools write them."""

import json
from pathlib import Path

import pyarrow.parquet
import pytest

from ipo_tui.data.catalog import Hints
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.text_files import decoded
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import silent
from tests.data.colours import swatch
from tests.data.trees import labels, reasons, selected, tree

PETS = ["cat", "dog"]
ROWS = [(number, PETS[number % 2]) for number in range(1, 7)]


def lines(header, row):
    return "\n".join([header] * bool(header) + [row(*each) for each in ROWS])


def task(number, *choices):
    result = [{"from_name": "kind", "type": "choices", "value": {"choices": list(choices)}}]
    return {
        "id": number,
        "data": {"image": f"/data/upload/3/{number}.png"},
        "annotations": [{"result": result}],
        "predictions": [{"result": [{"value": {"choices": ["wrong"]}}]}],
    }


SHAPES = {
    "ids.csv": lines("id,breed", lambda n, pet: f"{n},{pet}"),
    "numbers.csv": "```csv\n" + lines("id,breed", lambda n, pet: f"0{n}.0,\x1b[1m{pet}\x1b[0m") + "\n```",
    "floats.json": json.dumps({"classes": PETS, "labels": {n: n % 2 / 1 for n, _ in ROWS}}),
    "array.jsonl": json.dumps(
        [{"file": f"{n}.png", "label": x, "age": float("nan")} for n, x in ROWS], indent=1
    ),
    "measured.csv": lines(",photo,weight,species", lambda n, pet: f"{n % 6 + 1},{n}.png,{n % 2}.5,{pet}"),
    "one-hot.csv": lines("filename, cat, dog", lambda n, pet: f"{n}.png, {1 - n % 2}, {n % 2}"),
    "floats.csv": lines("image,cat,dog,bird", lambda n, pet: f"{n},{1 - n % 2}.0,{n % 2}.0,0.0"),
    "studio.csv": lines(
        "annotator,choice,id,image", lambda n, pet: f"1,{pet},{7 - n},/data/upload/3/{n}.png"
    ),
    "lists.csv": lines("file,tags", lambda n, pet: f"{n}.png,['{pet}']"),
    "list.txt": "# pets\n" + lines("", lambda n, pet: f"{n}.png {pet}"),
    "reversed.txt": lines("", lambda n, pet: f"{pet}\t{n}.png"),
    "metadata.jsonl": lines("", lambda n, pet: json.dumps({"file_name": f"{n}.png", "label": pet})),
    "lines.json": lines("", lambda n, pet: json.dumps({"file_name": f"{n}.png", "label": pet})),
    "labels.json": json.dumps({"classes": PETS, "labels": {n: n % 2 for n, _ in ROWS}}),
    "scored.json": json.dumps(
        {"classes": None, "labels": {n: {"label": x, "confidence": 1} for n, x in ROWS}}
    ),
    "mapping.json": json.dumps({f"{n}.png": pet for n, pet in ROWS}),
    "by-class.json": json.dumps({pet: [f"{n}.png" for n, own in ROWS if own == pet] for pet in PETS}),
    "samples.json": json.dumps(
        {"samples": [{"filepath": f"{n}.png", "truth": {"label": x}} for n, x in ROWS]}
    ),
    "studio.json": json.dumps([task(*each) for each in ROWS], indent=2),
}


def images(folder):
    return tree(folder, *(f"{number}.png" for number, _ in ROWS))


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def read(path, **hints):
    return {entry[:3] for entry in read_catalog(str(path), silent, hints=Hints(**hints)).entries}


def expected(folder, split=None):
    return {(f"{folder}/{number}.png", pet, split) for number, pet in ROWS}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_labels_from_the_file_or_its_folder(tmp_path, name):
    images(tmp_path / "photos")
    write(tmp_path / "notes.txt", "taken in May")
    assert read(write(tmp_path / name, SHAPES[name])) == read(tmp_path) == expected("photos")


@pytest.mark.parametrize(
    ("shape", "table", "folder"),
    [
        ("one-hot.csv", "{}/_classes.csv", "{}"),
        ("labels.json", "{}/labels.json", "{}/data"),
        ("ids.csv", "{}Labels.csv", "{}_images"),
        ("list.txt", "meta/{}.txt", "images/{}"),
    ],
)
def test_each_split_may_have_its_own_table_and_repeat_the_others_names(tmp_path, shape, table, folder):
    splits = {"train": "train", "valid": "val", "test": "test"}
    for word in splits:
        images(tmp_path / folder.format(word))
        write(tmp_path / table.format(word), SHAPES[shape])
    assert read(tmp_path) == {
        x for word, split in splits.items() for x in expected(folder.format(word), split)
    }


def test_a_competitions_test_list_and_sample_submission_label_nothing(tmp_path):
    images(tmp_path / "train"), images(tmp_path / "test")
    write(tmp_path / "train.csv", SHAPES["ids.csv"])
    write(tmp_path / "test.csv", lines("id,site", lambda n, _: f"{n},{n % 2}"))
    write(tmp_path / "sample_submission.csv", lines("id,breed", lambda n, _: f"{n},cat"))
    assert read(tmp_path) == expected("train")


def test_a_split_column_tells_which_folder_a_bare_name_is_in(tmp_path):
    images(tmp_path / "train"), images(tmp_path / "test")
    rows = [
        lines("id,label,usage", lambda n, pet, split=split: f"{n},{pet},{split}")
        for split in ("train", "test")
    ]
    assert read(write(tmp_path / "all.csv", "\n".join(rows))) == expected("train", "train") | expected(
        "test", "test"
    )


def test_images_may_be_spread_over_folders(tmp_path):
    tree(tmp_path, *(f"part {number // 5}/{number}.png" for number, _ in ROWS))
    assert len(read(write(tmp_path / "a.csv", SHAPES["ids.csv"]))) == 6


def test_two_exports_are_one_if_they_agree(tmp_path):
    images(tmp_path / "photos")
    for name in ("studio.csv", "studio.json"):
        write(tmp_path / name, SHAPES[name])
    assert read(tmp_path) == expected("photos")
    write(tmp_path / "studio.csv", SHAPES["studio.csv"].replace("dog", "fox"))
    with pytest.raises(UserError, match=r"studio\.csv, studio\.json, and each may list"):
        read(tmp_path)


def test_doubt_about_a_column_is_settled_by_a_flag(tmp_path):
    table = write(images(tmp_path) / "a.csv", lines("a,b,pet,coat", lambda n, x: f"{n},{7 - n},{x},c{n % 3}"))
    with pytest.raises(UserError, match=r"columns a, b of a\.csv each name files.*--image-column"):
        selected(table)
    with pytest.raises(UserError, match=r"columns pet, coat of a\.csv.*--label-column"):
        selected(table, image_column="a")
    with pytest.raises(UserError, match='--label-column is "cot"; choose one of'):
        selected(table, image_column="a", label_column="cot")
    assert labels(selected(table, image_column="A", label_column="coat")) == ["c0", "c1", "c2"]
    assert ("6.png", "dog", None) in read(tmp_path, image_column="b", label_column="3")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", SHAPES["one-hot.csv"] + "\n7.png,1,1"),
        *(
            ("a.csv", f"{SHAPES['ids.csv']}\n7,{x}")
            for x in ("cat|bird", '"cat, dog"', "cat dog", "\"['a','b']\"")
        ),
        ("a.json", json.dumps([*(task(*each) for each in ROWS), task(7, "cat", "dog")])),
    ],
)
def test_an_image_with_several_labels_is_skipped_by_name(tmp_path, name, text):
    selection = selected(write(tree(images(tmp_path), "7.png") / name, text))
    assert (labels(selection), reasons(selection)) == (PETS, {"7.png": "several labels"})


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "NaN", "NULL", "n/a", "unlabeled"])
def test_what_stands_for_an_empty_cell_is_no_class(tmp_path, cell):
    selection = selected(write(tree(images(tmp_path), "7.png") / "a.csv", f"{SHAPES['ids.csv']}\n7,{cell}"))
    assert (labels(selection), reasons(selection)) == (PETS, {"7.png": f'no label, only "{cell}"'})


def test_a_number_is_one_label_however_it_is_written(tmp_path):
    text = lines("path,label", lambda n, _: f"{n}.png,{['1', '1.0', '01', '10', '10.0', '10'][n - 1]}")
    selection = selected(write(images(tmp_path) / "a.csv", text))
    assert (labels(selection), selection.found) == (["1", "10"], (3, 3))


def test_parquet_shards_are_unpacked_with_their_class_names(tmp_path):
    picture = swatch(tmp_path / "a.png").read_bytes()
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": PETS}}}})}
    (data := tmp_path / "set" / "data").mkdir(parents=True)
    for shard in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        rows = [{"image": {"bytes": picture, "path": "../../x.png"}, "label": label} for label in (0, 1, -1)]
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows, metadata=metadata), data / f"{shard}.parquet"
        )
    selection = selected(data.parent)
    assert (labels(selection), len(selection.train), len(selection.test)) == (PETS, 4, 2)
    unpacked = Path(selection.test[0].path)
    assert unpacked.read_bytes() == picture
    (data / "test-00000-of-00001.parquet").write_text("version https://git-lfs")
    with pytest.raises(UserError, match=r"Cannot read test-00000-of-00001\.parquet as Parquet"):
        selected(data.parent)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_short_texts_with_few_accents_are_decoded_rightly(encoding):
    for word in ("crème brûlée", "Größe", "naïve", "jalapeño", "5 €", "“it’s”", "10 µm", "œuf", "Ærø", "é"):
        for text in (f"{word}\n", f"path,label\na.png,{word}\n"):
            assert decoded(text.encode(encoding), "a.csv") == text


def test_an_accent_at_the_end_of_a_long_file_counts():
    text = "a.png,dog\n" * 30_000 + "b.png,café\n"
    assert decoded(text.encode("cp1252"), "a.csv") == text


def test_what_is_no_text_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"a\.csv is not text"):
        decoded(swatch(tmp_path / "a.png").read_bytes(), "a.csv")


def test_a_json_file_may_hold_a_list_for_each_split(tmp_path):
    images(tmp_path / "train"), images(tmp_path / "test")
    records = [{"file": f"{number}.png", "label": pet} for number, pet in ROWS]
    table = write(tmp_path / "a.json", json.dumps({"train": records, "test": records}))
    assert read(table) == expected("train", "train") | expected("test", "test")


def test_labels_are_not_guessed_from_one_of_several_linked_lists(tmp_path):
    listed = [{"id": number, "file_name": f"{number}.png", "license": number % 2} for number, _ in ROWS]
    boxes = [{"image_id": number, "category_id": 0} for number, _ in ROWS]
    with pytest.raises(UserError, match="over the lists images, annotations"):
        read(write(images(tmp_path) / "a.json", json.dumps({"images": listed, "annotations": boxes})))


def test_columns_without_names_are_no_classes(tmp_path):
    with pytest.raises(UserError, match=r"columns 2, 3 of a\.txt may each hold the labels"):
        read(write(images(tmp_path) / "a.txt", lines("", lambda n, _: f"{n}.png {n % 2} {n // 4}")))


def test_notes_beside_unlabelled_images_are_no_manifest(tmp_path):
    write(images(tmp_path) / "camera.json", '{"lens": 1, "iso": 200}')
    assert len(selected(tmp_path, classes="cat,dog").unlabelled) == 6
