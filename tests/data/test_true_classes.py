"""No class is invented or lost, and the advice of a refusal works."""

import json
from collections import Counter

import pytest

from ipo_tui.data.class_files import read_classes
from ipo_tui.data.readers.layouts import has_columns_to_choose
from ipo_tui.data.spelling import natural
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName
from tests.data.trees import catalog, labels, listed, reasons, selected, tree, warning, written

PETS = ["cat", "dog"]


def table(folder, header, cells, encoding="utf-8"):
    listed(folder, *(f"images/{number}.png" for number in range(len(cells))))
    rows = (f"{number}.png,{cell}" for number, cell in enumerate(cells))
    return written(folder / "a.csv", f"image,{header}", *rows, encoding=encoding)


def counts(found):
    return Counter(entry.label for entry in found.entries)


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("label", ["orange", "juice", "orange juice"]),
        ("labels", ["orange", "juice", "orange juice"]),
        ("class", ["red", "green", "light", "red light", "green light"]),
        ("tags", ["red car", "blue car", "red bus", "blue bus"]),
    ],
)
def test_a_name_that_is_made_of_other_names_is_a_class(tmp_path, column, names):
    assert counts(catalog(table(tmp_path, column, names * 3))) == dict.fromkeys(names, 3)


@pytest.mark.parametrize(
    ("column", "single", "several"),
    [
        ("tags", ["cloudy", "haze"], ["clear primary", "clear primary water", "haze primary"]),
        ("target", ["0", "7"], ["0 7", "16 0"]),
        ("label", ["scab", "leaf_spot"], ["scab leaf_spot", "rust leaf_spot"]),
    ],
)
def test_tags_that_spaces_separate_make_no_classes(tmp_path, column, single, several):
    found = catalog(table(tmp_path, column, (single + several) * 3), tags=False)
    assert (counts(found), set(reasons(found).values())) == (dict.fromkeys(single, 3), {"several labels"})
    assert catalog(tmp_path / "a.csv").labels == sorted({*" ".join(single + several).split()}, key=natural)


def test_a_label_that_the_classes_list_is_one_whatever_it_looks_like(tmp_path):
    source = table(tmp_path, "label", ["cat", "dog", "NA", "cat|dog"])
    assert catalog(source, labels=frozenset({"na", "catdog"})).labels == ["cat", "cat|dog", "dog", "NA"]


@pytest.mark.parametrize("sign", ["|", " | ", ";", ", "])
@pytest.mark.parametrize("parts", [("a", "b"), ("cat", "asleep"), ("cat", "dog")])
def test_a_name_with_a_separator_is_a_class_unless_its_parts_are_classes(tmp_path, sign, parts):
    names = [*PETS, sign.join(parts)]
    classes = set(PETS if list(parts) == PETS else names)
    assert set(catalog(listed(tmp_path / "a", *(f"{name}/1.png" for name in names))).labels) == classes
    assert set(catalog(table(tmp_path / "b", "label", [f'"{name}"' for name in names] * 3)).labels) == classes


def test_a_table_that_lists_labels_with_a_sign_has_no_class_with_that_sign(tmp_path):
    assert catalog(table(tmp_path, "label", [*PETS, "cat|dog", "fox|owl"] * 3), tags=False).labels == PETS


def test_only_a_table_that_lists_images_has_columns_to_choose(tmp_path):
    folders = listed(tmp_path / "a", "cat/1.png", "dog/2.png")
    written(folders / "notes.txt", "taken in May")
    written(folders / "classes.csv", "label,name", "cat,a cat", "dog,a dog")
    assert not has_columns_to_choose(str(folders))
    assert catalog(folders, label_column="inherited").labels == PETS
    source = table(tmp_path / "b", "coat", PETS)
    assert [has_columns_to_choose(str(each)) for each in (source, source.parent)] == [True, True]


def test_case_and_separators_make_no_class_but_signs_and_letters_do(tmp_path):
    cells = ["Sea_Lake", "sea lake", "sea-lake", "OK", "ok", "A", "a", "Aa", "AA", "A+", "A-"]
    found = catalog(table(tmp_path, "label", cells))
    assert counts(found) == {"Sea_Lake": 3, "OK": 2} | dict.fromkeys(cells[5:], 1)


