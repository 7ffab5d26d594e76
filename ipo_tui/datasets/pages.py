"""What the pages of an image file are: frames, or the channels of frames. Exported scripts carry it."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFile

Colours = NDArray[np.float32]  # [channels, 3], from 0 to 1

_DESCRIPTION, _SUBFILE_TYPE, _PAGE_NUMBER, _IMAGEJ_SIZES, _IMAGEJ_DATA = 270, 254, 297, 50838, 50839  # tags
_THUMBNAIL_OR_MASK, _PAGE_OF_DOCUMENT = 0b101, 0b010  # of a subfile's type
# ImageJ's, for channels that name none: red, green, blue, grey, cyan, magenta and yellow.
_USUAL_COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
_MOST_CHANNELS = 256


def has_pages(image: ImageFile.ImageFile) -> bool:
    """A JPEG's further pictures are previews and depth maps, and a HEIF file opens at its main one."""
    return image.format in ("GIF", "PNG", "WEBP", "AVIF", "TIFF") and getattr(image, "is_animated", False)


def layout_of(image: ImageFile.ImageFile) -> tuple[Iterator[range], Colours | None]:
    """Each frame's pages, and their colours if they are channels. The frames may run past the file's end."""
    if image.format != "TIFF":
        return (range(page, page + 1) for page in count()), None
    tags = dict(getattr(image, "tag_v2", {}))
    channels, step, named = 1, 1, list[Any]()
    with suppress(ValueError, TypeError, LookupError, ElementTree.ParseError):  # a damaged description
        channels, step, named = _channels(image, tags)
    if not (
        1 < channels <= _MOST_CHANNELS and step > 0 and _are_alike(image, range(0, channels * step, step))
    ):
        return _whole_pages(image), None
    distinct = len(set(named)) == len(named) == channels
    colours = np.array(named) / 255 if distinct else np.resize(_USUAL_COLOURS, (channels, 3))
    starts = (block + page for block in count(0, channels * step) for page in range(step))
    return (range(start, start + channels * step, step) for start in starts), colours.astype(np.float32)


def _channels(image: ImageFile.ImageFile, tags: Mapping[int, Any]) -> tuple[int, int, list[Any]]:
    """How many a TIFF has, how many pages apart they lie, and the colours that it names, from 0 to 255."""
    text = str(tags.get(_DESCRIPTION, ""))
    if text.startswith("ImageJ="):
        found = re.search(r"^channels=(\d+)", text, re.MULTILINE)
        return int(found[1]) if found else 1, 1, _imagej_colours(tags)
    if "<OME" in text and (pixels := ElementTree.fromstring(text).find(".//{*}Pixels")) is not None:
        faster = pixels.attrib["DimensionOrder"][2:].partition("C")[0]
        packed = (int(each.get("Color", -1)) for each in pixels.findall("{*}Channel"))
        colours = [(rgba >> 24 & 255, rgba >> 16 & 255, rgba >> 8 & 255) for rgba in packed]
        return int(pixels.attrib["SizeC"]), math.prod(int(pixels.attrib[f"Size{x}"]) for x in faster), colours
    if text.startswith("{") and "axes" in (note := json.loads(text)):  # tifffile's
        place = note["axes"].index("C")
        return int(note["shape"][place]), int(math.prod(note["shape"][place + 1 : -2])), []
    # Where nothing says what they are, just three pages are red, green and blue.
    document = _PAGE_NUMBER in tags or tags.get(_SUBFILE_TYPE, 0) & _PAGE_OF_DOCUMENT
    return 3 if not document and not _seeks(image, 3) else 1, 1, []


def _imagej_colours(tags: Mapping[int, Any]) -> list[Any]:
    """The top of each channel's look-up table. A header lists the kinds of block, with a count for each."""
    data, ends = bytes(tags.get(_IMAGEJ_DATA, b"")), np.cumsum(tags.get(_IMAGEJ_SIZES, 0))
    way, block = -1 if data.startswith(b"JIJI") else 1, 0
    for start in range(4, ends[0], 8):
        blocks = int.from_bytes(data[start + 4 : start + 8][::way], "big")
        if data[start : start + 4][::way] == b"luts":
            return [(data[x + 255], data[x + 511], data[x + 767]) for x in ends[block : block + blocks]]
        block += blocks
    return []


def _are_alike(image: ImageFile.ImageFile, pages: range) -> bool:
    """Whether these pages are all there, and grey, of one size and one depth."""
    kinds = {(image.size, image.mode) if _seeks(image, page) else None for page in pages}
    return len(kinds) == 1 and image.mode.startswith(("L", "P", "I", "F")) and len(image.getbands()) == 1


def _whole_pages(image: ImageFile.ImageFile) -> Iterator[range]:
    """Without thumbnails and masks, unless the file has nothing else."""
    page = found = 0
    while _seeks(image, page):
        if not getattr(image, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            found += 1
            yield range(page, page + 1)
        page += 1
    if not found:
        yield range(1)


def _seeks(image: ImageFile.ImageFile, page: int) -> bool:
    try:
        image.seek(page)
    except Exception:  # past the end, or any of the errors of a damaged page
        return False
    return True
