from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ipo_tui.data.images import load_image, upright_size
from ipo_tui.data.masks import read_labels
from ipo_tui.data.selector import select
from ipo_tui.errors import UserError
from ipo_tui.settings import Settings
from tests.data.scenes import NAMES, save_mask, scene, scenes


def chosen(folder, **options):
    return select(Settings(str(folder), kind="segmentation", **{"shots": 3} | options))


def labelled(selection):
    """What was drawn for each side, by name and by pixel."""
    return [
        (Path(each.path).stem, read_labels(Path(selection.root), each.mask).tolist())
        for side in (selection.train, selection.test)
        for each in side
    ]


def test_a_mask_gives_its_indices_with_the_rim_ignored(tmp_path):
    selection = chosen(scenes(tmp_path))
    assert ([each.label for each in selection.classes], selection.background) == (list(NAMES), 0)
    assert len(selection.train) == 9
    for name, labels in labelled(selection):
        indices = scene(int(name[1:]))[1].astype(int)
        assert labels == np.where(indices == 255, -1, indices).tolist()


@pytest.mark.parametrize(
    "saved",
    [
        {"mode": "L"},
        {"mode": "LA"},
        {"mode": "RGB"},
        {"mode": "RGBA"},
        {"mode": "I;16"},
        {"image": "{}.bmp", "mask": "{}.png"},
        {"image": "all/{}.png", "mask": "all/{}_mask.PNG"},
        {"image": "Images/{}.png", "mask": "Annotations/{}.png"},
        {
            "classes": [
                "\ufeff# index, name\r",
                "3, blue\r",
                "0: background\r",
                "\r",
                "1\tred \r",
                "2 green\r",
            ]
        },
        {"classes": [*NAMES, "", "void", ""]},
        {"classes": ["Pixel Value, Class", "-1, __ignore__", *(f"{n}, {x}" for n, x in enumerate(NAMES))]},
        {"classes": ["__ignore__", *NAMES]},
        {"classes": ["blue: 3", "background 0", "red,1", "green = 2"]},
        {"image": "JPEGImages/{}.png", "mask": "SegmentationClass/{}.png"},
    ],
    ids=str,
)
def test_data_as_people_save_it_reads_as_the_clean_data_does(tmp_path, saved):
    folder = scenes(tmp_path / "wrapper" / "messy", **saved)
    (folder / ".DS_Store").write_text("junk")
    assert labelled(chosen(folder.parent)) == labelled(chosen(scenes(tmp_path / "clean")))


@pytest.mark.parametrize(
    "order", ["{side}/{what}/{{}}.png", "{what}/{side}/{{}}.png", "{side}_{what}/{{}}.png"]
)
def test_split_folders_stand_above_or_below(tmp_path, order):
    for side, count in (("train", 12), ("val", 6)):
        scenes(tmp_path, *(order.format(side=side, what=what) for what in ("images", "masks")), count=count)
    selection = chosen(tmp_path, shots="all")
    assert (len(selection.train), len(selection.test)) == (12, 6)
    assert all("val" in each.path and "val" in each.mask.path for each in selection.test)


def test_the_shots_hold_no_pixel_of_a_novel_class_and_the_test_images_do(tmp_path):
    selection = chosen(scenes(tmp_path), novel="blue", shots="all", val_shots=1)
    seen, tested = (
        {label for each in side for label in np.unique(read_labels(tmp_path, each.mask))}
        for side in (selection.train + selection.val, selection.test)
    )
    assert (seen, tested) == ({-1, 0, 1, 2}, {-1, 0, 1, 2, 3})
    assert any(3 in scene(int(Path(each.path).stem[1:]))[1] for each in selection.train)


def test_the_background_is_never_held_out_and_has_no_shots_of_its_own(tmp_path):
    scenes(tmp_path, classes=["0 red", "1 green", "2 blue", "3 background"])
    assert chosen(tmp_path, novel="half").novel == (2,)
    assert 3 not in {each.label for each in chosen(tmp_path).train}
    with pytest.raises(UserError, match="background cannot be held out"):
        chosen(tmp_path, novel="background")


