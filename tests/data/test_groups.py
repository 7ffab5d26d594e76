import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ipo_tui.analysis.audit import duplicates
from ipo_tui.data import copies
from ipo_tui.data.images import load_image
from ipo_tui.paths import bundled
from ipo_tui.prompts.protocols import silent
from tests.data.bursts import bursts, frame, objects_of, photo, save
from tests.data.colours import COLOURS
from tests.data.trees import paths, selected, tree, warning


def copy_sets(images):
    return copies.copy_sets([copies.thumbnail(each) for each in images], 0, silent)


COPIES = {
    "frame": lambda image: frame(image, 0),
    "smaller": lambda image: image.resize((48, 48)),
    "stretched": lambda image: image.resize((160, 90)),
    "cropped": lambda image: image.crop((12, 4, 92, 84)),
    "darker": lambda image: image.point(lambda value: 0.6 * value),
    "tilted": lambda image: image.rotate(22, Image.Resampling.BICUBIC),
    **{how.name: lambda image, how=how: frame(image, 1).transpose(how) for how in Image.Transpose},
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_joins_its_original_and_objects_of_one_outline_stay_apart(kind):
    originals = [photo(seed) for seed in range(20)]
    assert copy_sets([*originals, *map(COPIES[kind], originals[:4])]) == [*range(20), *range(4)]


def test_bursts_of_any_length_are_found_whole_when_not_all_images_are_compared(monkeypatch):
    monkeypatch.setattr(copies, "_LEAF", 64)
    owners = [number for number, length in enumerate([100, 40, 12, 2, *[1] * 60]) for _ in range(length)]
    random.Random(0).shuffle(owners)
    found = copy_sets([frame(photo(owner), seed) for seed, owner in enumerate(owners)])
    assert found == [owners.index(owner) for owner in owners]


def test_one_shape_in_two_colours_is_two_objects():
    images = [Image.new("RGB", (64, 64), "white") for _ in range(2)]
    for image, colour in zip(images, ("red", "blue"), strict=True):
        ImageDraw.Draw(image).polygon([(10, 12), (50, 20), (28, 54)], COLOURS[colour])
    assert copy_sets(images) == [0, 1]


def test_the_demos_clothes_are_all_different_objects():
    images = [load_image(path) for path in sorted(Path(bundled("fashion-mnist")).glob("*/*/*.png"))]
    assert copy_sets(images) == list(range(360))


@pytest.mark.parametrize(("shots", "seed"), [("all", 1), ("all", 2), (2, 3)])
def test_the_frames_of_an_object_share_a_group_and_one_side(tmp_path, shots, seed):
    selection = selected(bursts(tmp_path, objects=6), shots=shots, val_shots=1, seed=seed)
    samples = selection.train + selection.val + selection.test
    assert len({(x.group, *objects_of([x])) for x in samples}) == len({x.group for x in samples})
    assert len({x.group for x in samples} - {""}) == len(objects_of(samples))
    sides = [objects_of(side) for side in (selection.train, selection.val, selection.test)]
    assert all(sides)
    assert sum(map(len, sides)) == len(objects_of(samples))
    assert len(samples) + selection.unused == 36
    assert bool(selection.unused) == (shots != "all")


def test_an_image_without_a_copy_has_no_group_and_a_copy_joins_a_tables_group(tmp_path):
    bursts(tmp_path, frames=1)
    save(frame(photo(0), 5), tmp_path / "green/again.jpg")
    plants = {"green/0_0.jpg": "plant 7", "green/1_0.jpg": "plant 7"}
    names = [str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")]
    rows = [f"{name},{name.partition('/')[0]},{plants.get(name, '')}" for name in names]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,group", *rows]))
    selection = selected(tmp_path / "list.csv", shots="all")
    groups = {each.path: each.group for each in selection.train + selection.test if each.group}
    assert groups == plants | {"green/again.jpg": "plant 7"}


def test_the_shots_of_a_given_split_are_different_objects_but_the_papers_loop_draws_by_name(tmp_path):
    bursts(tmp_path / "photos/train", frames=6)
    tree(tmp_path / "photos", "test/green/", "test/red/")
    tree(tmp_path / "others", *(str(x.relative_to(tmp_path / "photos")) for x in tmp_path.glob("*/*/*/*")))
    full, paper = (selected(tmp_path / "photos", shots=4, strategy=each) for each in ("full", "ipo"))
    assert len(objects_of(full.train)) == len(full.train) == 8
    assert paths(paper.train) == paths(selected(tmp_path / "others", shots=4).train) != paths(full.train)


def test_a_given_split_stays_and_the_objects_on_both_sides_are_named(tmp_path):
    bursts(tmp_path / "train", frames=1)
    tree(tmp_path, "test/green/", "test/red/")
    save(photo(2).transpose(Image.Transpose.FLIP_LEFT_RIGHT), tmp_path / "test/green/mirrored.png")
    selection = selected(tmp_path, shots="all")
    assert (len(selection.train), len(selection.test)) == (8, 9)
    assert "train/green/2_0.jpg = test/green/mirrored.png" in warning(selection, "train and test")


def test_the_pictures_of_a_fixed_camera_are_still_split(tmp_path):
    selection = selected(bursts(tmp_path, objects=1, frames=12), shots="all")
    assert {each.label for each in selection.train} == {each.label for each in selection.test} == {0, 1}
    assert "fixed camera" in warning(selection, "same picture")


def test_the_frames_of_twelve_bit_images_are_found(tmp_path):
    for path in list(bursts(tmp_path).glob("*/*")):
        Image.fromarray(np.asarray(Image.open(path).convert("L"), np.uint16) * 16).save(
            path.with_suffix(".png")
        )
        path.unlink()
    selection = selected(tmp_path, shots="all")
    assert len({each.group for each in selection.train + selection.test} - {""}) == 8


def test_every_frame_of_a_long_burst_is_named_as_a_duplicate(tmp_path):
    found = duplicates(selected(bursts(tmp_path, objects=2, frames=12), shots="all"), silent)
    assert len({path for each in found for path in each.paths}) == 48
    assert all(len({path.partition("_")[0] for path in each.paths}) == 1 for each in found)


def test_a_long_burst_at_the_head_of_the_shots_is_not_taken_for_a_fixed_camera(tmp_path):
    bursts(tmp_path / "train", objects=1, frames=24)
    bursts(tmp_path / "train", objects=9, frames=1)
    tree(tmp_path, "test/green/0.png", "test/red/0.png")
    for seed in range(1, 5):
        assert len(objects_of(selected(tmp_path, shots=4, strategy="full", seed=seed).train)) == 8