@pytest.mark.parametrize("name", ["#recycle", "@Recycle", "#snapshot", "@Recently-Snapshot", "lost+found"])
def test_a_drives_own_folder_is_no_class_in_folders_or_tables(tmp_path, name):
    paths = [f"{folder}/1.png" for folder in ("recycle", "trash", name)]
    assert catalog(listed(tmp_path, *paths)).labels == ["recycle", "trash"]
    source = written(tmp_path / "a.csv", "path,label", *(f"{path},{path[:-6]}" for path in paths))
    assert catalog(source).labels == ["recycle", "trash"]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{title}\ncat\ndog"
            for title in ("name", "label", "Class Name", '"category"', "Klasse", "# pets")
        ),
        "name,,\ncat,,\ndog,,",
        "id,label\n0,cat\n1,dog",
        "index;category\n0;cat\n1;dog",
    ],
)
def test_the_header_of_a_classes_file_is_no_class(tmp_path, text):
    assert [each.name for each in read_classes(str(written(tmp_path / "a.csv", text))).alone()] == PETS


def test_a_first_line_that_the_data_has_as_a_label_is_no_header(tmp_path):
    given = read_classes(str(written(tmp_path / "a.txt", "label", "cap")))
    assert given.onto([ClassName(x, x) for x in ("cap", "label")])[1] == []
    assert [each.name for each in given.onto([ClassName(x, x) for x in "01"])[0]] == ["label", "cap"]


@pytest.mark.parametrize(
    ("encoding", "names", "chosen"),
    [
        ("gbk", ["苹果", "香蕉", "橙子"], "GB18030"),
        ("cp949", ["플라스틱", "유리", "종이"], "CP949"),
        ("cp932", ["りんご", "バナナ"], "cp932|SHIFT_JIS"),
        ("cp1251", ["стекло", "бумага"], "Windows-1251"),
        ("koi8-r", ["кошка", "собака"], "KOI8-R"),
        ("cp1254", ["kırmızı", "yeşil"], "Windows-1254"),
        ("cp1252", ["città", "pêche"], "Windows-1252"),
    ],
)
def test_labels_in_a_legacy_encoding_are_read_and_the_encoding_is_named(tmp_path, encoding, names, chosen):
    found = catalog(table(tmp_path, "label", names * 8, encoding))
    assert set(found.labels) == set(names)
    named = warning(found, "a.csv is read as").split()[4].rstrip(";")
    assert named.lower() in chosen.lower().split("|")
    given = read_classes(str(written(tmp_path / "classes.txt", *names, encoding=encoding)))
    assert ([each.label for each in given.alone()], named in warning(given, "is read as")) == (names, True)


def test_utf8_is_not_remarked_on(tmp_path):
    assert catalog(table(tmp_path, "label", ["猫", "~{ab~}"])).warnings == []


@pytest.mark.parametrize("unsure", ["-1.0", "-1", "?"])
def test_an_uncertain_flag_skips_its_image_and_no_other(tmp_path, unsure):
    found = catalog(table(tmp_path, "cat,dog", ["1.0,", "0.0,1.0"] * 3 + [f"1.0,{unsure}"]))
    assert counts(found) == {"cat": 3, "dog": 3}
    assert "uncertain" in reasons(found)["images/6.png"]


@pytest.mark.parametrize(("on", "off"), [("1", "-1"), ("yes", "no"), ("X", "")])
def test_flags_may_say_yes_and_no_in_other_ways(tmp_path, on, off):
    assert counts(catalog(table(tmp_path, "cat,dog", [f"{on},{off}", f"{off},{on}"] * 3))) == {
        "cat": 3,
        "dog": 3,
    }


def test_a_spreadsheet_in_a_folder_is_named_and_its_csv_is_then_read(tmp_path):
    source = table(tmp_path, "label", PETS * 2)
    text = source.read_text()
    source.rename(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match=r'a\.xlsx is a spreadsheet; save it as "CSV UTF-8"'):
        catalog(tmp_path)
    source.write_text(text)
    assert (catalog(tmp_path).labels, catalog(tmp_path).warnings) == (PETS, [])


def test_stores_of_images_beside_a_spreadsheet_are_no_classes(tmp_path):
    with pytest.raises(UserError, match=r"labels\.ods is a spreadsheet"):
        catalog(listed(tmp_path, "images_1/1.png", "images_2/2.png", "labels.ods"))


@pytest.mark.parametrize("given", ["", "a.csv"])
def test_an_archive_that_may_hold_a_tables_images_is_named(tmp_path, given):
    written(listed(tmp_path, "images.tar.gz") / "a.csv", "image,label", "1.png,cat", "2.png,dog")
    with pytest.raises(UserError, match=r"images\.tar\.gz is an archive; unpack it"):
        catalog(tmp_path / given)


