"""Recognizes boxes in files and in a table's columns, and turns a box into the path of a crop."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ipo_tui.data import limits
from ipo_tui.data.crops import crop_path
from ipo_tui.data.files import is_junk
from ipo_tui.data.images import UnreadableImage, upright_size
from ipo_tui.data.readers.grids import SEVERAL, Grid, NotAManifest
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import loose

Corners = tuple[float, float, float, float]  # left, top, right and bottom
Frame = tuple[float, float]  # the image's width and height, in the units of the corners
RELATIVE: Frame = 1, 1

_SAME_SHAPE = 0.02  # between the frame that boxes were drawn in and a resized image
# The names of four columns, and what the first two are: a corner beside the other corner, or else beside
# the size; or the centre.
_LAYOUTS = (
    ("corners", "xmin ymin xmax ymax"),
    ("corners", "x1 y1 x2 y2"),
    ("corners", "x0 y0 x1 y1"),
    ("corners", "xtl ytl xbr ybr"),
    ("corners", "left top right bottom"),
    *(("centre", f"{x} {size}") for x in ("xcenter ycenter", "cx cy") for size in ("w h", "width height")),
    *(("size", f"{x} {size}") for x in ("x y", "left top", "xmin ymin") for size in ("w h", "width height")),
)
BOX_CELL = re.compile("b?box(2d)?|boundingbox")
_FOLDERS, _FILES_A_FOLDER = 200, 20  # how far a search goes
_YOLO_LINE = rb"\d+(?:[ \t]+-?[01](?:\.\d+)?(?:e-?\d+)?){4,}[ \t]*"
_MARKS = {
    ".txt": re.compile(rb"\A\s*(?=.*\.)" + _YOLO_LINE + rb"(?:\r?\n|\Z)"),
    ".xml": re.compile(rb"<(?:bndbox|robndbox|box |polygon)"),  # Pascal VOC and CVAT
    ".json": re.compile(
        rb'"(?:box2d|bounding_?[bB]ox|shape_type|shape_attributes|rectanglelabels)"'
        rb'|"bbox"[^{}]{0,999}"(?:category|label|class)|"(?:category|label|class)\w*"[^{}]{0,9999}"bbox"'
    ),
}
_COLUMN = re.compile(
    r"b?box(es)?(2d|[xywh]\d?|left|top)?|boundingbox(es)?|(bbox|roi)?(xmin|xcenter|xtl)|(bbox|roi)x1"
    r"|(rectangle|polygon|ellipse)labels|(region)?shapeattributes"
)


class Boxes(NotAManifest):
    def __init__(self, name: object, is_table: bool = False) -> None:
        column = " If a column labels the whole image, give --label-column." if is_table else ""
        super().__init__(
            f"{name} holds boxes or outlines of objects in a form that is not read. Export them as COCO, "
            "Pascal VOC or YOLO, or as a table with the columns path, label, xmin, ymin, xmax and ymax. "
            "For masks, add --kind segmentation." + column
        )


def holds_boxes(file: Path) -> bool:
    """Whether the file has boxes in the form of YOLO, COCO, Pascal VOC or a common labelling tool."""
    mark = _MARKS.get(file.suffix.lower())
    with suppress(OSError):
        if mark and file.is_file():
            with file.open("rb") as opened:
                return bool(mark.search(opened.read(limits.MAX_TEXT_BYTES)))
    return False


def refuse_boxes_in(folder: Path) -> None:
    """Raises `Boxes` if a file in or below the folder holds boxes."""
    for parent, folders, files in islice(os.walk(folder), _FOLDERS):
        folders[:] = sorted(name for name in folders if not is_junk(name))
        names = (name for name in sorted(files) if name.lower().endswith(tuple(_MARKS)) and not is_junk(name))
        for name in islice(names, _FILES_A_FOLDER):
            if holds_boxes(Path(parent, name)):
                raise Boxes(Path(parent, name).relative_to(folder))


def has_box_columns(header: Sequence[str]) -> bool:
    parts = {loose(part) for name in header for part in (name, *name.split("."))}
    corners = ({"x", "y", "w", "h"}, {"x", "y", "width", "height"}, {"x1", "y1", "x2", "y2"})
    return any(map(_COLUMN.fullmatch, parts)) or any(each <= parts for each in corners)


class BoxColumns(NamedTuple):
    layout: str  # as in `_LAYOUTS`; or "list" for one column of four numbers
    places: list[int]


def box_columns(grid: Grid) -> BoxColumns | None:
    """The columns that give each row one box, if there are any."""
    keys = [loose(name.rpartition(".")[2]) for name in grid.header]
    for prefix in ("bbox", "box", "roi", ""):  # `width` beside `bbox_width` is the image's
        for layout, names in _LAYOUTS:
            if all(prefix + name in keys for name in names.split()):
                found = BoxColumns(layout, [keys.index(prefix + name) for name in names.split()])
                return found if _are_boxes(grid, found) else None
    lists = (BoxColumns("list", [place]) for place, key in enumerate(keys) if BOX_CELL.fullmatch(key))
    return next((each for each in lists if _are_boxes(grid, each)), None)


def _are_boxes(grid: Grid, columns: BoxColumns) -> bool:
    several = any(SEVERAL in cells[place] for _, cells in grid.rows for place in columns.places)
    return not several and any(_numbers(columns, cells) for _, cells in grid.rows)


def _numbers(columns: BoxColumns, cells: Sequence[str]) -> list[float] | None:
    texts = [cells[place].replace(",", ".") for place in columns.places]
    if columns.layout == "list":
        texts = re.split(r"[\s,;]+", cells[columns.places[0]].strip("[]() "))
    with suppress(ValueError):
        if len(texts) == 4 and all(map(math.isfinite, numbers := list(map(float, texts)))):
            return numbers
    return None


class Cropper:
    """Gives the paths of crops of the images under `root`, and notes the boxes that give none."""

    def __init__(self, root: Path) -> None:
        self._root, self._sizes = root, dict[str, tuple[int, int] | None]()
        self.skipped: list[Skipped] = []

    def path(self, image: str, corners: Corners, frame: Frame | None) -> str | None:
        """The crop of a box. Without a `frame`, the corners are in the image's own pixels."""
        if not (size := self._size(image)):
            return None
        across, down = (side / own for side, own in zip(size, frame or size, strict=True))
        if frame != RELATIVE and not math.isclose(across, down, rel_tol=_SAME_SHAPE):
            self.skipped.append(Skipped(image, "a box that was drawn on an image of another shape"))
            return None
        left, top, right, bottom = (
            round(min(max(0, value * scale), side))
            for value, scale, side in zip(corners, (across, down) * 2, size * 2, strict=True)
        )
        if right <= left or bottom <= top:
            self.skipped.append(Skipped(image, "a box that is empty or outside the image"))
            return None
        return crop_path(image, (left, top, right - left, bottom - top))

    def paths(
        self, columns: BoxColumns, images: Sequence[str], rows: Sequence[Sequence[str]]
    ) -> list[str | None]:
        """The crop of each row of a table. Numbers that never exceed 1 are shares of the image's size."""
        numbers = [_numbers(columns, cells) for cells in rows]
        boxes = [(image, own) for image, own in zip(images, numbers, strict=True) if own]
        frame = RELATIVE if all(max(own) <= 1.01 for _, own in boxes) else None
        layout = self._layout(boxes, frame) if columns.layout == "list" else columns.layout
        self.skipped += (Skipped(x, "no box") for x, own in zip(images, numbers, strict=True) if not own)
        return [
            self.path(image, _corners(layout, *own), frame) if own else None
            for image, own in zip(images, numbers, strict=True)
        ]

    def _layout(self, boxes: Sequence[tuple[str, list[float]]], frame: Frame | None) -> str:
        """Four numbers are a corner and a size, as in COCO, unless only two corners fit the images."""
        if any(own[2] < own[0] or own[3] < own[1] for _, own in boxes):
            return "size"
        sizes = ((own, frame or self._size(image)) for image, own in boxes)
        beyond = (size and max((x + w) / size[0], (y + h) / size[1]) > 1.02 for (x, y, w, h), size in sizes)
        return "corners" if any(beyond) else "size"

    def _size(self, image: str) -> tuple[int, int] | None:
        if image not in self._sizes:
            try:
                self._sizes[image] = upright_size(self._root / image)
            except UnreadableImage as error:
                self._sizes[image] = None
                self.skipped.append(Skipped(image, error.reason))
        return self._sizes[image]


def _corners(layout: str, x: float, y: float, third: float, fourth: float) -> Corners:
    if layout == "centre":
        x, y = x - third / 2, y - fourth / 2
    return (x, y, third, fourth) if layout == "corners" else (x, y, x + third, y + fourth)
