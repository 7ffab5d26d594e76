"""A run's manifest reads back as the same data, whole."""

import csv
import io
import random
import re
import shutil
from dataclasses import replace

import pytest

from ipo_tui.data.edits import Added, Excluded, Relabelled, rows_of, sides_by_path
from ipo_tui.data.images import file_digest
from ipo_tui.data.selection import UNLABELLED, Sample, Selection
from ipo_tui.data.selector import select
from ipo_tui.errors import UserError
from ipo_tui.export.tables import manifest_csv
from ipo_tui.prompts.sets import ClassName
from ipo_tui.run.fold import fold
from ipo_tui.run.records import Created, Record
from ipo_tui.run.steering import SEARCH, Drawn, Renamed, Thresholded
from ipo_tui.settings import Settings
from tests.data.colours import colour_folders, swatch
from tests.data.trees import labels, paths, reasons, selected, tree, warning, written

PIECES = (
    *(
        "Cat",
        "cat",
        "NaN",
        "a|b",
        "a",
        "b",
        "name",
        "+ve",
        "-1",
        "=1+1",
        "@",
        "007",
        "7",
        "unlabelled",
        "#REF!",
    ),
    *("'", '"', '""', " ", "\t", "\n", "\r", "\r\n", ",", ";", "\\", "\x1b[31m", "\x85", "\u2028", "\ufeff"),
    *("\u00e9", "e\u0301", "猫", ".", "['x']", "%20", "?", "```", "path"),
)


def run_of(dataset, *edits, selection=None, **options):
    settings = Settings(str(dataset), **options)
    events = Created(settings, selection or select(settings)), *edits
    return fold(Record(seq, 0.0, 0, event) for seq, event in enumerate(events, 1))


def exported(state, file):
    file.write_bytes(manifest_csv(state).encode())
    return file


def whole(dataset, previous=None, **options):
    return selected(dataset, previous, shots="all", **options)


def data_of(selection):
    marks = selection.corrected, selection.added, selection.queued, selection.queued_excluded
    return selection.root, selection.classes, rows_of(selection), paths(selection.excluded), marks


