"""From an opened image file to upright 8-bit RGB. It needs only numpy and Pillow, so exports can carry it."""

import io
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLESPERPIXEL

_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}


def to_rgb(
    image: ImageFile.ImageFile, pixel_range: Sequence[float] | None = None, backdrop: str = "white"
) -> Image.Image:
    """`image` comes from `Image.open`, not yet loaded. `backdrop` shows through what is transparent.

    `pixel_range` has the values of black and white in a file of more than 8 bits. Without it, each file is
    scaled by itself.
    """
    picture, values = decode(image, wide_colour=pixel_range is not None)
    if values is not None:
        low, high = pixel_range or (0, _own_white(picture.mode, values))
        scaled = (np.nan_to_num(values, nan=low, posinf=low, neginf=low).clip(low, high) - low) * (
            255 / (high - low)
        )
        alpha = picture.getchannel("A") if picture.mode == "RGBA" else None
        picture = Image.fromarray(np.rint(scaled).astype(np.uint8))
        if alpha:
            picture.putalpha(alpha)
    return flattened(picture, backdrop)


def decode(
    image: ImageFile.ImageFile, wide_colour: bool = True
) -> tuple[Image.Image, NDArray[np.float32] | None]:
    """The upright picture, and its values [height, width] or [height, width, 3] if they take over 8 bits."""
    low_bytes = _low_bytes(image) if wide_colour and is_wide_colour(image) else None
    picture = _upright(image)
    if low_bytes:
        return picture, (np.asarray(picture, np.float32) * 256 + np.asarray(low_bytes))[..., :3]
    return picture, np.asarray(picture, np.float32) if picture.mode.startswith(("I", "F")) else None


def flattened(picture: Image.Image, backdrop: str) -> Image.Image:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, backdrop), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def is_wide_colour(image: ImageFile.ImageFile) -> bool:
    """Whether the file has 16 bits a colour, of which Pillow keeps the upper 8."""
    layout = _layout(image.tile[0]) if image.tile else ""
    return layout[:-4] in ("RGB", "RGBA", "RGBX") and layout[-4:] in _OTHER_BYTE


def hides_bands(image: ImageFile.ImageFile) -> bool:
    """Of a TIFF whose bands lie one after another, Pillow may give the first alone, or misread wide ones."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(SAMPLESPERPIXEL, 1) == 1:
        return False
    return len(image.getbands()) == 1 or (tags.get(PLANAR_CONFIGURATION) == 2 and tags[BITSPERSAMPLE][0] > 8)


def _low_bytes(image: ImageFile.ImageFile) -> Image.Image:
    """Told that the bytes come in the other order, Pillow keeps the lower 8 bits."""
    twin = Image.open(io.BytesIO(_content(image)))
    for place, tile in enumerate(twin.tile):
        layout = _layout(tile)[:-4] + _OTHER_BYTE[_layout(tile)[-4:]]
        twin.tile[place] = tile._replace(
            args=(layout, *tile.args[1:]) if type(tile.args) is tuple else layout
        )
    return _upright(twin)


def _layout(tile: "ImageFile._Tile") -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _upright(image: ImageFile.ImageFile) -> Image.Image:
    try:
        image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO") or not (whole := _with_end_marker(_content(image))):
            raise
        image = whole
    with suppress(SyntaxError, ValueError, TypeError, struct.error):  # damaged EXIF; the pixels are sound
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _with_end_marker(jpeg: bytes) -> ImageFile.ImageFile | None:
    """None if pixels are missing too, which shows in that other bytes before the marker change them."""
    whole, padded = (Image.open(io.BytesIO(jpeg + extra + b"\xff\xd9")) for extra in (b"", bytes(range(255))))
    return whole if whole.tobytes() == padded.tobytes() else None


def _content(image: ImageFile.ImageFile) -> bytes:
    assert image.fp
    image.fp.seek(0)
    return image.fp.read()


def _own_white(mode: str, values: NDArray[np.float32]) -> float:
    top = float(values.max(initial=0, where=np.isfinite(values)))
    return 1.0 if mode == "F" and top <= 1 else 255.0 if top <= 255 else max(top, 65535.0)
