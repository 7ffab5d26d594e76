"""From logits for each patch to logits for each pixel, bilinearly, in bands that bound the memory."""

from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate

MOST_LOGITS = 2**23


def pixel_logits(
    patches: Tensor, vectors: Tensor, size: tuple[int, int], offsets: Tensor | float = 0.0
) -> Iterator[tuple[slice, Tensor]]:
    """Bands of rows, each with its logits [images, classes, rows, width].

    `patches` is [images, rows, columns, dim], `vectors` is [classes, dim], and `size` height by width.
    """
    logits = (patches @ vectors.T + offsets).permute(0, 3, 1, 2)
    down, across = (_weights(*pair).to(logits.device) for pair in zip(logits.shape[2:], size, strict=True))
    wide = logits @ across
    step = max(1, MOST_LOGITS // wide[:, :, 0].numel())
    for top in range(0, size[0], step):
        rows = slice(top, top + step)
        yield rows, down[:, rows].T @ wide


def segment(
    patches: Tensor, vectors: Tensor, size: tuple[int, int], offsets: Tensor | float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each pixel's class and its probability, both [height, width], for one image's patches."""
    bands = [logits[0].softmax(0).max(0) for _, logits in pixel_logits(patches[None], vectors, size, offsets)]
    return torch.cat([each.indices for each in bands]).cpu(), torch.cat([each.values for each in bands]).cpu()


@lru_cache(64)
def _weights(patches: int, pixels: int) -> Tensor:
    """[patches, pixels]."""
    weights: Tensor = interpolate(torch.eye(patches)[None], pixels, mode="linear")[0]
    return weights