def test_an_archive_beside_classes_is_named_unless_it_is_unpacked(tmp_path):
    found = catalog(listed(tmp_path, "cat/1.png", "dog/1.png", "cat.zip", "bird.zip"))
    assert warning(found, "archive").startswith("bird.zip")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_web_addresses_are_refused_with_advice_that_works(tmp_path, name):
    rows = [{"url": f"https://example.invalid/p/{n}.png?s=1", "label": PETS[n % 2]} for n in range(4)]
    lines = map(json.dumps, rows) if "json" in name else ["url,label", *(",".join(x.values()) for x in rows)]
    written(tmp_path / name, *lines)
    with pytest.raises(UserError, match=r"web addresses, .* not fetched\. Download the images into a folder"):
        catalog(tmp_path)
    found = catalog(listed(tmp_path, *(f"photos/{n}.png" for n in range(3))))
    assert (counts(found), set(reasons(found).values())) == ({"cat": 2, "dog": 1}, {"not downloaded"})


BOXES = {
    "Annotations/0.xml": "<annotation><object><name>cat</name><bndbox></bndbox></object></annotation>",
    "annotations.xml": '<annotations><image name="0.png"><box label="cat" xtl="0"/></image></annotations>',
    "images/0.json": json.dumps({"shapes": [{"label": "cat", "shape_type": "rectangle"}]}),
    "images/_annotations.coco.json": json.dumps(
        {
            "images": [{"id": 0, "file_name": "0.png"}],
            "annotations": [{"category_id": 1, "bbox": [0, 0, 1, 1]}],
        }
    ),
    "boxes.csv": "filename,class,region_shape_attributes\n0.png,cat,rect\n0.png,dog,rect",
}


@pytest.mark.parametrize("name", BOXES)
@pytest.mark.parametrize("classes", ["", "cat,dog"])
def test_boxes_that_cannot_be_read_are_refused_as_boxes(tmp_path, name, classes):
    written(listed(tmp_path, "images/0.png", "images/1.png") / name, BOXES[name])
    for dataset in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match=f"{name.rpartition('/')[2]} holds boxes"):
            selected(dataset, classes=classes)


def test_boxes_do_not_hide_the_labels_of_whole_images(tmp_path):
    written(tmp_path / "labels/0.txt", "1 0.5 0.5 0.2 0.25")
    table(tmp_path, "class", PETS)
    assert catalog(tmp_path).labels == PETS


def test_images_and_masks_are_no_classes_but_face_masks_are_one(tmp_path):
    with pytest.raises(UserError, match="add --kind segmentation"):
        catalog(listed(tmp_path / "a", "images/1.png", "masks/1.png"))
    assert labels(selected(tree(tmp_path / "b", "masks/", "no masks/"))) == ["masks", "no masks"]


def upload(name, *annotations):
    return {
        "data": {"image": f"/data/upload/7/0a1b2c3d-{name}"},
        "annotations": [
            {"was_cancelled": cancelled, "result": [{"value": {"choices": [choice]}}]}
            for choice, cancelled in annotations
        ],
    }


@pytest.mark.parametrize("names", [("a.png", "my pet (2).png"), ("0a1b2c3d-a.png", "0a1b2c3d-my_pet_2.png")])
def test_label_studios_uploads_are_found_as_originals_or_as_its_copies(tmp_path, names):
    tasks = [upload("a.png", ("cat", False)), upload("my_pet_2.png", ("dog", False))]
    written(listed(tmp_path, *names) / "export.json", json.dumps(tasks))
    assert [entry[:2] for entry in catalog(tmp_path / "export.json").entries] == list(
        zip(names, PETS, strict=True)
    )


def test_a_date_before_a_name_is_no_uploads_prefix(tmp_path):
    source = table(tmp_path, "label", PETS)
    written(source, source.read_text() + "20240101-0.png,bird")
    assert reasons(catalog(source)) == {"20240101-0.png": "no such file"}


def test_a_cancelled_annotation_is_no_label(tmp_path):
    tasks = [
        upload("a.png", ("cat", False)),
        upload("b.png", ("bird", True), ("dog", False)),
        upload("c.png", ("bird", True)),
    ]
    found = catalog(written(listed(tmp_path, "a.png", "b.png", "c.png") / "a.json", json.dumps(tasks)))
    assert (counts(found), reasons(found)) == ({"cat": 1, "dog": 1}, {"c.png": "no label"})
    found = catalog(table(tmp_path, "choice,was_cancelled", ["cat,False", "dog,False", "bird,True"]))
    assert found.labels == PETS