def test_pascal_vocs_layout_has_its_classes_its_split_and_its_five_unseen(tmp_path):
    root = scenes(tmp_path / "VOCdevkit/VOC2012", "JPEGImages/{}.jpg", "SegmentationClass/{}.png", classes=())
    (root / "ImageSets/Segmentation").mkdir(parents=True)
    for side, numbers in (("train", range(12)), ("val", range(12, 18))):
        (root / f"ImageSets/Segmentation/{side}.txt").write_text("".join(f"s{n:02}\n" for n in numbers))
    selection = chosen(tmp_path, shots="all", novel="potted plant,sheep,sofa,train,tv monitor")
    assert chosen(tmp_path).novel == ()
    novel = [selection.classes[label].name for label in selection.novel]
    assert novel == ["potted plant", "sheep", "sofa", "train", "tv monitor"]
    assert (len(selection.classes), len(selection.train), len(selection.test)) == (21, 12, 6)
    assert "taken to be Pascal VOC's" in selection.warnings[0]
    (root / "labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\n" + "".join(f"{x}:0,0,0::\n" for x in NAMES)
    )
    assert [each.label for each in chosen(tmp_path).classes] == list(NAMES)


def test_vocs_layout_tells_names_apart_by_their_folder_and_keeps_their_spaces(tmp_path):
    (lists := tmp_path / "ImageSets/Segmentation").mkdir(parents=True)
    for folder, file in (("day 1", "trainval.txt"), ("day 2", "test.txt")):
        scenes(tmp_path, f"JPEGImages/{folder}/{{}}.jpg", f"SegmentationClass/{folder}/{{}}.png", count=6)
        (lists / file).write_text("".join(f"{folder}/s{n:02}\r\n" for n in range(6)))
    selection = chosen(tmp_path, shots="all")
    assert [
        [Path(each.mask.path).parent.name for each in side] for side in (selection.train, selection.test)
    ] == [["day 1"] * 6, ["day 2"] * 6]


def test_lists_of_names_beside_a_class_list_give_the_split(tmp_path):
    (scenes(tmp_path) / "val.txt").write_text("s00\nimages/s01.png\n")
    (tmp_path / "train.txt").write_text("".join(f"s{n:02}\n" for n in range(2, 24)))
    selection = chosen(tmp_path)
    assert ({each.path for each in selection.test}, selection.skipped) == (
        {"images/s00.png", "images/s01.png"},
        (),
    )


def test_lists_in_a_folder_of_splits_may_pair_images_with_masks(tmp_path):
    (scenes(tmp_path) / "splits").mkdir()
    for name, numbers in (("train_list.txt", range(2, 24)), ("valid.txt", range(2))):
        (tmp_path / "splits" / name).write_text(
            "".join(f"images/s{n:02}.png masks/s{n:02}.png\n" for n in numbers)
        )
    assert {each.path for each in chosen(tmp_path).test} == {"images/s00.png", "images/s01.png"}


def test_roboflows_export_has_a_class_list_in_each_split(tmp_path):
    for side, count in (("train", 12), ("valid", 6)):
        scenes(tmp_path / side, "{}_jpg.rf.0a.jpg", "{}_jpg.rf.0a_mask.png", "L", count, classes=())
        rows = "".join(f"\n{number}, {name}" for number, name in enumerate(NAMES))
        (tmp_path / side / "_classes.csv").write_text(f"Pixel Value, Class{rows}")
    selection = chosen(tmp_path, shots="all")
    assert (len(selection.train), len(selection.test), selection.background) == (12, 6, 0)


