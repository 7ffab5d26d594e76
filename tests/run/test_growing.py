"""What `add` finds, and what `run --from` keeps, with no model."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ipo_tui.data.edits import Excluded, Relabelled, edited, sides_by_path
from ipo_tui.data.selector import select
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.additions import addition, relabelling
from ipo_tui.run.creation import create_run, select_for, what_is_sent
from ipo_tui.run.fold import advance, fold
from ipo_tui.run.records import Created, Record
from ipo_tui.settings import Settings
from tests.data.bursts import bursts, objects_of
from tests.data.colours import colour_folders, swatch
from tests.data.trees import labels, paths, selected, tree


class Run:
    def __init__(self, data, previous=None, **options):
        settings = Settings(str(data), **{"shots": "all"} | options)
        created = Created(settings, select(settings, previous=previous and previous.selection))
        self.state = fold([Record(1, 0, 0, created)])

    @property
    def selection(self):
        return self.state.selection

    def do(self, *edits):
        for edit in edits:
            advance(self.state, Record(self.state.last.seq + 1, 0, 0, edit))

    def add(self, path, **options):
        found = addition(self.state, path, **options)
        self.do(*found.edits)
        return found.added

    def images(self):
        """Each image's side, label and group, by its content."""
        names = dict(enumerate(labels(self.selection)))
        rows = sides_by_path(self.selection).values()
        return {each.digest: (side, names.get(each.label), each.group) for side, each in rows}


@pytest.fixture
def data(tmp_path):
    return colour_folders(tmp_path / "data", classes=3)


def test_unseen_files_are_added_whatever_their_dates_and_unused_ones_are_not(data, tmp_path):
    unseen = [swatch(tmp_path / f"old_{number}.png") for number in range(6)]
    run = Run(data, shots=2)
    unused, before = run.selection.unused, run.images()
    for path in data.glob("*/*"):
        path.touch()
    for path in unseen:
        os.utime(path.rename(data / "red" / path.name), (0, 0))
    assert run.add(data).images == 6
    assert before.items() < run.images().items()
    assert run.selection.unused == unused == 36 - len(before)
    assert not list(addition(run.state, data).edits)


def test_another_folder_is_added_though_it_holds_a_file_of_the_run(data, tmp_path):
    more = tree(tmp_path / "more", "red/", "blue/")
    run = Run(data, shots=2)
    moved = run.selection.train[0].path
    (data / moved).rename(more / moved)
    added = run.add(more)
    assert (added.images, [was for was, _ in added.replaced]) == (8, [moved])


def test_unused_images_are_taken_when_they_are_given_a_label(data):
    run = Run(data, shots=2)
    unused = run.selection.unused
    taken = run.add(data / "red", label="red").images
    assert sum(label == "red" for _, label, _ in run.images().values()) == 12
    assert run.selection.unused == unused - taken < unused


def test_files_that_swap_names_keep_their_sides_labels_and_exclusions(data):
    run = Run(data)
    one, other = (data / side[0].path for side in (run.selection.train, run.selection.test))
    run.do(Relabelled((run.selection.train[0].path,), "red"), Excluded((run.selection.test[0].path,)))
    before, (first, second) = run.images(), (one.read_bytes(), other.read_bytes())
    one.write_bytes(second)
    other.write_bytes(first)
    assert len(run.add(data).replaced) == 2
    assert run.images() == before


@pytest.mark.parametrize("review", [False, True])
def test_new_frames_join_the_group_and_the_side_of_their_object(tmp_path, review):
    run = Run(bursts(tmp_path / "data", objects=6, frames=1), val_shots=1)
    sides = [objects_of(getattr(run.selection, side)) for side in ("train", "val", "test")]
    added = run.add(bursts(tmp_path / "more", objects=6, frames=2, first_frame=1), review=review)
    run.do(*(Relabelled((each.path,), Path(each.path).parent.name) for each in added.to_review))
    assert [objects_of(getattr(run.selection, side)) for side in ("train", "val", "test")] == sides
    assert len(run.images()) == 36
    assert len({group for *_, group in run.images().values()} - {""}) == 12


