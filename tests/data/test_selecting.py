import hashlib
import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from ipo_tui.data import checks
from ipo_tui.data.selector import select
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.settings import Settings
from tests.data.colours import colour_folders
from tests.data.trees import paths, reasons, selected, tree, warning


@pytest.fixture
def data(tmp_path):
    return colour_folders(tmp_path / "colours")


def per_class(samples):
    return Counter(sample.label for sample in samples)


def manifest_of(data, group=lambda path: ""):
    rows = [f"{p.relative_to(data.parent)},{p.parent.name},{group(p)}" for p in sorted(data.glob("*/*"))]
    (data.parent / "list.csv").write_text("\n".join(["path,label,group", *reversed(rows)]))
    return data.parent / "list.csv"


def test_samples_carry_their_class_and_the_hash_of_their_file(data):
    selection = selected(data, shots="all")
    samples = selection.train + selection.test
    assert sorted(data / sample.path for sample in samples) == sorted(data.glob("*/*"))
    for sample in samples:
        assert sample.path.startswith(selection.classes[sample.label].label)
        assert sample.digest == hashlib.sha256((data / sample.path).read_bytes()).hexdigest()


def test_shots_nest_as_they_grow_and_leave_validation_and_test_alone(data):
    one, four = (selected(data, shots=shots, val_shots=2) for shots in (1, 4))
    assert per_class(four.train) == dict.fromkeys(range(4), 4)
    assert per_class(four.val) == dict.fromkeys(range(4), 2)
    assert paths(one.train) < paths(four.train)
    assert (one.val, one.test) == (four.val, four.test)
    assert len(paths(four.train + four.val + four.test)) == 24 + len(four.test)


def test_the_seed_changes_the_shots_of_a_given_split(tmp_path):
    colour_folders(tmp_path / "train")
    tree(tmp_path, "test/red/")
    assert selected(tmp_path, shots=4, seed=1).train != selected(tmp_path, shots=4, seed=2).train


@pytest.mark.parametrize(
    ("novel", "expected"), [("auto", ()), ("None", ()), ("half", (2, 3)), ("Yellow, blue", (0, 3))]
)
def test_novel_classes_give_no_shots_and_change_no_others(data, novel, expected):
    whole, selection = (selected(data, shots=3, val_shots=1, novel=option) for option in ("none", novel))
    assert selection.novel == expected
    assert selection.train == tuple(sample for sample in whole.train if sample.label not in expected)
    assert selection.val == tuple(sample for sample in whole.val if sample.label not in expected)
    assert selection.test == whole.test


def test_of_an_odd_number_of_classes_the_larger_half_is_base(tmp_path):
    assert selected(colour_folders(tmp_path, 5, 4), novel="half").novel == (3, 4)


@pytest.mark.parametrize(
    ("novel", "message"),
    [("red,pink", '"pink", which is no class'), ("red,blue,green", "leaves 1 base class")],
)
def test_a_bad_choice_of_novel_classes_is_refused(data, novel, message):
    with pytest.raises(UserError, match=message):
        selected(data, novel=novel)


def test_the_classes_file_names_classes_for_the_novel_option_too(data, tmp_path):
    (tmp_path / "names.csv").write_text('label,name\nred,"ripe, soft"\n')
    selection = selected(data, classes=str(tmp_path / "names.csv"), novel='"ripe, soft",blue')
    assert [selection.classes[index].label for index in selection.novel] == ["blue", "red"]


def test_all_shots_leave_room_for_validation_images(data):
    selection = selected(data, shots="all", val_shots=2)
    assert per_class(selection.val) == dict.fromkeys(range(4), 2)
    assert sorted(data / s.path for s in selection.train + selection.val + selection.test) == sorted(
        data.glob("*/*")
    )


def test_shots_spread_over_groups_and_no_group_is_on_two_sides(data):
    def group(path):
        return f"{str(path)[-9:-7]}{int(str(path)[-6:-4]) // 2}"

    selection = selected(manifest_of(data, group), shots=2, val_shots=2)
    train, val, test = (
        {group(s.path) for s in side} for side in (selection.train, selection.val, selection.test)
    )
    assert len(train) == len(selection.train) == len(selection.val) == 8
    assert not train & val
    assert not (train | val) & test


def test_a_manifest_is_split_as_its_folders_are(data):
    folders, listed = (selected(source, shots=3) for source in (data, manifest_of(data)))
    assert [s.digest for s in listed.train + listed.test] == [s.digest for s in folders.train + folders.test]