def test_a_palette_that_was_renumbered_is_refused(tmp_path):
    assert not any("palette" in each for each in chosen(scenes(tmp_path)).warnings)
    mask = Image.open(tmp_path / "masks/s02.png").convert("RGB").quantize(3)
    mask.save(tmp_path / "masks/s02.png")
    with pytest.raises(UserError, match=r"masks/s02\.png.*number their colours differently"):
        chosen(tmp_path)
    mask = Image.open(scenes(tmp_path) / "masks/s02.png")
    mask.putpalette(bytes(each for index in range(256) for each in (index, index, 7)))
    mask.save(tmp_path / "masks/s02.png")
    assert "read by index" in chosen(tmp_path).warnings[0]


def test_a_pets_trimap_gives_cat_or_dog_with_the_border_ignored(real_sample):
    selection = chosen(real_sample("oxford_pets"), shots=16)
    assert [each.label for each in selection.classes] == ["background", "cat", "dog"]
    assert (selection.novel, len(selection.train), len(selection.test)) == ((), 32, 592)
    for breed, label in (("Bengal", 1), ("beagle", 2)):
        mask = next(each.mask for each in selection.test if breed in each.path)
        trimap = np.asarray(Image.open(Path(selection.root, mask.path)))
        assert (read_labels(Path(selection.root), mask) == np.array([9, label, 0, -1])[trimap]).all()


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (np.zeros((5, 7), np.uint8), "is 7×5, and its image images/s03.png is"),
        (scene(3)[1] + 7, "has the index 6, 7, 8"),
        (np.asarray(scene(3)[0]), "holds colours"),
    ],
)
def test_a_faulty_mask_is_named(tmp_path, mask, words):
    Image.fromarray(mask).save(scenes(tmp_path) / "masks/s03.png")
    with pytest.raises(UserError, match=f"masks/s03.png {words}"):
        chosen(tmp_path)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ({"classes": ()}, "no masks with a class list"),
        ({"classes": ["red", "red"]}, "lists the class red twice"),
        ({"classes": ["1 red", "1 blue"]}, "lists the index 1 twice"),
        ({"classes": ["background", "1 red", "2 green", "3 blue"]}, "no index before “background”"),
        ({"classes": ["red"]}, "must list from 2"),
        ({"mask": "masks/{}.jpg", "mode": "L"}, "s00.jpg is no PNG"),
        ({"mask": "masks/other-{}.png"}, "has a PNG mask of the same name"),
    ],
)
def test_data_that_cannot_work_says_why(tmp_path, saved, words):
    with pytest.raises(UserError, match=words):
        chosen(scenes(tmp_path, **saved))


def test_black_and_white_masks_need_255_in_the_list(tmp_path):
    scenes(tmp_path, classes=["background", "box"])
    for number in range(24):
        save_mask((scene(number)[1] > 0).astype(np.uint8) * 255, tmp_path / f"masks/s{number:02}.png", "L")
    with pytest.raises(UserError, match="“255 crack”"):
        chosen(tmp_path)
    (tmp_path / "classes.txt").write_text("0 background\n255 box")
    assert chosen(tmp_path).train[0].mask.legend == ((0, 0), (255, 1))


def test_what_lacks_its_partner_or_is_damaged_is_skipped_by_name(tmp_path):
    scenes(tmp_path)
    (tmp_path / "masks/s00.png").unlink()
    (tmp_path / "images/s01.png").unlink()
    (tmp_path / "masks/s02.png").write_bytes(b"torn")
    assert {each.path: each.reason for each in chosen(tmp_path).skipped} == {
        "images/s00.png": "no mask",
        "masks/s01.png": "a mask without an image",
        "masks/s02.png": "not an image of a known format",
    }


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tiff", "heic", "avif"])
def test_the_size_of_a_turned_photo_is_its_upright_one(tmp_path, ending):
    import pillow_heif

    pillow_heif.register_heif_opener()
    exif, path = Image.Exif(), tmp_path / f"photo.{ending}"
    exif[0x0112] = 6
    Image.new("RGB", (64, 32)).save(path, exif=exif.tobytes())
    assert upright_size(path) == load_image(path).size == (32, 64)
