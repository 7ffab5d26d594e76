"""Embeddings of an image's patches in the texts' space, from a frozen model and with no training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, scaled_dot_product_attention

from ipo_tui.stored import stored
from ipo_tui.vision.text_tower import Layer


@stored("Recipe")
class PatchRecipe:
    """How the last layer is changed for patches, since its own attention mixes in the whole image."""

    attention: Literal["stock", "none", "qq", "qq+kk"]  # the last three are MaskCLIP, ClearCLIP and SCLIP
    residual: bool  # keep the residual connection and the MLP
    smoothing: float = 0  # above 0: average similar patches, by a softmax of this times their cosines


# ClearCLIP's, for a model that pools at a class token.
CLASS_TOKEN = PatchRecipe("qq", residual=False)
# For a model with a pooling head, as SigLIP has. On training images of Pets it has the best mIoU
# after a fit: 71.8, against 60.0 with the last layer unchanged, 66.7 for MaskCLIP and 64.0 for SCLIP.
POOLING_HEAD = PatchRecipe("qq", residual=False, smoothing=20)


@dataclass(frozen=True)
class PatchTower:
    stock: Callable[[Tensor], Tensor]  # the library's pass, from pixels
    block: nn.Module  # the model's last layer
    layer: Layer  # that layer in parts
    head: Callable[[Tensor], Tensor]  # tokens [n, width], each pooled alone, to [n, dim]
    grid: tuple[int, int]  # rows and columns of patches
    recipe: PatchRecipe

    def encode(self, pixels: Tensor) -> Tensor:
        """Pixels [images, 3, height, width] to [images, rows, columns, dim]."""
        return self.finish(self.states(pixels))

    def states(self, pixels: Tensor) -> Tensor:
        """Pixels to the input of the last layer, [images, tokens, width]."""
        entered: list[Tensor] = []
        with self.block.register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0])):
            self.stock(pixels)
        return entered[0]

    def finish(self, states: Tensor) -> Tensor:
        """The input of the last layer to unit patch embeddings [images, rows, columns, dim]."""
        layer, recipe, attend = self.layer, self.recipe, scaled_dot_product_attention
        q, k, v = (torch.unflatten(x, 2, (layer.heads, -1)).transpose(1, 2) for x in layer.before(states))
        pairs = {"stock": [(q, k)], "none": [], "qq": [(q, q)], "qq+kk": [(q, q), (k, k)]}[recipe.attention]
        mixed = torch.stack([attend(*pair, v) for pair in pairs] or [v]).sum(0).transpose(1, 2).flatten(2)
        patches = self.grid[0] * self.grid[1]  # a class token stands before them
        own, mixed = (x[:, -patches:].flatten(0, 1) for x in (states, mixed))
        tokens = layer.after(own.clone(), mixed) if recipe.residual else layer.out(mixed)
        vectors = normalize(self.head(tokens).float(), dim=-1).view(states.shape[0], patches, -1)
        if recipe.smoothing:
            vectors = vectors[:, None]  # as one head, which the ONNX exporter asks for
            vectors = normalize(attend(vectors, vectors, vectors, scale=recipe.smoothing), dim=-1)
        return vectors.view(states.shape[0], *self.grid, -1)
