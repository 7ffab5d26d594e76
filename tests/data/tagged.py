"""A tiny data set of tags: an image is lit in red, green and blue, in any combination."""

import numpy as np
from PIL import Image

from tests.data.trees import written

TAGS = ("red", "green", "blue")


def tags_of(number):
    return sorted(tag for place, tag in enumerate(TAGS) if number >> place & 1)


def lights(folder, numbers=range(48), wrong=()):
    """Writes the images and their table. Those in `wrong` are labelled without their green."""
    rows = []
    for number in numbers:
        level = [200 if tag in tags_of(number) else 30 for tag in TAGS]
        pixels = np.random.default_rng(number).integers(0, 30, (16, 16, 3)) + level
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
        tags = [each for each in tags_of(number) if each != "green" or number not in wrong]
        rows.append(f"{number}.png,{'test' if 40 <= number < 48 else 'train'},{'|'.join(tags) or 'none'}")
    return written(folder / "labels.csv", "path,split,tags", *rows).parent
