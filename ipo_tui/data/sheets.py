"""Contact sheets: several training images in one picture, for an LLM to look at."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from ipo_tui.data.images import load_unchanged
from ipo_tui.data.selection import Selection
from ipo_tui.stored import stored

MOST_ON_A_SHEET = 25
_TILE = 224  # as much as the scorer sees
_GAP, _HEADING = 6, 30


@stored("Panel")
class Panel:
    paths: tuple[str, ...]  # of training images
    heading: str = ""


Sheet = tuple[Panel, ...]  # one panel below another


def unlabelled_sheets(paths: Sequence[str]) -> tuple[Sheet, ...]:
    """As few sheets as hold the images, about equally full."""
    count = math.ceil(len(paths) / MOST_ON_A_SHEET)
    return tuple((Panel(tuple(paths[first::count])),) for first in range(count))


def draw_sheet(selection: Selection, sheet: Sheet) -> bytes:
    """The sheet as a JPEG, which holds no file's name or metadata."""
    from PIL import Image, ImageDraw, ImageOps

    digests = {each.path: each.digest for each in selection.train + selection.excluded}
    columns = math.ceil(math.sqrt(sum(len(panel.paths) for panel in sheet)))
    pitch = _TILE + _GAP
    heights = [math.ceil(len(each.paths) / columns) * pitch + _heading_height(each) for each in sheet]
    picture = Image.new("RGB", (columns * pitch + _GAP, sum(heights) + _GAP), "white")
    top = _GAP
    for panel, height in zip(sheet, heights, strict=True):
        ImageDraw.Draw(picture).text((_GAP, top), panel.heading, "black", font_size=_HEADING - 2 * _GAP + 4)
        first_row = top + _heading_height(panel)
        for place, path in enumerate(panel.paths):
            image = load_unchanged(Path(selection.root) / path, digests[path], selection.pixels)
            row, column = divmod(place, columns)
            tile = ImageOps.pad(image, (_TILE, _TILE), color="white")
            picture.paste(tile, (_GAP + column * pitch, first_row + row * pitch))
        top += height
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()


def _heading_height(panel: Panel) -> int:
    return _HEADING if panel.heading else 0
