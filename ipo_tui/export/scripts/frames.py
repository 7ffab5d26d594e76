"""From images to batches of frames at a model's size, as `predict` prepares them."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ipo_tui.data.crops import cropped, file_and_box
from ipo_tui.data.files import is_image_name, is_junk
from ipo_tui.data.pixels import UNIFORM, framed, hides_bands, to_rgb
from ipo_tui.data.spelling import natural

Row = dict[str, Any]
File = str | os.PathLike[str]
Source = File | bytes | bytearray | memoryview | BinaryIO | Image.Image
Sources = Source | Iterable[Source]

# Named, so that Pillow never hands a file to an outside program.
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF"]
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")
Image.MAX_IMAGE_PIXELS = 250_000_000


class Read(NamedTuple):
    path: str | None  # None for an image that came from memory
    frame: NDArray[np.uint8] | None  # [height, width, 3]
    size: tuple[int, int] = (0, 0)  # the upright image's width and height
    error: str = ""  # why there is no frame


def image_files(sources: Sources) -> Iterator[Source]:
    """Images as they are given, and each folder's images in natural order. A folder repeats no file."""
    named, found, alone = set[Path](), set[Path](), (str, bytes, bytearray, memoryview)
    several = (
        isinstance(sources, Iterable) and not isinstance(sources, alone) and not hasattr(sources, "read")
    )
    given: Any
    for given in sources if several else [sources]:  # type: ignore[union-attr]
        if not isinstance(given, str | os.PathLike):
            if not isinstance(given, (*alone, Image.Image)) and not hasattr(given, "read"):
                raise TypeError(f"Give paths, bytes, binary files or PIL images, not {type(given).__name__}.")
            yield given
            continue
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)
        if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises where it may not look)
            names = sorted(_images_under(path, frozenset(path.resolve().parents)), key=natural)
            files = [path / name for name in names]
            yield from (file for file in files if file not in named and file not in found)
            found.update(files)
        elif path not in found:
            named.add(path)
            yield path


def _images_under(folder: Path, above: frozenset[Path], prefix: str = "") -> Iterator[str]:
    """The relative paths of the folder's images. Follows links, unless broken or leading back up."""
    if (real := folder.resolve()) in above:
        return
    for child in folder.iterdir():
        if is_junk(child.name) or child.name.encode(errors="replace").decode() != child.name:
            continue
        with suppress(OSError):
            if child.is_dir():
                yield from _images_under(child, above | {real}, f"{prefix}{child.name}/")
            elif is_image_name(child.name) and child.exists():
                yield prefix + child.name


def _as_file(source: Source) -> File | BinaryIO:
    """A path, or a file in memory. The caller's file stays open, and the caller's PIL image as it is."""
    if isinstance(source, str | os.PathLike):
        if os.path.exists(source) and not os.path.isfile(source):  # noqa: PTH110, PTH113 (these never raise)
            raise OSError("not a regular file")  # opening a named pipe would wait for ever
        return source
    if not isinstance(source, Image.Image):
        return io.BytesIO(source if isinstance(source, bytes | bytearray | memoryview) else source.read())
    # Through a lossless file, so that profiles, transparency and deep pixels are read by the same rules.
    file, upright = io.BytesIO(), ImageOps.exif_transpose(source)
    upright.save(file, "PNG" if upright.mode in ("P", "L", "LA", "RGB", "RGBA") else "TIFF", compress_level=0)
    return file


def read_image(source: Source, recipe: Row) -> Image.Image:
    """The image as upright RGB. A path that ends as in `#xywh=40,10,64,128` gives that crop."""
    file, box = file_and_box(source) if isinstance(source, str | os.PathLike) else (None, None)
    if file and box:
        return cropped(read_image(file, recipe), box)
    with Image.open(_as_file(source), formats=FORMATS) as opened:
        if hides_bands(opened):
            raise OSError("this TIFF's bands must be converted to RGB or grey")
        rule = recipe.get("pixel_range"), recipe.get("backdrop", "white"), recipe.get("as_shown", False)
        return to_rgb(opened, *rule)


def fitted(image: Image.Image, recipe: Row) -> NDArray[np.uint8]:
    """The image's frame [height, width, 3], at the model's size."""
    return np.array(framed(image, recipe))


def batches(sources: Sources, recipe: Row, size: int) -> Iterator[list[Read]]:
    """The images in order, `size` at a time."""
    batch = []
    for source in image_files(sources):
        path = str(source) if isinstance(source, Path) else None
        try:
            image = read_image(source, recipe)
            batch.append(Read(path, frame := fitted(image, recipe), image.size))
            if np.ptp(frame) <= UNIFORM:
                print(
                    f"The model sees {path or 'an image'} as nearly uniform, blank or dark.", file=sys.stderr
                )
        except Exception as error:  # decoders raise nearly every built-in error on a damaged file
            batch.append(Read(path, None, error=str(error) or type(error).__name__))
        if len(batch) >= size:
            yield batch
            batch = []
    if batch:
        yield batch


def frames_of(batch: list[Read], recipe: Row) -> NDArray[np.uint8]:
    """The frames [images, height, width, 3] of the batch's readable images."""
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
