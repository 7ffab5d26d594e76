"""Recognizes annotations that are boxes or outlines, from which no class of a whole image follows."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ipo_tui.data import limits
from ipo_tui.data.files import is_junk
from ipo_tui.data.readers.grids import NotAManifest
from ipo_tui.data.spelling import loose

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
            f"{name} holds boxes or outlines of objects, and ipo-tui classifies whole images. Cut the "
            "objects out into a folder for each class, or give a CSV table with each image's path and label."
            + column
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
