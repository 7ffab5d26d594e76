"""From an image of any shape to the pixels that a model takes."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.datasets.images import load_unchanged
from ipo_tui.datasets.pixel_rule import PLAIN, PixelRule

_MOST_RESIZED_PIXELS = 2**24


@dataclass(frozen=True)
class Preprocessing:
    """A model's evaluation preprocessing. `crop`, `pad` and `squash` follow open_clip pixel for pixel."""

    fit: str
    width: int
    height: int
    resample: int  # a filter of Pillow's
    mean: tuple[float, ...]
    std: tuple[float, ...]
    shortest_edge: int  # what `crop` resizes to before it cuts
    centre: str  # where `crop` cuts an odd margin: transformers takes the "floor", open_clip the "round"
    rule: PixelRule = PLAIN

    def __str__(self) -> str:
        """Part of every cache key and score context, and what an exported classifier reads.

        The rule's fields stand beside the others, and only where it is not the plain one.
        """
        facts = asdict(self)
        rule = facts.pop("rule")
        return json.dumps(facts if self.rule == PLAIN else facts | rule, sort_keys=True)

    def with_fit(self, fit: str) -> "Preprocessing":
        return self if fit == "auto" else replace(self, fit=fit)

    def frame(self, image: Image.Image) -> Image.Image:
        """The RGB image at the model's size."""
        if self.fit == "crop":
            return self._crop(image)
        if self.fit == "pad":
            return self._pad(image)
        return image.resize((self.width, self.height), self.resample)

    def read(self, file: tuple[Path, str]) -> NDArray[np.uint8]:
        """The frame [height, width, 3] of a listed file, given as its path and digest."""
        return np.asarray(self.frame(load_unchanged(*file, self.rule)))

    def pixels(self, image: Image.Image) -> NDArray[np.float32]:
        """Normalized pixels [3, height, width]."""
        return np.asarray(self.normalized([np.asarray(self.frame(image))])[0])

    def normalized(self, frames: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """[frames, 3, height, width], each computed in place while a core's cache holds it."""
        mean, std = (np.array(each, np.float32)[:, None, None] for each in (self.mean, self.std))
        batch = np.empty((len(frames), 3, self.height, self.width), np.float32)
        for values, frame in zip(batch, frames, strict=True):
            values[:] = frame.transpose(2, 0, 1)
            values /= 255
            values -= mean
            values /= std
        return batch

    def _crop(self, image: Image.Image) -> Image.Image:
        width, height = (int(self.shortest_edge * side / min(image.size)) for side in image.size)
        margins = (width - self.width, height - self.height)
        left, top = (round(margin / 2) if self.centre == "round" else margin // 2 for margin in margins)
        right, bottom = left + self.width, top + self.height
        if width * height <= _MOST_RESIZED_PIXELS or min(margins) < 0:
            return image.resize((width, height), self.resample).crop((left, top, right, bottom))
        # A thin strip would take gigabytes once enlarged, so only the part that stays is resized.
        across, down = image.width / width, image.height / height
        box = (left * across, top * down, min(right * across, image.width), min(bottom * down, image.height))
        return image.resize((self.width, self.height), self.resample, box)

    def _pad(self, image: Image.Image) -> Image.Image:
        ratio = max(image.width / self.width, image.height / self.height)
        width, height = (max(1, round(side / ratio)) for side in image.size)
        canvas = Image.new("RGB", (self.width, self.height))
        corner = ((self.width - width) // 2, (self.height - height) // 2)
        canvas.paste(image.resize((width, height), self.resample), corner)
        return canvas
