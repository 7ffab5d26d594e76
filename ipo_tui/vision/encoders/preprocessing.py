"""From an image of any shape to the pixels that a model takes."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.datasets.decoding import framed
from ipo_tui.datasets.images import load_unchanged
from ipo_tui.datasets.pixel_rule import PLAIN, PixelRule

_LONGEST_PHOTO = 1.55  # long side over short. Up to a camera's 3:2, a crop takes only the margins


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
    fit_given: bool = False  # by `--fit`, so it holds for images of every shape

    def __str__(self) -> str:
        """Part of every cache key and score context, and what an exported classifier reads."""
        return json.dumps(self.recipe, sort_keys=True)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """A key is left out where it changes nothing, so that a stored run keeps its score context."""
        facts = asdict(self)
        rule, fit_given = facts.pop("rule"), facts.pop("fit_given")
        if replace(self.rule, as_shown=False) != PLAIN:
            facts |= {"pixel_range": rule["pixel_range"], "backdrop": rule["backdrop"]}
        if self.rule.as_shown:
            facts["as_shown"] = True
            if self.fit == "crop" and not fit_given:
                facts["pad_above"] = _LONGEST_PHOTO
        return facts

    def with_fit(self, fit: str) -> "Preprocessing":
        return self if fit in ("auto", "stock") else replace(self, fit=fit, fit_given=True)

    def frame(self, image: Image.Image) -> Image.Image:
        """The RGB image at the model's size."""
        return framed(image, self.recipe)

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
