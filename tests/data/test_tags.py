"""Tables with several labels an image."""

import json

import pytest

from ipo_tui.data.summary import summarize
from ipo_tui.errors import UserError
from tests.data.trees import catalog, listed, reasons, selected, tree, warning, written

SETS = [("cat",), ("dog",), ("sofa",), ("cat", "sofa"), ("dog", "sofa"), ("cat", "dog", "sofa")] * 3
ROWS = [(f"{number}.png", tags) for number, tags in enumerate(SETS)]


def flags(tags):
    return ",".join(str(int(each in tags)) for each in SETS[-1])


FORMS = {
    "bars": ("a.csv", "path,label", *(f"{path},{'|'.join(tags)}" for path, tags in ROWS)),
    "semicolons": ("a.csv", "path,label", *(f"{path},{'; '.join(tags)}" for path, tags in ROWS)),
    "commas": ("a.csv", "path,label", *(f'{path},"{", ".join(tags)}"' for path, tags in ROWS)),
    "spaces": ("a.csv", "image_name,tags", *(f"{path},{' '.join(tags)}" for path, tags in ROWS)),
    "lists": ("a.csv", "path,labels", *(f'{path},"{list(tags)}"' for path, tags in ROWS)),
    "rows": ("a.csv", "path,label", *(f"{path},{tag}" for path, tags in ROWS for tag in tags)),
    "flags": ("a.csv", "path,cat,dog,sofa", *(f"{path},{flags(tags)}" for path, tags in ROWS)),
    "json": ("a.jsonl", *(json.dumps({"file_name": path, "labels": tags}) for path, tags in ROWS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_tags(tmp_path, form):
    name, *lines = FORMS[form]
    written(listed(tmp_path, *dict(ROWS)) / name, *lines)
    found = catalog(tmp_path)
    assert [(each.path, each.tags.present) for each in found.entries] == ROWS
    assert (found.labels, found.skipped) == (["cat", "dog", "sofa"], [])
    assert "9 images with more than one" in warning(found, "taken for tags")


def test_chexperts_uncertain_and_empty_cells_and_its_other_columns(tmp_path):
    cells = ["1.0,1.0,,0.0"] * 3 + [",1.0,1.0,1.0"] * 3 + ["-1.0,1.0,,", ",,0.0,"]
    rows = (f"{n}.png,{'FM'[n % 2]},{own}" for n, own in enumerate(cells))
    written(listed(tmp_path, *dict(ROWS)) / "train.csv", "Path,Sex,Edema,Effusion,Fracture,Opacity", *rows)
    tags = [each.tags for each in catalog(tmp_path).entries]
    assert tags[-2:] == [(("Effusion",), ("Edema",)), ((), ())]


def test_a_few_stray_rows_leave_one_label_an_image_unless_tags_are_asked_for(tmp_path):
    labels = ["cat", "dog"] * 6 + ["cat|dog"] * 2
    names = [f"{number}.png" for number in range(len(labels))]
    written(tree(tmp_path, *names) / "a.csv", "path,label", *map(",".join, zip(names, labels, strict=True)))
    selection = selected(tmp_path)
    assert (selection.tagged, set(reasons(selection).values())) == (False, {"several labels"})
    assert "leaves out 2 images with more; --metric map" in warning(selection, "one label")
    assert "2 tags" in summarize(selected(tmp_path, metric="map"))[0]


def test_every_tag_gets_shots_and_no_image_is_on_two_sides(tmp_path):
    rows = [*FORMS["bars"][1:], "18.png,none", "19.png,none", "20.png,"]
    written(tree(tmp_path, *(f"{number}.png" for number in range(21))) / "a.csv", *rows)
    selection = selected(tmp_path, shots=2)
    assert all(sum(tag in each.labels for each in selection.train) >= 2 for tag in range(3))
    assert () in [each.labels for each in selection.train]
    assert len({each.path for each in selection.train + selection.test}) == len(
        selection.train + selection.test
    )
    assert reasons(selection) == {"20.png": "no label"}
    assert not selected(tmp_path, metric="balanced").tagged
    with pytest.raises(UserError, match="drop --novel"):
        selected(tmp_path, novel="sofa")
