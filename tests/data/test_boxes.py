"""Boxes in any of the usual forms give the same crops."""

import json
import runpy

import numpy as np
import pytest
from PIL import Image

from ipo_tui.data.crops import file_of
from ipo_tui.data.images import UnreadableImage, file_digest, load_image
from ipo_tui.errors import UserError
from ipo_tui.export.script import script_text
from tests.cli.conftest import cli  # noqa: F401
from tests.data.colours import COLOURS
from tests.data.trees import catalog, paths, reasons, selected, written

BOXES = {"red": (10, 10, 20, 10), "blue": (50, 20, 40, 20)}  # in images of 100 × 50


def photos(folder, count=4):
    """Images of noise, each with a red and a blue box. The last is listed for validation."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        pixels = np.random.default_rng(number).integers(0, 25, (50, 100, 3), np.uint8)
        for label, (x, y, w, h) in BOXES.items():
            pixels[y : y + h, x : x + w] += np.array(COLOURS[label], np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return [(number, label, *box) for number in range(count) for label, box in BOXES.items()]


def coco(folder):
    rows = photos(folder / "images")
    for side, numbers in (("train", range(3)), ("val", [3])):
        boxes = [{"image_id": n, "category_id": len(x), "bbox": box} for n, x, *box in rows if n in numbers]
        document = {
            "images": [{"id": n, "file_name": f"{n}.png", "width": 100, "height": 50} for n in numbers],
            "annotations": [*boxes, boxes[0] | {"bbox": [0, 0, 9, 9], "iscrowd": 1}],
            "categories": [{"id": len(label), "name": label} for label in BOXES],
        }
        written(folder / f"annotations/instances_{side}2017.json", json.dumps(document))


def voc(folder):
    photos(folder / "JPEGImages"), photos(folder / "SegmentationClass")
    objects = "".join(  # drawn on a copy of twice the size
        f"<object><name>{label}</name><bndbox><xmin>{2 * x + 1}</xmin><ymin>{2 * y + 1}</ymin>"
        f"<xmax>{2 * (x + w)}</xmax><ymax>{2 * (y + h)}</ymax></bndbox></object>"
        for label, (x, y, w, h) in BOXES.items()
    )
    head = "<filename>old.jpg</filename><size><width>200</width><height>100</height></size>"
    for number in range(4):
        written(folder / f"Annotations/{number}.xml", f"<annotation>{head}{objects}</annotation>")
    written(folder / "ImageSets/Main/val.txt", 3)


def yolo(folder):
    photos(folder / "images/train")
    (folder / "images/val").mkdir()
    (folder / "images/train/3.png").rename(folder / "images/val/3.png")
    for number in range(4):
        lines = "0 0.2 0.3 0.2 0.2 0.93", "1 0.5 0.4 0.9 0.4 0.7 0.8"  # with a confidence, and an outline
        written(folder / f"labels/{'val' if number == 3 else 'train'}/{number}.txt", *lines)
    written(folder / "data.yaml", "names:", "  0: red", "  1: blue")


def table(header, cells):
    def write(folder):
        rows = (f"{n}.png,{label},{cells(*box)}" for n, label, *box in photos(folder / "images"))
        written(folder / "boxes.csv", f"filename,class,{header}", *rows)
        written(folder / "val.txt", "3.png")

    return write


def records(folder):
    rows = photos(folder / "images")
    split = ["train", "train", "train", "val"]
    rows = [{"image": f"{n}.png", "label": x, "bbox": box, "split": split[n]} for n, x, *box in rows]
    written(folder / "labels.json", json.dumps(rows))


FORMS = {
    "coco": coco,
    "voc": voc,
    "yolo": yolo,
    "json": records,
    "corners": table("width,xmin,ymin,xmax,ymax", lambda x, y, w, h: f"100,{x},{y},{x + w},{y + h}"),
    "shares": table(
        "cx,cy,w,h", lambda x, y, w, h: f"{(x + w / 2) / 100},{(y + h / 2) / 50},{w / 100},{h / 50}"
    ),
    "list of corners": table("bbox", lambda x, y, w, h: f'"[{x}, {y}, {x + w}, {y + h}]"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_crops_and_split(tmp_path, form):
    FORMS[form](tmp_path)
    found = catalog(tmp_path)
    assert sorted((x.path.rpartition("/")[2], x.label, x.split) for x in found.entries) == [
        (f"{n}.png#xywh={x},{y},{w},{h}", label, "val" if n == 3 else "train")
        for n in range(4)
        for label, (x, y, w, h) in BOXES.items()
    ]
    assert found.skipped == []
    assert not any("Segmentation" in each.path for each in found.entries)


def test_a_crop_has_its_margin_within_the_image_also_in_an_exported_script(tmp_path):
    photos(tmp_path, 1)
    whole = np.asarray(Image.open(tmp_path / "0.png"))
    script = runpy.run_path(str(written(tmp_path / "script.py", script_text("onnx_classify"))))
    for box, expected in (("10,10,20,10", whole[9:21, 8:32]), ("0,30,20,20", whole[28:, :22])):
        path = tmp_path / f"0.png#xywh={box}"
        assert np.array_equal(load_image(path), expected)
        assert np.array_equal(script["read_image"](path, {}), expected)
        assert file_digest(path) != file_digest(tmp_path / "0.png#xywh=1,1,1,1")
    with pytest.raises(UnreadableImage, match="outside"):
        load_image(tmp_path / "0.png#xywh=100,0,5,5")


def test_boxes_that_give_no_crop_are_named(tmp_path):
    FORMS["corners"](tmp_path)
    with (tmp_path / "boxes.csv").open("a") as file:
        file.write("0.png,red,100,120,0,130,9\n1.png,red,100,,,,\n2.png,blue,100,10,10,30,20\n")
    assert reasons(catalog(tmp_path)) == {
        "images/0.png": "a box that is empty or outside the image",
        "images/1.png": "no box",
        "images/2.png#xywh=10,10,20,10": "listed with two labels or groups",
    }
    voc(turned := tmp_path / "turned")
    for file in (turned / "JPEGImages").iterdir():
        Image.open(file).transpose(Image.Transpose.ROTATE_90).save(file)
    with pytest.raises(UserError, match="another shape"):
        catalog(turned)


def test_crops_of_one_file_stay_on_one_side(tmp_path):
    rows = (f"{n}.png,{label},{x},{y},{w},{h}" for n, label, x, y, w, h in photos(tmp_path, 12))
    more = (f"{n}.png,{'red' if n % 3 else 'dark'},0,25,40,25" for n in range(12))
    source = written(tmp_path / "a.csv", "path,label,x,y,w,h", *rows, *more)
    selection = selected(source, shots="all", val_shots=1)
    sides = [set(map(file_of, paths(each))) for each in (selection.train, selection.val, selection.test)]
    assert all(sides) and sum(map(len, sides)) == 12
    assert len({each.group for each in selection.train}) == len(sides[0])


def test_a_run_of_crops_is_audited_mended_and_stands_behind_a_detector(cli, tmp_path):  # noqa: F811
    rows = photos(tmp_path / "data", 10)
    lines = [f"{n}.png,{x},{'test' if n > 7 else 'train'},{a},{b},{c},{d}" for n, x, a, b, c, d in rows]
    lines[0] = lines[0].replace("red", "blue")
    written(tmp_path / "data/a.csv", "path,label,split,x,y,w,h", *lines)
    cli.start("--strategy", "full", "--shots", "all", data=tmp_path / "data")
    first = cli.json("audit", "r")["labels"][0]
    assert (first["path"], first["suggested"]) == ("0.png#xywh=10,10,20,10", "red")
    cli.text("relabel", "r", first["path"], "red")

    yolo(new := tmp_path / "new")
    written(
        new / "found.json", json.dumps([{"image_id": 3, "bbox": x, "score": 0.9} for x in BOXES.values()])
    )
    for given, count in ((new, 4), (new / "labels/val/3.txt", 1), (new / "found.json", 1)):
        found = cli.json("predict", "r", given)
        assert [row["label"] for row in found] == list(BOXES) * count
        assert found[-1]["path"] == f"{new}/images/val/3.png#xywh=50,20,40,20"
    [row] = cli.json("predict", "r", found[-1]["path"], "--sort-into", tmp_path / "sorted")
    assert Image.open(row["sorted_to"]).size == (48, 24)
    assert cli.json("explain", "r", row["path"])["top"][0]["label"] == "blue"

    cli.text("export", "r", tmp_path / "manifest.csv", "--format", "manifest")
    assert len(catalog(tmp_path / "manifest.csv").entries) == 20
    written(tmp_path / "data/more.csv", "path,x,y,w,h", "0.png,10,10,20,10", "0.png,12,10,18,10")
    assert cli.json("add", "r", tmp_path / "data/more.csv", "--review")["added"]["to_review"] == 1
    assert "moved" not in cli("audit", "r").err
