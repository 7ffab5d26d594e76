"""Tiny images with masks: coloured boxes on a dark ground, each with an ignored rim."""

import random
from pathlib import Path

import numpy as np
from PIL import Image

from tests.data.colours import COLOURS

NAMES = ("background", "red", "green", "blue")


def scene(number):
    """An image and its indices. Every second scene has two boxes."""
    rng = random.Random(number)
    width, height = rng.randint(30, 50), rng.randint(30, 50)
    indices = np.zeros((height, width), np.uint8)
    for box in range(1 + number % 2):
        left, top = 1 + 14 * box, rng.randint(1, 15)
        indices[top - 1 : top + 13, left - 1 : left + 13] = 255
        indices[top : top + 12, left : left + 12] = 1 + (number + box) % 3
    table = np.full((256, 3), 20 + number, np.uint8)
    table[1:4] = [COLOURS[name] for name in NAMES[1:]]
    return Image.fromarray(table[indices]), indices


def save_mask(indices, path, mode="P"):
    path.parent.mkdir(parents=True, exist_ok=True)
    mask = Image.fromarray(indices.astype(np.uint16) if mode == "I;16" else indices)
    if mode == "P":
        mask.putpalette(bytes(random.Random(0).randbytes(768)))
    (mask if mode in ("P", "I;16") else mask.convert(mode)).save(path)


def scenes(folder, image="images/{}.png", mask="masks/{}.png", mode="P", count=24, classes=NAMES):
    folder = Path(folder)
    for number in range(count):
        picture, indices = scene(number)
        path = folder / image.format(f"s{number:02}")
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
        save_mask(indices, folder / mask.format(f"s{number:02}"), mode)
    if classes:
        (folder / "classes.txt").write_text("\n".join(classes))
    return folder
