"""Runs a text transformer's own weights over only the tokens that its embedding depends on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ipo_tui.vision.encoders.packing import FullRows, Ids, PrefixTree

_QUICK = 1.702


@dataclass(frozen=True)
class Layer:
    """A pre-norm transformer layer, cut where tokens meet. Both halves work a token at a time."""

    heads: int
    before: Callable[[Tensor], Sequence[Tensor]]  # the input to query, key and value
    out: nn.Linear
    norm: nn.Module
    up: nn.Linear
    activation: nn.Module | None  # None is QuickGELU
    down: nn.Linear

    def after(self, states: Tensor, attended: Tensor) -> Tensor:
        """Adds attention and the MLP to `states` in place. Both are [tokens, width]."""
        states.addmm_(attended, self.out.weight.T).add_(self.out.bias)
        normed = self.norm(states)
        if self.activation is None:
            # x·sigmoid(kx) is silu(kx)/k, and the products scale for free: one pass in place of three.
            hidden = torch.addmm(self.up.bias, normed, self.up.weight.T, beta=_QUICK, alpha=_QUICK)
            states.addmm_(silu(hidden, inplace=True), self.down.weight.T, alpha=1 / _QUICK)
        else:
            states.addmm_(self.activation(self.up(normed)), self.down.weight.T)
        return states.add_(self.down.bias)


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
            attended = batch.attend(*(torch.unflatten(x, 1, (layer.heads, -1)) for x in layer.before(states)))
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
