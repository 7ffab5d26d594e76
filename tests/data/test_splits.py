from pathlib import Path

import pytest

from ipo_tui.data.catalog import Catalog, CatalogEntry
from ipo_tui.data.splits import split
from ipo_tui.prompts.protocols import silent
from tests.data.colours import colour_folders, swatch
from tests.data.trees import paths, selected, tree, warning


def held_out(entries, seed=1):
    catalog = Catalog("x", Path(), sorted({entry.label for entry in entries}), entries)
    return [{item.entry for item in items} for items in split(catalog, seed, {}, silent).test]


def images(label, count, start=0):
    return [CatalogEntry(f"{label}/{label}_{index}.jpg", label) for index in range(start, start + count)]


def test_a_quarter_of_a_large_class_is_held_out_and_the_seed_says_which():
    first, second = (held_out(images("a", 2000), seed)[0] for seed in (1, 2))
    assert len(first) == pytest.approx(500, abs=60)  # three standard deviations
    assert len(first & second) == pytest.approx(125, abs=35)


@pytest.mark.parametrize("count", [2, 3, 7, 20])
def test_every_class_holds_out_from_a_tenth_to_a_half_and_never_nothing(count):
    sizes = {len(test) for test in held_out([e for label in range(200) for e in images(f"c{label}", count)])}
    assert max(1, count // 10) <= min(sizes) <= max(sizes) <= count // 2


def test_images_keep_their_side_when_images_and_classes_are_added():
    old = images("a", 60) + images("b", 60)
    repeated_names = [CatalogEntry(f"a/week 2/a_{index}.jpg", "a") for index in range(60)]
    after = held_out(images("_new", 9) + images("b", 500, 60) + repeated_names + old)
    assert [test & set(old) for test in after[1:]] == held_out(old)


def test_one_file_name_in_many_folders_is_split_image_by_image():
    (test,) = held_out([CatalogEntry(f"a/part{index}/front.jpg", "a") for index in range(400)])
    assert len(test) == pytest.approx(100, abs=26)


@pytest.mark.parametrize("seed", range(10))
def test_a_group_stays_on_one_side_even_across_classes(seed):
    entries = [
        CatalogEntry(f"{label}/{part}-{view}.jpg", label, None, f"P{part}")
        for label, parts in {"good": range(12), "dent": range(9, 14), "rust": range(13, 15)}.items()
        for part in parts
        for view in range(3)
    ]
    by_class = held_out(entries, seed)
    test = set().union(*by_class)
    train = set(entries) - test
    assert not {entry.group for entry in test} & {entry.group for entry in train}
    assert all(by_class)
    assert {entry.label for entry in train} == {"good", "dent", "rust"}


@pytest.mark.parametrize("seed", range(4))
def test_a_carried_over_run_keeps_every_side_even_of_images_that_it_did_not_use(tmp_path, seed):
    colour_folders(tmp_path, classes=8, per_class=3)
    old = selected(tmp_path, shots="all", seed=seed)
    previous = selected(tmp_path, shots=1, novel="half", seed=seed)
    colour_folders(tmp_path, classes=8, per_class=10)
    new = selected(tmp_path, previous, shots="all", seed=seed + 1)
    assert paths(old.test) <= paths(new.test)
    assert paths(old.train) <= paths(new.train)


def test_a_carried_over_run_knows_renamed_images_by_their_content(tmp_path):
    previous = selected(colour_folders(tmp_path), shots="all")
    for index, path in enumerate(sorted(tmp_path.glob("*/*"))):
        path.rename(path.with_name(f"IMG_{index}.png"))

    def digests(selection):
        return {sample.digest for sample in selection.test}

    assert digests(selected(tmp_path, previous)) == digests(previous) != digests(selected(tmp_path))


def test_a_given_split_overrules_the_earlier_run_with_a_warning(tmp_path):
    previous = selected(tree(tmp_path, "train/a/", "train/b/", "test/a/", "test/b/"))
    (tmp_path / "train/a/0.png").rename(tmp_path / "test/a/moved.png")
    swatch(tmp_path / "train/a/0.png")
    selection = selected(tmp_path, previous)
    assert "test/a/moved.png" in paths(selection.test)
    assert "test/a/moved.png" in warning(selection, "earlier run")
