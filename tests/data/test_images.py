import io
import os
import random
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from ipo_tui.data import limits
from ipo_tui.data.images import check_image, file_digest, load_image
from ipo_tui.errors import UserError

PIXELS = np.frombuffer(random.Random(0).randbytes(64 * 96 * 3), np.uint8).reshape(64, 96, 3)


def saved(tmp_path, name, image, **options):
    pillow_heif.register_heif_opener()
    image.save(tmp_path / name, **options)
    return tmp_path / name


def test_a_plain_jpeg_reads_as_pillow_reads_it_from_a_path_or_a_stream(tmp_path):
    path = saved(tmp_path, "a.jpg", Image.fromarray(PIXELS))
    with Image.open(path) as image:
        expected = image.convert("RGB").tobytes()
    assert load_image(path).tobytes() == load_image(io.BytesIO(path.read_bytes())).tobytes() == expected


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.heic"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    lying = np.zeros((64, 96, 3), np.uint8)
    lying[:, :48] = 255  # orientation 6: the stored left is the picture's top
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = np.asarray(load_image(saved(tmp_path, name, Image.fromarray(lying), exif=exif.tobytes())))
    assert upright.shape == (96, 64, 3)
    assert upright[:40].min() > 240
    assert upright[56:].max() < 15


@pytest.mark.parametrize(
    ("name", "mode", "stored", "expected"),
    [
        ("a.png", "RGBA", (10, 20, 30, 0), (255, 255, 255)),
        ("a.png", "RGBA", (10, 20, 30, 255), (10, 20, 30)),
        ("a.png", "LA", (0, 51), (204, 204, 204)),
        ("a.png", "L", 77, (77, 77, 77)),
        ("a.png", "1", 1, (255, 255, 255)),
        ("a.png", "I;16", 100 * 257, (100, 100, 100)),
        ("a.png", "I;16", 100, (100, 100, 100)),
        ("a.tif", "I;16B", 100 * 257, (100, 100, 100)),
        ("a.tif", "I", 100 * 257, (100, 100, 100)),
        ("a.tif", "F", 0.2, (51, 51, 51)),
        ("a.tif", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
    ],
)
def test_every_mode_becomes_the_colour_that_a_viewer_shows(tmp_path, name, mode, stored, expected):
    assert load_image(saved(tmp_path, name, Image.new(mode, (8, 8), stored))).getpixel((4, 4)) == expected


def test_a_transparent_palette_entry_is_white(tmp_path):
    path = saved(tmp_path, "a.png", Image.new("P", (8, 8), 0), transparency=0)
    assert load_image(path).getpixel((0, 0)) == (255, 255, 255)


def test_damaged_exif_does_not_cost_the_picture(tmp_path):
    path = saved(tmp_path, "a.png", Image.fromarray(PIXELS), exif=b"Exif\0\0not a TIFF header")
    assert load_image(path).tobytes() == PIXELS.tobytes()


@pytest.mark.parametrize("read", [load_image, check_image])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.bmp"])
def test_a_file_cut_short_is_refused(tmp_path, name, read):
    path = saved(tmp_path, name, Image.fromarray(PIXELS))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(UserError, match=f"{name}: damaged or cut short"):
        read(path)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "empty file"),
        (lambda path: path.write_text("<html>404</html>"), "not an image"),
        (os.mkfifo, "not a regular file"),
        (lambda path: (path.touch(), os.truncate(path, limits.MAX_IMAGE_BYTES + 1)), "over the limit"),
    ],
)
def test_what_is_no_image_is_refused_with_the_reason(tmp_path, make, reason):
    make(tmp_path / "a.jpg")
    with pytest.raises(UserError, match=reason):
        load_image(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header_alone(tmp_path, side):
    path = saved(tmp_path, "a.png", Image.new("L", (1, 1)))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UserError, match="250,000,000 pixels"):
        load_image(path)


def test_the_digest_is_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")  # the example in FIPS 180
    assert file_digest(tmp_path / "a") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