def test_an_unreadable_image_is_listed_and_the_next_one_takes_its_place(data):
    three, four = selected(data, shots=3), selected(data, shots=4)
    shot, test = three.train[0].path, three.test[0].path
    (data / shot).write_text("not found")
    (data / test).write_bytes((data / test).read_bytes()[:200])
    selection = selected(data, shots=3)
    assert selection.train[:3] == four.train[1:4]
    assert selection.test == three.test[1:]
    assert reasons(selection) == {shot: "not an image of a known format", test: "damaged or cut short"}


def test_data_with_nothing_readable_is_refused_with_an_example(data):
    for path in data.glob("*/*"):
        path.write_bytes(b"")
    with pytest.raises(UserError, match=r"blue_\d+\.png: empty file"):
        selected(data)


@pytest.mark.parametrize("strategy", ["ipo", "full"])
def test_of_a_given_split_only_selected_images_are_decoded(tmp_path, monkeypatch, strategy):
    tree(tmp_path, "train/cat/", "train/dog/", "test/cat/", "test/dog/")
    decoded = []
    monkeypatch.setattr(checks, "check_image", decoded.append)
    selection = selected(tmp_path, shots=1, strategy=strategy)
    assert sorted(decoded) == sorted(tmp_path / path for path in paths(selection.train + selection.test))


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"shots": "all"}, (16, 0, 0)),
        ({"shots": "all", "val_shots": 3}, (8, 6, 2)),
        ({"shots": 3}, (6, 0, 10)),
    ],
)
def test_all_shots_train_on_the_datas_validation_images_and_the_rest_is_counted(tmp_path, options, counts):
    tree(tmp_path, *(f"{side}/{label}/" for side in ("train", "val", "test") for label in ("cat", "dog")))
    selection = selected(tmp_path, **options)
    assert (len(selection.train), len(selection.val), selection.unused) == counts
    assert paths(selection.test) == {f"test/{label}/{n}.png" for label in ("cat", "dog") for n in range(4)}


def test_a_coop_folder_hides_no_class_unless_asked(tmp_path):
    tree(tmp_path, "a/", "b/", "c/")
    rows = [[f"{name}/{n}.png", label, name] for n in range(4) for label, name in enumerate("abc")]
    (tmp_path / "split_zhou_X.json").write_text(json.dumps({"train": rows[:6], "val": [], "test": rows[6:]}))
    assert (selected(tmp_path).novel, selected(tmp_path, novel="half").novel) == ((), (2,))


def test_test_images_alone_are_enough_to_evaluate(tmp_path):
    selection = select(Settings(str(tree(tmp_path, "test/cat/", "test/dog/"))), test_only=True)
    assert (len(selection.train), len(selection.test)) == (0, 8)


def test_a_class_with_too_few_images_gives_what_it_has_and_is_reported(data):
    selection = selected(tree(data, "rare/1.png"), shots=4)
    assert "rare/1.png" in paths(selection.train)
    assert warning(selection, "training images").endswith("for rare (1).")
    assert "rare (0)" in warning(selection, "test images")


@pytest.mark.parametrize("name", ["0.png", "1.png", "2.png", "3.png"])
def test_a_training_image_that_is_also_a_test_image_is_reported_shot_or_not(tmp_path, name):
    tree(tmp_path, "train/cat/", "train/dog/", "test/cat/", "test/dog/")
    shutil.copy(tmp_path / "train/cat" / name, tmp_path / "test/cat/copy.png")
    assert f"train/cat/{name} = test/cat/copy.png" in warning(selected(tmp_path, shots=1), "train and test")


def test_one_image_in_two_classes_is_reported(data):
    shutil.copy(data / "red/red_00.png", data / "blue/red_00.png")
    assert "blue/red_00.png = red/red_00.png" in warning(selected(data, shots="all"), "two classes")


def test_progress_can_cancel_the_work(data):
    def cancel(doing, done=0, total=0):
        if doing == "Comparing images" and not done:
            raise Cancelled

    with pytest.raises(Cancelled):
        select(Settings(str(data)), cancel)


def test_importing_the_layer_loads_no_image_or_array_library():
    code = (
        "import sys, ipo_tui.data.selector, ipo_tui.data.summary;"
        "print(*{'PIL', 'numpy', 'pillow_heif', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
