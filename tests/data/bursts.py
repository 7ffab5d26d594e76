"""Made-up photos of objects that differ in their spots alone, and frames and copies of them."""

import io
import random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from tests.data.colours import COLOURS


def photo(seed, colour="green"):
    """A spotted oval on a plain ground."""
    rng, image = random.Random(f"{colour}/{seed}"), Image.new("RGB", (96, 96), (180, 175, 185))
    draw = ImageDraw.Draw(image)
    draw.ellipse((14, 8, 82, 88), COLOURS[colour])
    for _ in range(40):
        x, y, size, shade = rng.uniform(24, 66), rng.uniform(18, 72), rng.uniform(3, 8), rng.uniform(0.4, 0.8)
        draw.ellipse((x, y, x + size, y + size), tuple(int(shade * each) for each in COLOURS[colour]))
    return image


def frame(image, seed):
    """Shifted, cropped, brightened, noisy and compressed."""
    rng = np.random.default_rng(seed)
    box = np.r_[rng.uniform(0, 0.06, 2), np.zeros(2)]
    box[2:] = box[:2] + rng.uniform(0.9, 0.94)
    image = image.resize(image.size, box=tuple(box * np.tile(image.size, 2)))
    pixels = np.asarray(ImageEnhance.Brightness(image).enhance(rng.uniform(0.85, 1.1)))
    noisy = (pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=80)
    return Image.open(file)


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=90)
    return path


def bursts(folder, objects=4, frames=3, colours=("green", "red"), first_frame=0):
    """Writes `folder/green/2_0.jpg` and so on: the object's number, and the frame's."""
    for colour in colours:
        for number in range(objects):
            for each in range(first_frame, first_frame + frames):
                image = frame(photo(number, colour), [number, each])
                save(image, folder / colour / f"{number}_{each}.jpg")
    return folder


def objects_of(samples):
    return {"/".join(each.path.split("/")[-2:]).partition("_")[0] for each in samples}
