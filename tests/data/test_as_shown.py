"""The model gets what a person sees, except in older runs and under the paper's preset."""

import io
import json
import struct
import zlib
from dataclasses import replace
from itertools import product

import msgspec
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, TiffImagePlugin

from ipo_tui.data.checks import pixel_warnings
from ipo_tui.data.images import load_image
from ipo_tui.data.pixel_rule import PLAIN, SHOWN, PixelRule
from ipo_tui.data.selector import select
from ipo_tui.export.script import script_text
from ipo_tui.run.creation import create_run
from ipo_tui.run.options import as_in_paper
from ipo_tui.settings import Settings
from ipo_tui.vision.encoder import Preprocessing

CLIP = Preprocessing("crop", 32, 32, 3, (0.5,) * 3, (0.5,) * 3, 32, "round")
PICTURE = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
IMAGEJ = "ImageJ=1.54f\nimages={}\nchannels={}\nmode=composite\n"
OME = (
    '<?xml version="1.0"?><OME xmlns="urn:ome"><Image><Pixels DimensionOrder="XYZCT" SizeZ="2" SizeC="{}" '
    'SizeT="1">{}</Pixels></Image></OME>'
)


def fixed(*numbers):
    return np.rint(np.array(numbers) * 2**16).astype(">i4").tobytes()


def icc(device, space, connection, tags):
    white = fixed(0.9642, 1, 0.8249)
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white} | tags
    starts = 132 + 12 * len(tags) + np.cumsum([0, *map(len, tags.values())])
    header = bytearray(128)
    header[:4], header[8:24] = int(starts[-1]).to_bytes(4), b"\2\x10\0\0" + device + space + connection
    header[36:40], header[68:80] = b"acsp", white
    index = (name + struct.pack(">II", at, len(tags[name])) for name, at in zip(tags, starts, strict=False))
    return b"".join([header, len(tags).to_bytes(4), *index, *tags.values()])


LINEAR = b"curv" + bytes(8)
LINEAR_GREY = icc(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": LINEAR})
_SRGB_PRIMARIES = (0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)
LINEAR_BGR = icc(
    b"mntr",
    b"RGB ",
    b"XYZ ",
    {band + b"TRC": LINEAR for band in (b"r", b"g", b"b")}
    | {
        band + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz)
        for band, xyz in zip((b"b", b"g", b"r"), _SRGB_PRIMARIES, strict=True)
    },
)
# A press on which any coloured ink gives a neutral grey of lightness 50, which is 119 in sRGB.
_RAMP = bytes(range(256))
_INKS = b"".join(
    bytes([0 if inks[3] else 128 if any(inks) else 255, 128, 128]) for inks in product((0, 1), repeat=4)
)
_TABLE = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).ravel()) + _RAMP * 4 + _INKS + _RAMP * 3
GREY_INKS = icc(b"prtr", b"CMYK", b"Lab ", {b"A2B0": _TABLE})


