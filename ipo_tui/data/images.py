"""Reads an image file of any common format as upright 8-bit RGB."""

import hashlib
import io
import logging
import os
import re
import struct
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ipo_tui.data import limits
from ipo_tui.data.crops import crop_path, cropped, file_and_box, file_of
from ipo_tui.data.pixel_rule import PLAIN, SHOWN, Exposure, PixelRule, measure
from ipo_tui.data.readers.unpacked import restore
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile


# Named, so that Pillow never hands a file to an outside program, as it does for EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
_DAMAGED_EXIF = (SyntaxError, ValueError, TypeError, struct.error)  # the pixels may still be sound
_ORIENTATION = 0x0112
_JPEG = ("JPEG", "MPO")
_MARKER, _END_OF_IMAGE = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]"), b"\xff\xd9"
_BLANK_HEADER, _BLANK_BYTES_A_PIXEL = 1024, 0.03  # a JPEG of one colour takes about half of this
_BIG_TIFF = 43
_IF_CHANGED = "put it back, or start a new run with --from"


class UnreadableImage(UserError):
    def __init__(self, name: object, reason: str) -> None:
        super().__init__(f"Cannot read {name}: {reason}; replace it or leave it out.")
        self.name, self.reason = name, reason

    def __reduce__(self) -> tuple[type, tuple[object, str]]:
        return UnreadableImage, (self.name, self.reason)


def load_image(source: Path | BinaryIO, rule: PixelRule = SHOWN) -> "Image":
    """The image as upright 8-bit RGB, by a run's pixel rule. Raises `UnreadableImage`."""
    from ipo_tui.data.pixels import to_rgb

    file, box = file_and_box(source) if isinstance(source, Path) else (None, None)
    if file and box:
        try:
            return cropped(_whole_image(file, file_digest(file), rule), box)
        except ValueError as error:
            raise UnreadableImage(source, str(error)) from None
    with opened(source) as image:
        return to_rgb(image, rule.pixel_range, rule.backdrop, rule.as_shown)


@lru_cache(2)
def _whole_image(file: Path, digest: str, rule: PixelRule) -> "Image":
    """Decodes a file once for the crops that follow each other."""
    return load_image(file, rule)


def check_image(path: Path) -> Exposure | None:
    """Raises where `load_image` would, and gives the image's exposure.

    A sound and ordinary JPEG or PNG is checked without decoding a pixel, and gives None.
    """
    path = file_of(path)
    with suppress(UnreadableImage), opened(path) as image:
        if image.format == "PNG" and _is_ordinary(image, path):
            image.verify()  # the checksum of every chunk
            return None
        if image.format in _JPEG and _is_ordinary(image, path):
            with opened(io.BytesIO(_without_scans(path.read_bytes()))) as segments:
                segments.draft(None, (1, 1))
                segments.load()
            return None
    with opened(path) as image:
        return measure(image)


def _is_ordinary(image: "ImageFile", path: Path) -> bool:
    """Whether no pixel rule affects the image, and its file is too large for a blank picture."""
    if image.format == "PNG":
        from ipo_tui.data.pixels import is_wide_colour

        if image.has_transparency_data or image.mode.startswith("I") or is_wide_colour(image):
            return False
    return path.stat().st_size > _BLANK_HEADER + image.width * image.height * _BLANK_BYTES_A_PIXEL


def _without_scans(jpeg: bytes) -> bytes:
    """The JPEG's marker segments alone. Only a fault in those makes the decoder fail."""
    segments, end = [jpeg[:2]], 2
    while found := _MARKER.search(jpeg, end):
        if found[0] == _END_OF_IMAGE:
            return b"".join([*segments, _END_OF_IMAGE])
        end = found.end() + int.from_bytes(jpeg[found.end() : found.end() + 2])
        segments.append(jpeg[found.start() : end])
    return b"".join(segments)


def load_unchanged(path: Path, digest: str, rule: PixelRule = SHOWN) -> "Image":
    """As `load_image`, but raises `UserError` if the file is missing or no longer has `digest`."""
    _check_present(path)
    image = load_image(path, rule)
    check_unchanged(path, digest)  # after decoding, so that a file replaced meanwhile is noticed
    return image


def check_unchanged(path: Path, digest: str) -> None:
    _check_present(path)
    if file_digest(path) != digest:
        raise UserError(f"{path} has changed since it was listed; {_IF_CHANGED}.")


def _check_present(path: Path) -> None:
    path = file_of(path)
    restore(path)
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises where it may not look)
        raise UserError(f"{path} is missing; {_IF_CHANGED}.")


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height of `load_image`'s result, from the file's header."""
    with opened(path) as image:
        with suppress(*_DAMAGED_EXIF):
            if image.getexif().get(_ORIENTATION) in (5, 6, 7, 8) and image.format != "TIFF":
                return image.height, image.width  # of a TIFF, Pillow gives the upright size itself
        return image.size


@contextmanager
def opened(source: Path | BinaryIO) -> Iterator["ImageFile"]:
    """The image, opened but not decoded. Any error in the block is raised as `UnreadableImage`."""
    from PIL import Image, UnidentifiedImageError

    _prepare_pillow()
    name = source if isinstance(source, Path) else "the image"
    try:
        if isinstance(source, Path):
            _check_file(source)
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > limits.MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "TIFF":
                from ipo_tui.data.pixels import hides_bands

                if hides_bands(image):
                    raise UnidentifiedImageError
            yield image
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImage(name, f"over the limit of {limits.MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImage(name, _unusable_tiff(source) or "not an image of a known format") from None
    except Exception as error:  # decoders raise nearly every built-in error on a damaged file
        raise UnreadableImage(name, _reason(error)) from error


def file_digest(path: Path) -> str:
    """The SHA-256 of an image file, in hex. That of a crop covers the file and the box."""
    whole, box = file_and_box(path)
    if box:
        return hashlib.sha256(crop_path(file_digest(whole), box).encode()).hexdigest()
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
    logging.getLogger("PIL.TiffImagePlugin").addHandler(
        logging.NullHandler()
    )  # it logs errors that it also raises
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


def _unusable_tiff(source: Path | BinaryIO) -> str | None:
    """Why Pillow cannot open a sound TIFF that is neither grey nor colour. None for other files."""
    from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLESPERPIXEL, ImageFileDirectory_v2

    with suppress(Exception), source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        file.seek(0)
        header = file.read(8)
        tags = ImageFileDirectory_v2(header + file.read(8) if header[2] == _BIG_TIFF else header)
        file.seek(tags.next or 0)
        tags.load(file)
        bands = counted(tags.get(SAMPLESPERPIXEL, 1), "band")
        return f"a TIFF of {bands} of {tags[BITSPERSAMPLE][0]} bits, which must be converted to RGB or grey"
    return None


@contextmanager
def rendered(paths: Sequence[Path], rule: PixelRule) -> Iterator[Sequence[Path]]:
    """Files that show the images under `rule`: the originals if it changes nothing, or temporary copies."""
    if rule in (PLAIN, SHOWN):
        yield paths
        return
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{number}.png") for number in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            load_image(path, rule).save(copy, compress_level=1)
        yield copies
