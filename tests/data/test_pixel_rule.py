import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from ipo_tui.data.images import check_image, load_image, rendered
from ipo_tui.data.pixel_rule import SHOWN, PixelRule
from ipo_tui.errors import UserError
from ipo_tui.run.creation import create_run
from ipo_tui.settings import Settings
from ipo_tui.vision.encoder import Preprocessing
from tests.data.trees import selected, tree, warning

NOISE = np.random.default_rng(0).integers(0, 256, (72, 88, 3), np.uint8)


def patch(ground, shape, dtype):
    """A patch on a ground, which (16, 16) and (2, 2) lie in."""
    values = np.full((32, 32, *np.shape(ground)), ground, dtype)
    values[8:24, 8:24] = shape
    return values


def by_pillow(path, values):
    Image.fromarray(values).save(path)


def wide_png(path, values):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBB3x", 32, 32, 16, {3: 2, 4: 6}[values.shape[2]])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def wide_tiff(path, values, deflate=False):
    bands, strip = values.shape[2], values.astype("<u2").tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({256: 32, 257: 32, 258: (16,) * bands, 259: 8 if deflate else 1, 262: 2 if bands == 3 else 1})
    tags.update({273: 0, 277: bands, 278: 32, 279: len(strip)})
    with path.open("wb") as file:
        tags.save(file)
        file.write(strip)


def folders(root, values, suffix=".tif", write=by_pillow):
    for label in ("cell", "dust"):
        (root / label).mkdir()
        for number in range(4):
            write(root / label / f"{number}{suffix}", values(number) if callable(values) else values)
    return root


def seen(selection):
    """The ground's and the patch's red, in every image."""
    files = (Path(selection.root, each.path) for each in selection.train + selection.test)
    images = [load_image(file, selection.pixels) for file in files]
    return {(image.getpixel((2, 2))[0], image.getpixel((16, 16))[0]) for image in images}


@pytest.mark.parametrize(
    ("values", "suffix", "write", "expected"),
    [
        (patch(273, 3822, np.uint16), ".tif", by_pillow, (17, 238)),
        (patch(273, 3822, np.uint16), ".png", by_pillow, (17, 238)),
        (patch(20 * 257, 200 * 257, np.uint16), ".png", by_pillow, (20, 200)),
        (patch(20, 200, np.uint16), ".png", by_pillow, (20, 200)),
        (patch(29_000, 30_500, np.uint16), ".tif", by_pillow, (0, 255)),
        (patch(-1000, 400, np.int32), ".tif", by_pillow, (0, 255)),
        (patch(0.2, 0.8, np.float32), ".tif", by_pillow, (51, 204)),
        (patch(np.nan, 0.8, np.float32), ".tif", by_pillow, (0, 204)),
        (patch([273] * 3, [3822, 0, 0], np.uint16), ".png", wide_png, (17, 238)),
        (patch([0] * 4, [3822, 0, 0, 65535], np.uint16), ".png", wide_png, (255, 238)),
        (patch([273] * 3, [3822, 0, 0], np.uint16), ".tif", wide_tiff, (17, 238)),
        (patch([273] * 3, [3822, 0, 0], np.uint16), ".tif", lambda *x: wide_tiff(*x, True), (17, 238)),
    ],
)
def test_deep_images_fill_the_8_bit_scale(tmp_path, values, suffix, write, expected):
    assert seen(selected(folders(tmp_path, values, suffix, write))) == {expected}


@pytest.mark.parametrize("glint", [1.02, 5000])
def test_a_bright_pixel_darkens_nothing(tmp_path, glint):
    def values(number):
        image = patch(0.2, 0.8, np.float32)
        image[0, 0] = glint * (number % 2)
        return image

    assert seen(selected(folders(tmp_path, values))) == {(51, 204)}


def test_a_dim_image_stays_dimmer_than_the_others(tmp_path):
    selection = selected(folders(tmp_path, lambda number: patch(0, 4095 if number else 241, np.uint16)))
    assert seen(selection) == {(0, 255), (0, 15)}
    assert "2 images as nearly uniform, blank or dark: cell/0.tif" in warning(selection, "uniform")


def test_a_given_range_goes_first_and_says_what_it_loses(tmp_path):
    selection = selected(folders(tmp_path, patch(100, 4000, np.uint16)), pixel_range="0,500")
    assert seen(selection) == {(51, 255)}
    assert "8 images" in warning(selection, "outside --pixel-range 0,500")


@pytest.mark.parametrize("text", ["4095", "9,3", "0,inf", "nan,1", ""])
def test_a_range_needs_two_rising_numbers(text):
    with pytest.raises(UserError, match="as in 0,4095"):
        Settings("", pixel_range=text)


@pytest.mark.parametrize(
    ("inks", "expected"),
    [((0, 0), {(255, 0)}), ((255, 255), {(0, 255)}), ((0, 255), {(128, 0), (128, 255)})],
)
def test_icons_get_a_backdrop_that_they_show_on(tmp_path, inks, expected):
    icons = folders(tmp_path, lambda n: patch([0] * 4, [inks[n % 2]] * 3 + [255], np.uint8), ".png")
    assert seen(selected(icons)) == expected


def test_a_blank_8_bit_image_is_named(tmp_path):
    Image.new("RGB", (900, 600), (3, 3, 3)).save(tree(tmp_path, "a/", "b/") / "a" / "lens cap.jpg")
    assert "1 image as nearly uniform, blank or dark: a/lens cap.jpg" in warning(
        selected(tmp_path), "uniform"
    )


def test_a_run_stores_its_rule(tmp_path, colours):
    (tmp_path / "deep").mkdir()
    deep = folders(tmp_path / "deep", patch(273, 3822, np.uint16))
    rules = [
        PixelRule.of(create_run(Settings(str(x)), selected(x)).state().settings) for x in (deep, colours)
    ]
    assert rules == [PixelRule((0, 4095), as_shown=True), SHOWN]


def test_only_another_rule_than_the_plain_one_changes_the_cache_key():
    facts = "crop", 8, 8, 3, (0.5,), (0.5,), 8, "round"
    plain = (
        '{"centre": "round", "fit": "crop", "height": 8, "mean": [0.5], "resample": 3, "shortest_edge": 8, '
        '"std": [0.5], "width": 8}'
    )
    assert str(Preprocessing(*facts)) == plain
    assert '"pixel_range": [0, 4095]' in str(Preprocessing(*facts, PixelRule((0, 4095))))


@pytest.mark.parametrize("read", [load_image, check_image])
@pytest.mark.parametrize("bands", [2, 5, 13])
def test_a_tiff_of_other_bands_is_refused_as_what_it_is(tmp_path, bands, read):
    wide_tiff(tmp_path / "a.tif", patch([9] * bands, 900, np.uint16))
    with pytest.raises(UserError, match=f"TIFF of {bands} bands of 16 bits, which must be converted to RGB"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(tmp_path, progressive):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", progressive=progressive)
    whole, expected = path.read_bytes(), load_image(path).tobytes()
    path.write_bytes(whole[:-2])
    check_image(path)
    assert load_image(path).tobytes() == expected
    path.write_bytes(whole[:-40])
    with pytest.raises(UserError, match="cut short"):
        check_image(path)


def test_a_captioner_gets_copies_under_the_runs_rule(tmp_path):
    by_pillow(path := tmp_path / "a.tif", patch(273, 3822, np.uint16))
    with rendered([path], PixelRule((0, 4095))) as (copy,):
        assert load_image(copy).getpixel((16, 16)) == (238, 238, 238)
    assert not copy.exists()
