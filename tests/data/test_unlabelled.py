import hashlib

import pytest

from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.selection import UNLABELLED, Sample
from ipo_tui.data.selector import select
from ipo_tui.data.summary import summarize
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.run.options import as_text, with_options
from ipo_tui.settings import Settings
from tests.data.trees import labels, reasons, selected, tree, warning


@pytest.fixture
def flat(tmp_path):
    return tree(tmp_path / "bin", "10.png", "2.png", "more/1.png")


def test_a_flat_folder_and_names_make_a_selection_without_labels(flat):
    (flat / "bad.png").write_bytes(b"")
    selection = selected(flat, classes="glass, Paper_Cup,metal")
    assert [each.name for each in selection.classes] == ["glass", "paper cup", "metal"]
    assert selection.train == selection.val == selection.test == selection.novel == ()
    assert selection.unlabelled == tuple(
        Sample(path, UNLABELLED, hashlib.sha256((flat / path).read_bytes()).hexdigest())
        for path in ("2.png", "10.png", "more/1.png")
    )
    assert reasons(selection) == {"bad.png": "empty file"}
    assert summarize(selection)[:5] == [
        "bin: 3 classes (none novel), 3 images",
        "No image has a label yet",
        "  class",
        "  glass",
        "  Paper_Cup -> paper cup",
    ]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("glass\n\npaper\n", ClassName("glass", "glass")),
        ("label,name\nglass,a jar\npaper,\n", ClassName("glass", "a jar")),
        ("name;description\nglass;it shines\npaper;\n", ClassName("glass", "glass", ("it shines",))),
        ("glass,a jar,it shines\npaper,a sheet\n", ClassName("glass", "a jar", ("it shines",))),
    ],
)
def test_the_names_may_stand_in_a_file(flat, tmp_path, text, first):
    (tmp_path / "a,b").write_text(text)
    selection = selected(flat, classes=str(tmp_path / "a,b"))
    assert labels(selection) == ["glass", "paper"]
    assert selection.classes[0] == first


def test_a_program_may_give_the_names_as_a_list(flat):
    settings = with_options(Settings(str(flat)), {"classes": as_text(["tin, crushed", 'a 2" nail'])})
    assert labels(select(settings)) == ["tin, crushed", 'a 2" nail']


def test_a_flat_folder_alone_is_refused_with_the_way_to_use_it(flat):
    with pytest.raises(UserError, match="name the classes with --classes"):
        selected(flat)
    with pytest.raises(UserError, match="has 1 class; give from 2"):
        selected(flat, classes="glass,glass")
    with pytest.raises(UserError, match="drop --novel"):
        selected(flat, classes="glass,paper,metal", novel="half")


def test_folders_that_are_none_of_the_names_hold_unlabelled_images(tmp_path):
    tree(tmp_path, "monday/", "tuesday/")
    selection = selected(tmp_path, classes="glass,paper,metal")
    assert len(selection.unlabelled) == 8
    assert "monday, tuesday" in warning(selection, "taken as unlabelled")
    with pytest.raises(UserError, match="names none of the data's labels"):  # they may be new names
        selected(tmp_path, classes="glass,paper")


def test_bare_names_stand_for_numbered_labels_in_order(tmp_path):
    selection = selected(tree(tmp_path, "0/", "1/"), classes="paper,glass")
    assert selection.classes == (ClassName("0", "paper"), ClassName("1", "glass"))


def test_a_catalog_may_have_one_class_when_asked(tmp_path):
    tree(tmp_path, "glass/")
    assert read_catalog(str(tmp_path), silent, fewest_classes=1).labels == ["glass"]
