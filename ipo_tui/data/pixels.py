"""Decodes an opened image file to upright 8-bit RGB at a model's size.

Exported scripts carry a copy of this code, so it may use only numpy and Pillow.
"""

import io
import json
import math
import re
import struct
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count, islice, product
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageFile, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLESPERPIXEL

Colours = NDArray[np.float32]  # [channels, 3], from 0 to 1

_DESCRIPTION, _SUBFILE_TYPE, _PAGE_NUMBER, _IMAGEJ_SIZES, _IMAGEJ_DATA = 270, 254, 297, 50838, 50839  # tags
_THUMBNAIL_OR_MASK, _PAGE_OF_DOCUMENT = 0b101, 0b010  # of a subfile's type
# ImageJ's, for channels that name none: red, green, blue, grey, cyan, magenta and yellow.
_USUAL_COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
_MOST_CHANNELS = 256

# An upright picture, and its values [height, width] or [height, width, 3] if they take over 8 bits.
Decoded = tuple[Image.Image, NDArray[np.float32] | None]

UNIFORM = 16  # of 255, between the darkest and the brightest value of a blank picture
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}
_NATIVE = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
_SEARCHED_FRAMES, _SEARCHED_PIXELS = 1000, 2**26  # how far to look for a frame that is not blank
_FADED_IN = 0.75  # of the strongest frame's contrast
_MOST_RESIZED_PIXELS = 2**24


def has_pages(image: ImageFile.ImageFile) -> bool:
    """Whether the file has several frames. A JPEG's or HEIF's further pictures are previews, not frames."""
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
    """A TIFF's number of channels, the step in pages between them, and their named colours (0 to 255)."""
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
    """The top colour of each channel's look-up table in an ImageJ file."""
    # A header lists the kinds of block, with a count for each.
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
    """Each page that is no thumbnail or mask, or the first page if there is no other."""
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


def to_rgb(
    image: ImageFile.ImageFile,
    pixel_range: Sequence[float] | None = None,
    backdrop: str = "white",
    as_shown: bool = False,
) -> Image.Image:
    """The image as upright 8-bit RGB.

    Args:
        image: from `Image.open`, not yet loaded.
        pixel_range: the values of black and white in a file of over 8 bits. None scales each file by itself.
        backdrop: the colour that shows through transparent pixels.
        as_shown: True gives the frame that `decode_shown` chooses, in sRGB. False gives the first frame's
            values, whatever the colour profile.
    """
    profile = image.info.get("icc_profile") if as_shown else None
    picture, values = decode_shown(image) if as_shown else decode(image, wide_colour=pixel_range is not None)
    if values is not None:
        low, high = pixel_range or (0, own_white(picture.mode, values, as_shown))
        scaled = (np.nan_to_num(values, nan=low, posinf=low, neginf=low).clip(low, high) - low) * (
            255 / (high - low)
        )
        alpha = picture.getchannel("A") if picture.mode == "RGBA" else None
        picture = Image.fromarray(np.rint(scaled).astype(np.uint8))
        if alpha:
            picture.putalpha(alpha)
    picture = flattened(_in_srgb(picture, profile) if isinstance(profile, bytes) else picture, backdrop)
    picture.info.pop("icc_profile", None)  # or a saved copy would be converted once more
    return picture


def decode(image: ImageFile.ImageFile, wide_colour: bool = True) -> Decoded:
    """The current frame of `image`."""
    low_bytes = _low_bytes(image) if wide_colour and is_wide_colour(image) else None
    picture = _upright(image)
    if low_bytes:
        return picture, (np.asarray(picture, np.float32) * 256 + np.asarray(low_bytes))[..., :3]
    return picture, np.asarray(picture, np.float32) if picture.mode.startswith(("I", "F")) else None


