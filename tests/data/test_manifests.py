import pytest

from ipo_tui.data import limits
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import silent
from tests.data.trees import labels, reasons, selected, tree, warning

CLEAN = "path,label,split\nimg/a.png,cat,train\nimg/b é.png,dog,test\n"


@pytest.fixture
def manifest(tmp_path):
    tree(tmp_path, "img/a.png", "img/b é.png", "img/c.png", "img/d.png", "img/e.png")

    def write(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.replace("ROOT", str(tmp_path)).encode(encoding))
        return tmp_path / "list.csv"

    return write


def entries(path):
    return [entry[:3] for entry in read_catalog(str(path), silent).entries]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,label,split", "File Name,CLASS,Set"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Parts; week 12, line 3\n\n" + CLEAN,
        '"Good" parts\n' + CLEAN,
        CLEAN.replace("img/", ".\\img\\"),
        CLEAN.replace("img/", "ROOT/img/"),
        CLEAN.replace("img/", ""),
        CLEAN.replace("img/", "C:\\photos\\"),
        CLEAN.replace("img/", "/data/local-files/?d=img/").replace("b é", "b%20%C3%A9"),
        CLEAN.replace("img/", "https://example.org/v1/").replace(".png", ".png?sig=1"),
        CLEAN.replace("path,label,split", "foto,soort,deel"),
        "Parts of week 12\n" + CLEAN.replace("path,label,split", "foto,soort,deel"),
        CLEAN.replace("img/a.png", "IMG/A.PNG").replace("é", "e\u0301"),
        CLEAN.replace(".png", ""),
        CLEAN.replace("train", "Training"),
        CLEAN.replace("cat", '"cat"'),
        CLEAN.removeprefix("path,label,split\n"),
        CLEAN + CLEAN,
        CLEAN + "img/.DS_Store,img,train\n",
        ",split,image,label,path\n0,train,x,cat,img/a.png\n1,test,y,dog,img/b é.png\n",
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, text):
    assert entries(manifest(text)) == [("img/a.png", "cat", "train"), ("img/b é.png", "dog", "test")]


def test_a_folder_without_class_folders_is_read_through_its_one_manifest(manifest):
    assert entries(manifest(CLEAN).parent) == entries(manifest(CLEAN))


def test_rows_that_cannot_be_used_are_listed_and_make_no_class(manifest):
    rows = "img/gone.png,bird,test\nimg/c.png,,test\nimg/d.png,cat,test\nimg/d.png,dog,test\n,fish,\n"
    selection = selected(manifest(CLEAN + rows + "img/e.png,cat,test\n"))
    assert labels(selection) == ["cat", "dog"]
    assert reasons(selection) == {
        "img/gone.png": "no such file",
        "img/c.png": "no label",
        "img/d.png": "listed with two labels or groups",
    }
    assert "line 8" in warning(selection, "without a path")


@pytest.mark.parametrize("same", ["1", "1.0", "001", "１"])
def test_a_row_without_a_split_follows_its_group(manifest, same):
    text = "path,label,split,group\nimg/a.png,cat,train,1\nimg/b é.png,dog,test,2\n"
    selection = selected(manifest(text + f"img/c.png,dog,,{same}\nimg/d.png,cat,,2\n"))
    assert [sample.path for sample in selection.train] == ["img/a.png", "img/c.png"]
    assert [sample.path for sample in selection.test] == ["img/d.png", "img/b é.png"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path,label\n", "lists no images"),
        ("foto,soort\nx,cat\n", 'starts with "foto, soort".*path and label'),
        ("file,image,label\na.png,c.png,cat\n", "columns file, image of list.csv .* --image-column"),
        (CLEAN.replace("test", "holdout"), 'line 3 has the split "holdout"'),
        (CLEAN.replace("dog", "dog, large"), "line 3 has 4 cells for 3 columns"),
        (CLEAN.replace("cat", '"cat'), "line 2 is not valid CSV"),
        (CLEAN.replace("img/", "IMG_"), "None of the images"),
        (CLEAN.replace("cat", "").replace("dog", ""), "has a label"),
        (
            "path,label,split,group\na,x,train,P1\nb,y,test,P1\n",
            r'"P1" in train \(line 2\) and in test \(line 3',
        ),
    ],
)
def test_a_manifest_that_cannot_be_trusted_names_the_place(manifest, text, message):
    with pytest.raises(UserError, match=message):
        entries(manifest(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_excels_and_powershells_encodings_give_the_same(manifest, encoding):
    assert entries(manifest(CLEAN, encoding)) == entries(manifest(CLEAN))


def test_bare_names_that_two_folders_hold_are_not_guessed(manifest, tmp_path):
    tree(tmp_path, "masks/a.png", "masks/b é.png")
    with pytest.raises(UserError, match="img, masks each hold"):
        entries(manifest(CLEAN.replace("img/", "")))


@pytest.mark.parametrize("limit", ["MAX_TEXT_BYTES", "MAX_IMAGES"])
def test_a_manifest_past_a_limit_is_refused(manifest, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(UserError, match="over the limit of 1 "):
        entries(manifest(CLEAN))
