import json
from collections import Counter
from pathlib import Path

from PIL import Image

from ipo_tui.data.images import load_image
from ipo_tui.data.selector import select
from ipo_tui.paths import bundled
from ipo_tui.settings import Settings
from tests.data.mess import messy_copy


def pictures(selection, read):
    return [
        [(sample.label, read(Path(selection.root, sample.path)).tobytes()) for sample in side]
        for side in (selection.train, selection.val, selection.test)
    ]


def stock_pillow(path):
    with Image.open(path) as image:
        return image.convert("RGB")


def test_a_messy_copy_of_eurosat_and_its_manifest_select_what_the_clean_one_does(real_sample, tmp_path):
    def selected(dataset):
        return select(Settings(str(dataset), shots=16, val_shots=4, novel="half"))

    clean = selected(real_sample("eurosat"))
    expected = pictures(clean, stock_pillow)
    assert [len(side) for side in expected] == [80, 20, 1000]
    folder, manifest = map(selected, messy_copy(real_sample("eurosat"), tmp_path))
    for messy in (folder, manifest):
        assert [item.name for item in messy.classes] == [item.name.lower() for item in clean.classes]
        assert messy.novel == clean.novel
        assert pictures(messy, load_image) == expected
    assert {Path(item.path).name for item in folder.skipped} == {"cut short.jpg", "notes.txt"}
    assert manifest.skipped == ()


def test_eurosat_keeps_the_names_and_the_split_of_its_split_file(real_sample):
    folder = real_sample("eurosat")
    listed = json.loads((folder / "split_zhou_EuroSAT.json").read_text())
    selection = select(Settings(str(folder), shots=16, novel="half"))

    def rows(samples):
        return {(s.path.removeprefix("2750/"), s.label, selection.classes[s.label].name) for s in samples}

    assert rows(selection.test) == set(map(tuple, listed["test"]))
    assert rows(selection.train) < set(map(tuple, listed["train"]))
    assert selection.novel == (5, 6, 7, 8, 9)
    assert selection.warnings == ()


def test_the_demo_sample_has_the_classes_of_fashion_mnist_in_their_order():
    selection = select(Settings(str(bundled("fashion-mnist"))))
    names = "t-shirt,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,ankle boot"
    assert [item.name for item in selection.classes] == names.split(",")
    assert Counter(sample.label for sample in selection.train) == dict.fromkeys(range(10), 16)
    assert Counter(sample.label for sample in selection.test) == dict.fromkeys(range(10), 20)
    assert (selection.skipped, selection.warnings) == ((), ())