def saved(path, *pages, **options):
    pillow_heif.register_heif_opener()
    first, *rest = (page if isinstance(page, Image.Image) else Image.fromarray(page) for page in pages)
    first.save(path, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return path


@pytest.fixture(scope="module")
def script():
    names = {"__name__": "exported", "__file__": "exported.py"}
    exec(script_text("onnx_classify"), names)
    return names


@pytest.fixture
def seen(script):
    """A file's pixels in a new run, which the exported script must read alike."""

    def read(path, rule=SHOWN):
        pixels = np.asarray(load_image(path, rule))
        recipe = json.loads(str(replace(CLIP, rule=rule)))
        assert np.array_equal(script["read_image"](path, recipe), pixels)
        return pixels.astype(int)

    return read


@pytest.mark.parametrize(
    ("name", "mode", "stored", "profile", "expected"),
    [  # sRGB encodes the linear 55 of 255 as 128
        *(
            (f"a.{end}", "RGB", (255, 55, 55), LINEAR_BGR, (128, 128, 255))
            for end in ("jpg", "png", "tif", "webp", "avif", "heic")
        ),
        ("a.png", "P", (255, 55, 0), LINEAR_BGR, (0, 128, 255)),
        ("a.png", "RGBA", (255, 55, 0, 128), LINEAR_BGR, (127, 191, 255)),
        ("a.jpg", "L", 55, LINEAR_GREY, (128, 128, 128)),
        ("a.png", "LA", (55, 128), LINEAR_GREY, (191, 191, 191)),
        ("a.png", "I;16", 55 * 257, LINEAR_GREY, (128, 128, 128)),
        ("a.jpg", "CMYK", (0, 255, 0, 0), GREY_INKS, (119, 119, 119)),
        ("a.tif", "CMYK", (0, 255, 0, 0), GREY_INKS, (119, 119, 119)),
        ("a.png", "RGB", (9, 99, 199), b"damaged", (9, 99, 199)),
        ("a.png", "RGB", (9, 99, 199), GREY_INKS, (9, 99, 199)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_colours_follow_the_embedded_profile(tmp_path, seen, name, mode, stored, profile, expected):
    path = saved(tmp_path / name, Image.new(mode, (16, 16), stored), icc_profile=profile)
    assert abs(seen(path) - expected).max() <= 4


def test_an_srgb_profile_changes_no_pixel(tmp_path, seen):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert (seen(saved(tmp_path / "a.png", PICTURE, icc_profile=profile)) == PICTURE).all()


@pytest.mark.parametrize("rule", [PLAIN, SHOWN])
def test_a_saved_copy_is_not_converted_again(tmp_path, rule):
    image = load_image(saved(tmp_path / "a.png", PICTURE, icc_profile=LINEAR_BGR), rule)
    image.save(copy := io.BytesIO(), "PNG")
    assert load_image(copy).tobytes() == image.tobytes()


@pytest.mark.parametrize("blank", [(0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 200, 255), (0, 0, 0, 0)])
@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tif"])
def test_a_blank_first_frame_is_passed_over(tmp_path, seen, name, blank):
    picture = Image.fromarray(PICTURE // 128 * 255).convert("RGBA")
    frames = Image.new("RGBA", picture.size, blank), picture, picture.rotate(180)
    assert (seen(saved(tmp_path / name, *frames, lossless=True)) == PICTURE // 128 * 255).all()


def test_a_fade_from_black_is_read_near_its_end(tmp_path, seen):
    frames = (PICTURE // 10 * step for step in range(11))
    assert (seen(saved(tmp_path / "a.png", *frames)) == PICTURE // 10 * 8).all()


def test_a_first_frame_that_shows_something_stays(tmp_path, seen):
    assert (seen(saved(tmp_path / "a.png", PICTURE // 4, PICTURE)) == PICTURE // 4).all()


def test_of_plain_frames_a_coloured_one_goes_before_black(tmp_path, seen):
    frames = (Image.new("RGB", (8, 8), colour) for colour in ("black", "red"))
    assert (seen(saved(tmp_path / "a.gif", *frames)) == (255, 0, 0)).all()


def test_a_deep_stack_is_read_past_its_dark_noise(tmp_path, seen):
    plane = PICTURE[..., 0].astype(np.uint16)
    path = saved(
        tmp_path / "a.tif", plane // 4 + 100, plane * 16, plane, description="ImageJ=1.54f\nslices=3"
    )
    assert (seen(path, PixelRule((0, 4080), as_shown=True)) == plane[..., None]).all()


def test_a_damaged_later_frame_does_not_cost_the_file(tmp_path, seen):
    path = saved(tmp_path / "a.png", PICTURE * 0, PICTURE, PICTURE[::-1])
    path.write_bytes(path.read_bytes()[:-200])
    assert (seen(path) == PICTURE).all()


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize(
    ("description", "order"),
    [
        (IMAGEJ.format(3, 3), "RGB"),
        (IMAGEJ.format(6, 3), "RGBBGR"),
        (IMAGEJ.format(6, 3), "000RGB"),
        (OME.format(3, ""), "RBGRBG"),
        (
            OME.format(3, '<Channel Color="65535"/><Channel Color="16711935"/><Channel Color="-16776961"/>'),
            "B0G0R0",
        ),
        ('{"shape": [3, 2, 24, 32], "axes": "CZYX"}', "0R0G0B"),
        ("", "RGB"),
    ],
)
def test_a_tiffs_channels_come_out_in_colour(tmp_path, seen, description, order, compression):
    planes = dict(zip("RGB0", [*PICTURE.transpose(2, 0, 1), PICTURE[..., 0] * 0], strict=True))
    path = saved(
        tmp_path / "a.tif", *map(planes.get, order), description=description, compression=compression
    )
    assert (seen(path) == PICTURE).all()


@pytest.mark.parametrize("magic", [b"IJIJinfo\0\0\0\1luts\0\0\0\2", b"JIJIofni\1\0\0\0stul\2\0\0\0"])
def test_channels_take_the_colours_that_imagej_saved(tmp_path, seen, magic):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[270], tags[50838] = IMAGEJ.format(2, 2), (len(magic), 4, 768, 768)
    tags[50839] = magic + b"note" + bytes(512) + _RAMP + bytes(256) + _RAMP + bytes(256)
    path = saved(tmp_path / "a.tif", PICTURE[..., 2], PICTURE[..., 1], tiffinfo=tags)
    assert (seen(path) == PICTURE * (0, 1, 1)).all()


@pytest.mark.parametrize("channels", [2, 4, 5, 9])
def test_every_channel_shows_beside_a_bright_one(tmp_path, seen, channels):
    planes = np.zeros((channels, 8, 16), np.uint8)
    planes[range(channels), :, range(channels)] = 255
    planes[-1] = 255 - planes[-1]
    row = seen(saved(tmp_path / "a.tif", *planes, description=IMAGEJ.format(channels, channels)))[0]
    assert abs(row[:channels] - row[-1]).max(1).min() > 50


def test_a_runs_range_covers_all_deep_channels(tmp_path, seen):
    picture = PICTURE // (4, 1, 1)
    for label, number in product("ab", range(4)):
        (tmp_path / label).mkdir(exist_ok=True)
        planes = (picture * 16).astype(np.uint16).transpose(2, 0, 1)
        path = saved(tmp_path / label / f"{number}.tif", *planes, description=IMAGEJ.format(3, 3))
    assert abs(seen(path, select(Settings(str(tmp_path))).pixels) - picture).max() <= 1
    assert select(Settings(str(tmp_path), fit="stock")).pixels == PixelRule((0, 1023))


@pytest.mark.parametrize(
    "options",
    [
        {"description": "ImageJ=1.54f\nimages=3\nslices=3\n"},
        {"description": IMAGEJ.format(4, 4)},
        {"description": "<OME"},
        {"tiffinfo": {297: (0, 3)}},
    ],
)
def test_pages_that_are_no_channels_are_not_mixed(tmp_path, seen, options):
    assert (seen(saved(tmp_path / "a.tif", *PICTURE.transpose(2, 0, 1), **options)) == PICTURE[..., :1]).all()


@pytest.mark.parametrize(("kind", "sample_format"), [(">i2", 2), (">i4", 2), (">f4", 3)])
def test_a_compressed_big_endian_tiff_keeps_its_values(tmp_path, seen, kind, sample_format):
    values = PICTURE[..., 0].astype(kind)
    strip, tags = zlib.compress(values.tobytes()), TiffImagePlugin.ImageFileDirectory_v2(prefix=b"MM")
    tags.update({256: 32, 257: 24, 258: 8 * values.itemsize, 259: 8, 262: 1, 339: sample_format})
    tags.update({273: 0, 278: 24, 279: len(strip)})
    with (path := tmp_path / "a.tif").open("wb") as file:
        tags.save(file)
        file.write(strip)
    assert (seen(path) == PICTURE[..., :1]).all()


def test_a_12_bit_file_is_not_black_in_a_run_without_a_range(tmp_path, seen):
    plane = PICTURE[..., 0].astype(np.uint16)
    assert abs(seen(path := saved(tmp_path / "a.png", plane * 16)) - plane[..., None]).max() <= 1
    assert pixel_warnings([path], SHOWN) == []
    assert "nearly uniform" in pixel_warnings([saved(path, plane + 30_000)], SHOWN)[0]


@pytest.mark.parametrize("size", [(640, 64), (64, 640), (128, 72), (100_000, 8)])
@pytest.mark.parametrize(("fit", "whole"), [("auto", True), ("crop", False)])
def test_both_ends_of_a_long_image_are_seen_unless_a_crop_is_asked_for(script, size, fit, whole):
    values = np.zeros((min(size), max(size), 3), np.uint8)
    values[:, : max(size) // 8, 0] = values[:, -max(size) // 8 :, 2] = 255
    image = Image.fromarray(values if size[0] > size[1] else values.transpose(1, 0, 2))
    preprocessing = replace(CLIP.with_fit(fit), rule=SHOWN)
    frame = np.asarray(preprocessing.frame(image))
    assert (frame[..., 0].max() > 200, frame[..., 2].max() > 200) == (whole, whole)
    assert np.array_equal(script["fitted"](image, json.loads(str(preprocessing))), frame)


@pytest.mark.parametrize("size", [(64, 64), (400, 300), (333, 500)])
def test_an_ordinary_photo_keeps_the_models_own_crop(size):
    image = Image.fromarray(PICTURE).resize(size)
    assert replace(CLIP, rule=SHOWN).frame(image).tobytes() == CLIP.frame(image).tobytes()


def test_only_new_runs_outside_the_papers_preset_read_as_shown(colours):
    def rule(settings):
        return PixelRule.of(create_run(settings, select(settings)).state().settings)

    new = Settings(str(colours))
    assert (rule(new), rule(replace(new, fit="pad")), rule(as_in_paper(new))) == (SHOWN, SHOWN, PLAIN)
    assert PixelRule.of(msgspec.json.decode('{"dataset": "stored before"}', type=Settings)) == PLAIN


def test_the_plain_rule_reads_the_first_frames_own_values_and_says_when_they_are_blank(tmp_path, seen):
    assert (seen(saved(tmp_path / "a.png", PICTURE, icc_profile=LINEAR_BGR), PLAIN) == PICTURE).all()
    assert not seen(path := saved(tmp_path / "a.gif", PICTURE * 0, PICTURE), PLAIN).any()
    assert "nearly uniform" in pixel_warnings([path], PLAIN)[0]
    assert pixel_warnings([path], SHOWN) == []
