"""Reads an image file of any common format as upright 8-bit RGB."""

import hashlib
import os
import struct
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ipo_tui.datasets import limits
from ipo_tui.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

# Named, so that Pillow never hands a file to an outside program, as it does for EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")


class UnreadableImage(UserError):
    def __init__(self, name: object, reason: str) -> None:
        super().__init__(f"Cannot read {name}: {reason}; replace it or leave it out.")
        self.reason = reason


def load_image(source: Path | BinaryIO) -> "Image":
    """Upright RGB, with white behind what is transparent. Of several frames, the first."""
    return _decode(source, small=False)


def check_image(path: Path) -> None:
    """Raises where `load_image` would. Quicker, since a JPEG is decoded at an eighth of its size."""
    _decode(path, small=True)


def _decode(source: Path | BinaryIO, small: bool) -> "Image":
    from PIL import Image, ImageOps, UnidentifiedImageError

    _prepare_pillow()
    name = source if isinstance(source, Path) else "the image"
    try:
        if isinstance(source, Path):
            _check_file(source)
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > limits.MAX_PIXELS:
                raise Image.DecompressionBombError
            if small and image.format in ("JPEG", "MPO"):
                image.draft(None, (1, 1))
            image.load()
            with suppress(SyntaxError, ValueError, TypeError, struct.error):  # damaged EXIF, sound pixels
                ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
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
    return image.convert("RGB")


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