def decode_shown(image: ImageFile.ImageFile) -> Decoded:
    """The first frame with all its channels or, if that frame is blank, the first one with a picture."""
    if not has_pages(image):
        return decode(_byte_order_mended(image))
    content = _content(image)
    file = Image.open(io.BytesIO(content))
    frames, colours = layout_of(file)
    first = _decode_pages(file, next(frames), colours)
    contrasts, later, deep = [_contrasts(first)], [], first[1] is not None
    if contrasts[0][0] > (UNIFORM * 257 if deep else UNIFORM):
        return first
    with suppress(Exception):  # a damaged frame ends the search, as it ends a viewer's animation
        for pages in islice(
            frames, min(_SEARCHED_FRAMES, 1 + _SEARCHED_PIXELS // (file.width * file.height))
        ):
            contrasts.append(_contrasts(_decode_pages(file, pages, colours)))
            later.append(pages)
    detail, colour = np.array(contrasts).T
    blank = detail.max() / 16 if deep else UNIFORM  # the scale of deep values is not known
    if detail[0] > blank:
        return first
    strengths = detail if detail.max() > blank else colour
    chosen = int(np.argmax(strengths >= _FADED_IN * strengths.max()))
    return _decode_pages(Image.open(io.BytesIO(content)), later[chosen - 1], colours) if chosen else first


def framed(image: Image.Image, recipe: Mapping[str, Any]) -> Image.Image:
    """The image resized, then cropped or padded with black, by the fields of a `Preprocessing`."""
    size = width, height = recipe["width"], recipe["height"]
    fit, left, top = recipe["fit"], 0, 0
    if max(image.size) / min(image.size) > recipe.get("pad_above", np.inf):
        fit = "pad"
    if fit == "crop":
        width, height = (int(recipe["shortest_edge"] * side / min(image.size)) for side in image.size)
        margins = width - size[0], height - size[1]
        left, top = (round(each / 2) if recipe["centre"] == "round" else each // 2 for each in margins)
        if width * height > _MOST_RESIZED_PIXELS and min(margins) >= 0:
            # A thin strip would take gigabytes once enlarged, so only the part that stays is resized.
            across, down = image.width / width, image.height / height
            corner = min((left + size[0]) * across, image.width), min((top + size[1]) * down, image.height)
            return image.resize(size, recipe["resample"], (left * across, top * down, *corner))
    elif fit == "pad":
        ratio = max(image.width / width, image.height / height)
        width, height = (max(1, round(side / ratio)) for side in image.size)
        left, top = -((size[0] - width) // 2), -((size[1] - height) // 2)
    return image.resize((width, height), recipe["resample"]).crop((left, top, left + size[0], top + size[1]))


def flattened(picture: Image.Image, backdrop: str) -> Image.Image:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, backdrop), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def is_wide_colour(image: ImageFile.ImageFile) -> bool:
    """Whether the file has 16 bits a colour, of which Pillow keeps the upper 8."""
    layout = _layout(image.tile[0]) if image.tile else ""
    return layout[:-4] in ("RGB", "RGBA", "RGBX") and layout[-4:] in _OTHER_BYTE


def hides_bands(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow would drop or misread bands of this TIFF, as it may if they are stored in planes."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(SAMPLESPERPIXEL, 1) == 1:
        return False
    return len(image.getbands()) == 1 or (tags.get(PLANAR_CONFIGURATION) == 2 and tags[BITSPERSAMPLE][0] > 8)


def _decode_pages(file: ImageFile.ImageFile, pages: Sequence[int], colours: Colours | None) -> Decoded:
    """One frame. With `colours`, each page is a channel, and their light adds up."""
    file.seek(pages[0])
    picture, values = decode(_byte_order_mended(file))
    picture = picture.copy()  # the next seek reuses its memory
    if colours is None:
        return picture, values
    light = np.zeros((picture.height, picture.width, 3), np.float32)
    shares = colours / np.maximum(colours.sum(0), 1)  # so that no channel drowns the others in white
    for page, share in zip(pages, shares, strict=True):
        file.seek(page)
        channel = np.asarray(_upright(_byte_order_mended(file)), np.float32)
        light[..., share > 0] += channel[..., None] * share[share > 0]
    return (Image.fromarray(np.rint(light).astype(np.uint8)), None) if values is None else (picture, light)


def _byte_order_mended(image: ImageFile.ImageFile) -> ImageFile.ImageFile:
    """Stops Pillow from swapping big-endian values that libtiff has already put in native order."""
    for place, tile in enumerate(image.tile):
        if tile.codec_name == "libtiff" and isinstance(tile.args, tuple) and tile.args[0] in _NATIVE:
            image.tile[place] = tile._replace(args=(_NATIVE[tile.args[0]], *tile.args[1:]))
    return image


def _contrasts(frame: Decoded) -> tuple[float, float]:
    """The widest range of values within a band, and the range over all colours."""
    picture, values = frame
    if values is None:
        ends = np.array(picture.convert("RGBA").convert("RGBa").getextrema())
    else:
        bands = np.ma.masked_invalid(values.reshape(picture.width * picture.height, -1))
        ends = np.stack([bands.min(0).filled(0), bands.max(0).filled(0)], 1)
    return float(np.ptp(ends, 1).max()), float(np.ptp(ends[:3]))


def _in_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    mode = "CMYK" if picture.mode == "CMYK" else "L" if picture.mode in ("1", "L", "LA") else "RGB"
    convert = _conversion(profile, mode) or (_conversion(profile, "RGB") if mode == "L" else None)
    if convert is None:
        return picture
    if not picture.has_transparency_data:
        return convert(picture)
    picture = picture.convert("RGBA")
    converted = convert(picture)
    converted.putalpha(picture.getchannel("A"))
    return converted


@lru_cache(16)
def _conversion(profile: bytes, mode: str) -> Callable[[Image.Image], Image.Image] | None:
    """A function that converts to sRGB. None if the profile is sRGB, damaged or for another mode."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = Image.fromarray(np.array([list(product(range(0, 256, 17), repeat=3))], np.uint8))
    if mode == "RGB" and abs(np.asarray(transform.apply(probe), int) - np.asarray(probe)).max() <= 1:
        return None
    return lambda picture: transform.apply(picture.convert(mode))


def _low_bytes(image: ImageFile.ImageFile) -> Image.Image:
    """The lower 8 bits of 16-bit colours, which Pillow keeps when it is told the opposite byte order."""
    twin = Image.open(io.BytesIO(_content(image)))
    twin.seek(image.tell())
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
    """The JPEG with its missing end marker added, or None if pixels are missing too.

    Pixels are missing if padding before the marker changes the picture.
    """
    whole, padded = (Image.open(io.BytesIO(jpeg + extra + b"\xff\xd9")) for extra in (b"", bytes(range(255))))
    return whole if whole.tobytes() == padded.tobytes() else None


def _content(image: ImageFile.ImageFile) -> bytes:
    assert image.fp
    image.fp.seek(0)
    return image.fp.read()


def own_white(mode: str, values: NDArray[np.float32], sensors: bool = False) -> float:
    """The lowest usual value of white that covers `values`. `sensors` allows for 10 and 12 bits too."""
    top = float(values.max(initial=0, where=np.isfinite(values)))
    whites = [255.0, 1023.0, 4095.0, 65535.0] if sensors else [255.0, 65535.0]
    if mode == "F":
        whites.insert(0, 1.0)
    return next((white for white in whites if top <= white), top)