def rewritten(file, change, encoding="utf-8", delimiter=","):
    with file.open(newline="") as opened:
        rows = list(csv.DictReader(opened))
    with file.open("w", newline="", encoding=encoding) as opened:
        writer = csv.DictWriter(opened, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(change(rows))
    return file


def any_run(folder, rng):
    def text():
        return "".join(rng.choices(PIECES, k=rng.choice((1, 1, 2, 4))))

    names = list(dict.fromkeys([*rng.sample(PIECES, 3), *(text() for _ in range(rng.randrange(12)))]))
    classes = tuple(ClassName(x, text(), tuple(text() for _ in range(rng.randrange(3)))) for x in names)

    def samples(side, least, labelled=True):
        folders = [folder / f"{text()}{side}{number}" for number in range(rng.randint(least, 3))]
        files = [swatch(each / "1.png", seed=each).rename(each / f"{text()}.png") for each in folders]
        return tuple(
            Sample(
                str(file.relative_to(folder)),
                rng.randrange(len(classes)) if labelled else UNLABELLED,
                file_digest(file),
                group=rng.choice(("", text())),
            )
            for file in files
        )

    sides = samples("train", 2), samples("val", 0), samples("test", 0)
    first = Selection("any", str(folder), classes, (), *sides, unlabelled=samples("waiting", 2, False))
    added = Added(len(classes), train=samples("more", 0), to_review=samples("review", 0, False))
    images = [each.path for _, each in rows_of(first)] + [x.path for x in added.train + added.to_review]
    edits = [Relabelled((path,), rng.choice(names), rng.random() < 0.5) for path in rng.sample(images, 3)]
    return run_of(folder, added, *edits, Excluded(tuple(rng.sample(images[1:], 2))), selection=first)


@pytest.mark.parametrize("seed", range(40))
def test_a_manifest_with_any_labels_and_file_names_reads_back_the_same(tmp_path, seed):
    state = any_run(tmp_path / "data", random.Random(seed))
    file = exported(state, tmp_path / "a.csv")
    again = whole(file)
    assert (data_of(again), again.skipped) == (data_of(state.selection), ())
    text = file.read_bytes().decode()
    assert manifest_csv(run_of(file, selection=again)) == text
    assert not re.search("[\x1b\r\x85]", text)
    cells = {
        cell
        for row in csv.reader(io.StringIO(text))
        for cell in row
        if not re.fullmatch(r"-\d+(\.\d+)?", cell)
    }
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_the_images_that_shots_left_unused_come_back_on_their_side(tmp_path):
    data = colour_folders(tmp_path / "data", 3, 8)
    state, everything = run_of(data, shots=2, novel="red"), whole(data)
    swatch(data / "blue/later.png")
    file = exported(state, tmp_path / "a.csv")
    assert sides_by_path(whole(file)) == sides_by_path(everything)
    assert data_of(selected(file, shots=2, novel="red")) == data_of(state.selection)


def test_a_stored_run_without_a_count_of_unused_images_lists_them_too(tmp_path):
    data = colour_folders(tmp_path / "data", 2, 6)
    stored = replace(selected(data, shots=1), unused=0, unused_digests=())
    file = exported(run_of(data, selection=stored, shots=1), tmp_path / "a.csv")
    assert sides_by_path(whole(file)) == sides_by_path(whole(data))


def test_an_unused_copy_of_a_validation_image_is_no_training_image(tmp_path):
    data = colour_folders(tmp_path / "data", 2, 8)
    for file in list(data.glob("*/*")):
        shutil.copy(file, file.with_stem(f"{file.stem}_2"))
    state = run_of(data, shots=2, val_shots=1)
    again = whole(exported(state, tmp_path / "a.csv"))
    assert (len(rows_of(again)), paths(state.selection.val) < paths(again.val)) == (32, True)
    assert {x.digest for x in again.val}.isdisjoint(x.digest for x in again.train)


def test_the_manifest_says_how_many_unused_images_were_gone(tmp_path):
    data = colour_folders(tmp_path / "data", 2, 6)
    state = run_of(data, shots=1)
    data.rename(tmp_path / "away")
    file = exported(state, tmp_path / "a.csv")
    (tmp_path / "away").rename(data)
    assert f"lacks {state.selection.unused} images" in warning(whole(file), "left unused")


def test_a_run_without_any_label_keeps_its_classes_offers_and_thresholds(tmp_path):
    data = tree(tmp_path / "data", "1.png", "2.png", "3.png")
    edits = Drawn(("2.png",), follows=SEARCH), Renamed("-ve", "healthy"), Thresholded(0.9, 0.7)
    state = run_of(data, *edits, classes="-ve,+ve")
    again = whole(exported(state, tmp_path / "a.csv"))
    assert data_of(again) == data_of(replace(state.selection, classes=state.classes))
    assert (again.classes[0].name, again.drawn, again.thresholds) == ("healthy", ("2.png",), (0.9, 0.7))


@pytest.mark.parametrize("shots", [1, "all"])
def test_images_that_the_queue_chose_never_become_validation_or_test_images(tmp_path, shots):
    names = [f"{number}.png" for number in range(16)]
    edits = [Relabelled((name,), "ab"[n % 2], at_random=n >= 10) for n, name in enumerate(names)]
    state = run_of(tree(tmp_path / "data", *names), *edits, classes="a,b")
    again = selected(exported(state, tmp_path / "a.csv"), shots=shots, val_shots=2)
    assert (again.test, bool(again.val), paths(again.val) <= set(names[10:])) == ((), True, True)


def test_an_excluded_image_shows_no_label_and_is_restored_as_it_was(tmp_path):
    edits = Relabelled(("1.png",), "b"), Excluded(("1.png",))
    state = run_of(tree(tmp_path / "data", "1.png", "2.png"), *edits, classes="a,b")
    file = exported(state, tmp_path / "a.csv")
    assert {(row["label"], row["split"]) for row in csv.DictReader(io.StringIO(file.read_text()))} == {
        ("", "")
    }
    restored = run_of(file, Excluded(("1.png",), on=False)).selection
    assert ([(x.path, x.label) for x in restored.train], restored.queued) == ([("1.png", 1)], ("1.png",))


def test_a_manifests_marks_stay_beside_those_of_the_run_that_is_carried_over(tmp_path):
    data = tree(tmp_path / "data", "1.png", "2.png", "3.png")
    before = run_of(data, Relabelled(("1.png",), "a"), classes="a,b").selection
    file = exported(run_of(data, Relabelled(("2.png",), "b"), classes="a,b"), tmp_path / "a.csv")
    again = whole(file, before, label_column="inherited")
    assert (again.queued, paths(again.unlabelled)) == (("1.png", "2.png"), {"3.png"})


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_a_manifest_may_be_sorted_and_edited_in_a_spreadsheet(tmp_path, encoding, delimiter):
    state = run_of(tree(tmp_path / "data", "007/", "cat/", "dog/", "fox/"))
    labels_now = {"007": "7", "cat": "Cat", "dog": "dog", "fox": "wolf"}

    def change(rows):
        return [row | {"label": labels_now[row["label"]]} for row in reversed(rows)]

    again = whole(rewritten(exported(state, tmp_path / "a.csv"), change, encoding, delimiter))
    assert (labels(again), paths(again.test)) == (["007", "cat", "dog", "wolf"], paths(state.selection.test))
    assert "wolf" in warning(again, "new to the run")


def test_an_image_is_excluded_by_its_mark_and_a_missing_one_is_listed(tmp_path):
    state = run_of(data := tree(tmp_path / "data", "cat/", "dog/"))
    first, second = (each.path for each in state.selection.train[:2])
    file = exported(state, tmp_path / "a.csv")
    (data / second).unlink()
    again = whole(rewritten(file, lambda rows: [rows[0] | {"marks": "excluded"}, *rows[1:]]))
    assert (paths(again.excluded), reasons(again)) == ({first}, {str(data / second): "no such file"})
    assert "lost cells" in warning(whole(rewritten(file, lambda rows: rows[1:])), "run_facts")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": "later"}, 'line 2 has the split "later"'),
        ({"marks": "exluded"}, "line 2 has the mark exluded"),
        ({"run_facts": "{"}, "line 2 has run_facts that cannot be read"),
    ],
)
def test_a_cell_that_cannot_be_read_is_refused_by_its_line(tmp_path, change, message):
    file = exported(run_of(tree(tmp_path / "data", "cat/", "dog/")), tmp_path / "a.csv")
    with pytest.raises(UserError, match=message):
        whole(rewritten(file, lambda rows: [rows[0] | change, *rows[1:]]))


def test_a_manifest_that_moved_with_its_images_finds_them(tmp_path):
    state = run_of(data := tree(tmp_path / "data", "cat/", "dog/"))
    exported(state, data / "a.csv")
    moved = data.rename(tmp_path / "moved")
    assert rows_of(whole(moved / "a.csv")) == rows_of(state.selection)
    assert sides_by_path(whole(moved)) == sides_by_path(state.selection)


def test_a_folder_is_read_through_a_manifest_only_without_a_table_of_its_own(tmp_path):
    data = tree(tmp_path / "data", *(f"{number}.png" for number in range(8)))
    table = written(data / "labels.csv", "path,label", *(f"{n}.png,{'ab'[n % 2]}" for n in range(8)))
    state = run_of(data, Relabelled(("0.png",), "b"), shots=1)
    file = exported(state, data / "a.csv")
    assert (manifest_csv(state), whole(data).corrected) == (file.read_text(), ())
    table.unlink()
    assert (len(rows_of(whole(data))), whole(data).corrected) == (8, ("0.png",))
