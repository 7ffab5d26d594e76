"""Runs a text transformer's own weights over only the tokens that its embedding depends on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

Ids = tuple[int, ...]

_WINDOW = 32  # nodes of a prefix tree that attend together
_QUICK = 1.702  # QuickGELU is x·sigmoid(1.702 x)


def shared_length(first: Ids, second: Ids) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


class FullRows:
    """Texts of one length, in which every token sees every other."""

    def __init__(self, texts: Sequence[Ids], device: torch.device) -> None:
        self._count, length = len(texts), len(texts[0])
        self.tokens = torch.tensor(texts, device=device).flatten()
        self.positions = torch.arange(length, device=device).repeat(self._count)
        self.last = torch.arange(1, self._count + 1, device=device) * length - 1

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attention within each text. The arguments and the result are [tokens, heads, head width]."""
        query, key, value = (
            torch.unflatten(x, 0, (self._count, -1)).transpose(1, 2) for x in (query, key, value)
        )
        return scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(0, 1)


class PrefixTree:
    """Texts for a causal model: each distinct prefix is one node, which sees itself and its ancestors.

    Nodes lie in depth-first order. Whatever a window of them sees outside itself is then an ancestor of its
    first node, so attention costs nodes × (window + depth), where one mask over all would cost nodes².
    """

    def __init__(self, texts: Sequence[Ids], device: torch.device) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        ends: list[int] = []  # for each node, one past its last descendant
        ancestors: list[list[int]] = []  # for each window, those of its first node
        last = [0] * len(texts)
        path: list[int] = []
        previous: Ids = ()
        for index in sorted(range(len(texts)), key=texts.__getitem__):
            text = texts[index]
            del path[shared_length(previous, text) :]
            for position in range(len(path), len(text)):
                if len(tokens) % _WINDOW == 0:
                    ancestors.append(path.copy())
                path.append(len(tokens))
                tokens.append(text[position])
                positions.append(position)
                ends.append(0)
            for node in path:
                ends[node] = len(tokens)
            last[index], previous = path[-1], text

        for node in range(len(tokens), len(ancestors) * _WINDOW):  # lone roots fill the last window
            tokens.append(tokens[0])
            positions.append(0)
            ends.append(node + 1)
        depth = max(map(len, ancestors))
        queries = torch.arange(len(tokens)).view(-1, _WINDOW)
        outside = torch.tensor([row + [-1] * (depth - len(row)) for row in ancestors], dtype=torch.long)
        keys = torch.cat([outside, queries], dim=1)[:, None]
        sees = (keys >= 0) & (keys <= queries[:, :, None]) & (queries[:, :, None] < torch.tensor(ends)[keys])

        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(positions, device=device)
        self.last = torch.tensor(last, device=device)
        self._keys, self._mask = keys.clamp(min=0).flatten().to(device), sees[:, None].to(device)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attention to each node's ancestors. The arguments and the result are [nodes, heads, width]."""
        windows = len(self._mask)
        key, value = key.index_select(0, self._keys), value.index_select(0, self._keys)
        query, key, value = (
            torch.unflatten(x, 0, (windows, -1)).transpose(1, 2) for x in (query, key, value)
        )
        attended = scaled_dot_product_attention(query, key, value, self._mask)
        return attended.transpose(1, 2).flatten(0, 1)


@dataclass(frozen=True)
class Layer:
    """A pre-norm transformer layer, as the parts before and after attention. Both work a token at a time."""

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
    """A function that cuts ids after the first `token`; with None, after the highest, where CLIP pools."""
    return lambda ids: ids[: ids.index(max(ids) if token is None else token) + 1]


def padded(token: int, length: int) -> Callable[[Ids], Ids]:
    """A function that pads ids to `length` with `token`, for a tower that pools at its last position."""
    return lambda ids: ids + (token,) * (length - len(ids))
