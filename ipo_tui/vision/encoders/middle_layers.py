"""An image's embedding together with pooled middle layers of the same forward pass."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

# The blocks of a vision transformer in transformers, in open_clip, and in open_clip's models of timm.
_BLOCK_LISTS = ("encoder.layers", "transformer.resblocks", "trunk.blocks")


def middle_blocks(visual: nn.Module) -> list[nn.Module]:
    """The blocks that end at a quarter, a half and three quarters of a vision transformer; else none."""
    modules = dict(visual.named_modules())
    blocks = next((list(modules[name].children()) for name in _BLOCK_LISTS if name in modules), [])
    ends = sorted({len(blocks) * quarter // 4 for quarter in (1, 2, 3)} - {0})
    return [blocks[end - 1] for end in ends if token_width(blocks[end - 1])]


def token_width(block: nn.Module) -> int:
    """That of the block's last layer norm. A convolutional block has none, and no tokens."""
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
