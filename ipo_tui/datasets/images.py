"""Reads an image file of any common format as upright 8-bit RGB."""

import hashlib
import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ipo_tui.datasets import limits
from ipo_tui.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

# Named, so that Pillow never hands a file to an outside program, as it does for EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
_DAMAGED_EXIF = (SyntaxError, ValueError, TypeError, struct.error)  # the pixels may still be sound
_ORIENTATION = 0x0112
_JPEG = ("JPEG", "MPO")
_MARKER, _END_OF_IMAGE = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]"), b"\xff\xd9"
_IF_CHANGED = "put it back, or start a new run with --from"


class UnreadableImage(UserError):
    def __init__(self, name: object, reason: str) -> None:
        super().__init__(f"Cannot read {name}: {reason}; replace it or leave it out.")
        self.name, self.reason = name, reason

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return UnreadableImage, (self.name, self.reason)


def load_image(source: Path | BinaryIO) -> "Image":
    """Upright RGB, with white behind what is transparent. Of several frames, the first."""
    return _decode(source, small=False)


def check_image(path: Path) -> None:
    """Raises where `load_image` would. Of a sound JPEG or PNG, no pixel is decoded."""
    with suppress(UnreadableImage), opened(path) as image:
        if image.format == "PNG":
            image.verify()  # the checksum of every chunk
            return
        if image.format in _JPEG:
            _decode(io.BytesIO(_without_scans(path.read_bytes())), small=True)
            return
    _decode(path, small=True)


def _without_scans(jpeg: bytes) -> bytes:
    """Its marker segments alone. The decoder fails on a fault in these, never on one in the pixel data."""
    segments, end = [jpeg[:2]], 2
    while found := _MARKER.search(jpeg, end):
        if found[0] == _END_OF_IMAGE:
            return b"".join([*segments, _END_OF_IMAGE])
        end = found.end() + int.from_bytes(jpeg[found.end() : found.end() + 2])
        segments.append(jpeg[found.start() : end])
    return b"".join(segments)


def load_unchanged(path: Path, digest: str) -> "Image":
    """As `load_image`, for a file that a run has listed."""
    _check_present(path)
    image = load_image(path)
    check_unchanged(path, digest)  # after decoding, so that a file replaced meanwhile is noticed
    return image


def check_unchanged(path: Path, digest: str) -> None:
    _check_present(path)
    if file_digest(path) != digest:
        raise UserError(f"{path} has changed since it was listed; {_IF_CHANGED}.")


def _check_present(path: Path) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises where it may not look)
        raise UserError(f"{path} is missing; {_IF_CHANGED}.")


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height of `load_image`'s result, from the file's header."""
    with opened(path) as image:
        with suppress(*_DAMAGED_EXIF):
            if image.getexif().get(_ORIENTATION) in (5, 6, 7, 8) and image.format != "TIFF":
                return image.height, image.width  # of a TIFF, Pillow gives the upright size itself
        return image.size


def _decode(source: Path | BinaryIO, small: bool) -> "Image":
    from PIL import ImageOps

    with opened(source) as image:
        if small and image.format in _JPEG:
            image.draft(None, (1, 1))
        image.load()
        with suppress(*_DAMAGED_EXIF):
            ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


@contextmanager
def opened(source: Path | BinaryIO) -> Iterator["Image"]:
    """Not yet decoded. Whatever goes wrong with it is raised as `UnreadableImage`."""
    from PIL import Image, UnidentifiedImageError

    _prepare_pillow()
    name = source if isinstance(source, Path) else "the image"
    try:
        if isinstance(source, Path):
            _check_file(source)
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > limits.MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImage(name, f"over the limit of {limits.MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImage(name, "not an image of a known format") from None
    except Exception as error:  # decoders raise nearly every built-in error on a damaged file
        raise UnreadableImage(name, _reason(error)) from error


def file_digest(path: Path) -> str:
    """The SHA-256 of an image file, in hex."""
    try:
        _check_file(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError) as error:
        raise UnreadableImage(path, _reason(error)) from error


@cache
def _prepare_pillow() -> None:
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = limits.MAX_PIXELS
    warnings.simplefilter("error", Image.DecompressionBombWarning)


def _check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():  # opening a named pipe would wait for ever
        raise UnreadableImage(path, "not a regular file")
    if size == 0:
        raise UnreadableImage(path, "empty file")
    if size > limits.MAX_IMAGE_BYTES:
        raise UnreadableImage(path, f"over the limit of {limits.MAX_IMAGE_BYTES:,} bytes")


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "damaged or cut short"


def _to_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: "Image") -> "Image":
    """Pillow's own conversion clips at 255, which turns a 16-bit image white."""
    import numpy as np
    from PIL import Image

    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    top = float(values.max())
    if image.mode == "F" and top <= 1:
        white = 1.0
    elif top <= 255:  # 8-bit values in a wider file
        white = 255.0
    else:
        white = max(top, 65535.0)
    return Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
