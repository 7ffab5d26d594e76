"""A crop is an image like any other, whose path names a box in a file: `street.jpg#xywh=40,10,64,128`.

Exported scripts carry a copy of this code, so it may use only Pillow.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

Box = tuple[int, ...]  # left, top, width and height, in pixels of the upright image

MARGIN = 0.1  # of the box's width and height, on each side. Stored runs depend on this value
_FRAGMENT = re.compile(r"(.+)#xywh=(\d{1,9}),(\d{1,9}),(\d{1,9}),(\d{1,9})", re.DOTALL)  # W3C Media Fragments


def crop_path(file: str, box: Box) -> str:
    return f"{file}#xywh={','.join(map(str, box))}"


def file_and_box(path: str | os.PathLike[str]) -> tuple[Path, Box | None]:
    """The file that a path names, and the box in it, or None for a whole image."""
    match = _FRAGMENT.fullmatch(os.fspath(path))
    return (Path(match[1]), tuple(map(int, match.groups()[1:]))) if match else (Path(path), None)


def file_of(path: str | os.PathLike[str]) -> Path:
    return file_and_box(path)[0]


def is_crop(path: str) -> bool:
    return bool(_FRAGMENT.fullmatch(path))


def cropped(image: "Image.Image", box: Box) -> "Image.Image":
    """The box with its margin, as far as the image reaches. Raises `ValueError` for a box outside it."""
    left, top, width, height = box
    if not (width and height and left < image.width and top < image.height):
        raise ValueError("the box lies outside the image")
    across, down = round(MARGIN * width), round(MARGIN * height)
    right, bottom = min(left + width + across, image.width), min(top + height + down, image.height)
    return image.crop((max(left - across, 0), max(top - down, 0), right, bottom))
