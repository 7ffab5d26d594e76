"""Runs a text transformer's own layers over only the tokens that its embedding depends on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ipo_tui.vision.packing import FullRows, Ids, PrefixTree


@dataclass(frozen=True)
class Layer:
    """A transformer layer, cut where tokens meet. Both halves work on [tokens, width], a token at a time."""

    heads: int
    before: Callable[[Tensor], Sequence[Tensor]]  # the input to query, key and value
    after: Callable[[Tensor, Tensor], Tensor]  # the input and the attended values to the output


@dataclass(frozen=True)
class TextTower:
    causal: bool
    needed: Callable[[Ids], Ids]  # a text's tokens, cut or padded to end at the one that is pooled
    embed: Callable[[Tensor, Tensor], Tensor]  # tokens and positions to [tokens, width]
    layers: tuple[Layer, ...]
    head: Callable[[Tensor], Tensor]  # the pooled [texts, width] to [texts, dim]

    def encode(self, texts: Sequence[Ids], device: torch.device) -> Tensor:
        """Embeddings [texts, dim]."""
        needed = [self.needed(ids) for ids in texts]
        batch = PrefixTree(needed, device) if self.causal else FullRows(needed, device)
        states = self.embed(batch.tokens, batch.positions)
        for layer in self.layers:
            attended = batch.attend(*(x.unflatten(1, (layer.heads, -1)) for x in layer.before(states)))
            if layer is self.layers[-1]:
                states, attended = states[batch.last], attended[batch.last]
            states = layer.after(states, attended.flatten(1))
        return self.head(states)


def up_to(token: int | None) -> Callable[[Ids], Ids]:
    """For a tower that pools at the first `token`, or with None at the highest one, as OpenAI's does."""
    return lambda ids: ids[: ids.index(max(ids) if token is None else token) + 1]


def padded(token: int, length: int) -> Callable[[Ids], Ids]:
    """For a tower that pools at its last position, padding or not."""
    return lambda ids: ids + (token,) * (length - len(ids))