def test_a_label_that_is_no_class_makes_one_for_images_that_the_run_has(data):
    run = Run(data, classes="glass,paper,metal,wood")
    run.do(relabelling(run.state.classes, ["red/red_00.png"], "Tin_Can"))
    run.add(data / "blue", label="sky")
    assert [each.name for each in run.selection.classes[4:]] == ["tin can", "sky"]
    assert sorted(each.label for each in run.selection.train) == [4, *[5] * 12]


@pytest.mark.parametrize("given_split", [False, True])
@pytest.mark.parametrize("shots", ["all", 3])
def test_a_persons_work_survives_two_new_runs_on_moved_data(tmp_path, given_split, shots):
    data = tmp_path / "data"
    bursts(data / "train" if given_split else data, objects=6, frames=2)
    tree(data, *["test/green/", "test/red/"] * given_split)
    run = Run(data, shots=shots)
    train, test = run.selection.train, run.selection.test
    run.do(Relabelled((train[0].path, test[0].path), "red"), Excluded((train[1].path, test[1].path)))
    (file := tmp_path / "new.csv").write_text("label,description\nblue,like the sky\n")
    run.add(colour_folders(tmp_path / "more", classes=3, per_class=4), classes=str(file))
    run.add(swatch(tmp_path / "loose.png"))
    second = Run(data.rename(tmp_path / "moved"), run, shots=shots)
    third = Run(tmp_path / "moved", second, shots=shots)
    assert third.images() == second.images() == run.images()
    assert third.selection.classes == run.selection.classes
    assert third.selection.classes[2].descriptions == ("like the sky",)
    restored = edited(third.selection, [Excluded((train[1].path, test[1].path), on=False)])
    assert train[1].path in paths(restored.train)
    assert test[1].path in paths(restored.test)


def test_an_excluded_copy_stays_excluded_and_its_original_stays_in(data):
    shutil.copy(data / "red/red_00.png", data / "red/copy.png")
    run = Run(data)
    run.do(Excluded(("red/copy.png",)))
    again = Run(data, run).selection
    assert paths(again.excluded) == {"red/copy.png"}
    assert "red/red_00.png" in paths(again.train + again.test)


def test_labels_from_the_queue_carry_over_with_the_reason_for_each(data):
    run = Run(data, classes="glass,paper,metal,wood")
    run.do(Relabelled(("red/red_00.png",), "glass"), Relabelled(("red/red_01.png",), "tin", True, "tin"))
    again = Run(data, run, classes="glass,paper,metal,wood")
    assert again.images() == run.images()
    assert again.selection.queued == ("red/red_00.png",)


def test_other_data_gets_none_of_the_added_images(data, tmp_path):
    run = Run(data)
    run.add(tree(tmp_path / "more", "pink/"))
    assert labels(Run(tree(tmp_path / "other", "cat/", "dog/"), run).selection) == ["cat", "dog"]


def test_a_stored_run_keeps_the_classes_that_auto_held_out(data):
    stored = create_run(Settings(str(data)), selected(data, novel="half"))
    assert select_for(Settings(str(data), shots=2), stored, silent).novel == (2,)
    assert select_for(Settings(str(data), novel="none"), stored, silent).novel == ()
    assert not addition(stored.state(), tree(data, "red/")).added.train


def test_a_service_is_said_to_get_images_only_where_it_may():
    settings = Settings("x", llm="openai:m", strategy="full", pictures="off")
    assert "text only, unless you allow images" in what_is_sent(settings)[-1]
    assert "Training images are sent" in what_is_sent(replace(settings, pictures="on"))[-1]


def test_a_tables_groups_carry_over_to_a_folder_of_the_same_images(tmp_path):
    data = tree(tmp_path / "data", "train/a/", "train/b/", "test/a/", "test/b/")
    rows = [f"{x},{x.parent.name},{x.parts[-3]},{x.parts[-3]} {x.stem}" for x in data.glob("*/*/*")]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,split,group", *rows]))
    run = Run(tmp_path / "list.csv")
    assert Run(data, run).images() == run.images() != Run(data).images()
