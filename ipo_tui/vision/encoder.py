"""The interface to a vision-language model of any library: preprocessing, embeddings and middle layers."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from ipo_tui.data.images import load_unchanged
from ipo_tui.data.pixel_rule import PLAIN, PixelRule
from ipo_tui.data.pixels import framed
from ipo_tui.vision.patch_tower import PatchTower
from ipo_tui.vision.text_tower import Ids, TextTower

_LONGEST_PHOTO = 1.55  # long side over short. Up to a camera's 3:2, a crop takes only the margins
# The blocks of a vision transformer in transformers, in open_clip, and in open_clip's models of timm.
_BLOCK_LISTS = ("encoder.layers", "transformer.resblocks", "trunk.blocks")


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
        """The recipe as JSON, for cache keys, score contexts and exported classifiers."""
        return json.dumps(self.recipe, sort_keys=True)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """The fields as a dict, without those that change nothing, so that stored score contexts hold."""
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
        """Pixels [frames, 3, height, width]. Frames are computed one by one, to stay in a core's cache."""
        mean, std = (np.array(each, np.float32)[:, None, None] for each in (self.mean, self.std))
        batch = np.empty((len(frames), 3, self.height, self.width), np.float32)
        for values, frame in zip(batch, frames, strict=True):
            values[:] = frame.transpose(2, 0, 1)
            values /= 255
            values -= mean
            values /= std
        return batch


class Encoder(Protocol):
    """The library's own calls, with no cache, batching or lock."""

    model: nn.Module
    visual: nn.Module  # the image tower
    weights: str
    preprocessing: Preprocessing
    logit_scale: float
    limit: int
    padding: int  # the token that fills a text up to the limit

    def tokenize(self, text: str) -> Ids:
        """The text's token ids, with the special tokens, never cut short and never padded."""

    def decode(self, ids: Ids) -> str: ...

    def text_tower(self) -> TextTower | None:
        """The text model in parts, if it is a plain transformer."""

    def patch_tower(self) -> PatchTower | None:
        """The image model in parts, if it is a plain vision transformer."""

    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        """Embeddings [texts, dim] of texts within the limit."""

    def encode_images(self, pixels: Tensor) -> Tensor:
        """Pixels [images, 3, height, width] to embeddings [images, dim]."""


def middle_blocks(visual: nn.Module) -> list[nn.Module]:
    """The blocks that end at a quarter, a half and three quarters of a vision transformer; else none."""
    modules = dict(visual.named_modules())
    blocks = next((list(modules[name].children()) for name in _BLOCK_LISTS if name in modules), [])
    ends = sorted({len(blocks) * quarter // 4 for quarter in (1, 2, 3)} - {0})
    return [blocks[end - 1] for end in ends if token_width(blocks[end - 1])]


def token_width(block: nn.Module) -> int:
    """The width of the block's tokens, read from its last layer norm; 0 for a convolutional block."""
    shapes = [getattr(child, "normalized_shape", None) for child in block.children()]
    return next((int(shape[-1]) for shape in reversed(shapes) if shape), 0)


def encode_features(
    encode: Callable[[Tensor], Tensor], blocks: Sequence[nn.Module], pixels: Tensor
) -> Tensor:
    """[images, features]: the unit embedding, then for each block the mean of its layer-normed tokens."""
    pooled: list[Tensor] = []

    def pool(_block: nn.Module, _inputs: object, tokens: Tensor) -> None:
        pooled.append(layer_norm(tokens.float(), tokens.shape[-1:]).flatten(1, -2).mean(1))

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(pool))
        embeddings = encode(pixels)
    return torch.cat([normalize(embeddings.float(), dim=-1), *pooled], dim=1)
