"""From image files to batches of frames at a model's size, as `predict` prepares them."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.datasets.decoding import hides_bands, to_rgb

Row = dict[str, Any]
File = str | os.PathLike[str]

# Named, so that Pillow never hands a file to an outside program.
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF"]
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")
Image.MAX_IMAGE_PIXELS = 250_000_000
UNIFORM = 16  # of 255, between the darkest and the brightest value


class Read(NamedTuple):
    path: str
    frame: NDArray[np.uint8] | None  # [height, width, 3]
    size: tuple[int, int] = (0, 0)  # the upright image's width and height
    error: str = ""  # why there is no frame


def image_files(paths: Iterable[File]) -> Iterator[File]:
    """A folder stands for the images in it and below it, but for hidden ones."""
    endings = {".heic", ".heif"} | {
        end for end, kind in Image.registered_extensions().items() if kind in FORMATS
    }
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (pathlib's raises where it may not look)
            yield path
            continue
        for file in sorted(Path(path).rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in endings and not hidden and file.is_file():
                yield file


def read_image(path: File, recipe: Row) -> Image.Image:
    with Image.open(path, formats=FORMATS) as opened:
        if hides_bands(opened):
            raise OSError("this TIFF's bands must be converted to RGB or grey")
        return to_rgb(opened, recipe.get("pixel_range"), recipe.get("backdrop", "white"))


def fitted(image: Image.Image, recipe: Row) -> NDArray[np.uint8]:
    """Resized, then cropped or padded with black to the model's size."""
    size = width, height = recipe["width"], recipe["height"]
    left = top = 0
    if recipe["fit"] == "crop":
        width, height = (int(recipe["shortest_edge"] * side / min(image.size)) for side in image.size)
        margins = width - size[0], height - size[1]
        left, top = (round(each / 2) if recipe["centre"] == "round" else each // 2 for each in margins)
        if width * height > 2**24 and min(margins) >= 0:  # a thin strip, too large to enlarge whole
            across, down = image.width / width, image.height / height
            corner = min((left + size[0]) * across, image.width), min((top + size[1]) * down, image.height)
            return np.array(image.resize(size, recipe["resample"], (left * across, top * down, *corner)))
    elif recipe["fit"] == "pad":
        ratio = max(image.width / width, image.height / height)
        width, height = (max(1, round(side / ratio)) for side in image.size)
        left, top = -((size[0] - width) // 2), -((size[1] - height) // 2)
    resized = image.resize((width, height), recipe["resample"])
    return np.array(resized.crop((left, top, left + size[0], top + size[1])))


def batches(paths: Iterable[File], recipe: Row, size: int) -> Iterator[list[Read]]:
    """The files in order, `size` at a time."""
    batch = []
    for path in image_files(paths):
        try:
            image = read_image(path, recipe)
            batch.append(Read(str(path), frame := fitted(image, recipe), image.size))
            if np.ptp(frame) <= UNIFORM:
                print(f"The model sees {path} as nearly uniform, blank or dark.", file=sys.stderr)
        except Exception as error:  # decoders raise nearly every built-in error on a damaged file
            batch.append(Read(str(path), None, error=str(error) or type(error).__name__))
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch


def frames_of(batch: list[Read], recipe: Row) -> NDArray[np.uint8]:
    """[readable images, height, width, 3]."""
    frames = [each.frame for each in batch if each.frame is not None]
    return np.array(frames, np.uint8).reshape(-1, recipe["height"], recipe["width"], 3)


def unreadable(read: Read) -> Row:
    return {"path": read.path, "label": None, "confidence": None, "error": read.error}


def print_rows(rows: Iterable[Row]) -> None:
    count = 0
    for count, row in enumerate(rows, 1):  # noqa: B007
        print(json.dumps(row), flush=True)
    if not count:
        raise SystemExit("There are no images in these folders.")
