"""A tiny data set that needs no download: one folder of noisy swatches for each colour."""

import random
from pathlib import Path

from PIL import Image

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 170, 50),
    "blue": (30, 60, 220),
    "yellow": (235, 220, 30),
    "purple": (130, 40, 170),
    "orange": (245, 140, 25),
    "black": (25, 25, 25),
    "white": (230, 230, 230),
}


def swatch(path, colour="red", seed=None):
    """Writes a 16×16 image whose pixels follow from the seed, by default the file's name."""
    rng = random.Random(f"{colour}/{path.name if seed is None else seed}")
    pixels = bytes(channel + rng.randint(-10, 10) for _ in range(256) for channel in COLOURS[colour])
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", (16, 16), pixels).save(path)
    return path


def colour_folders(folder, classes=4, per_class=12) -> Path:
    """Writes `folder/red/red_00.png` and so on. Label order is alphabetical: blue, green, red, yellow."""
    folder = Path(folder)
    for colour in list(COLOURS)[:classes]:
        for index in range(per_class):
            swatch(folder / colour / f"{colour}_{index:02}.png", colour)
    return folder
