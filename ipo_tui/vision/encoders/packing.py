"""Lays a batch of texts out as one flat list of tokens, and attends within it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

Ids = tuple[int, ...]

_WINDOW = 32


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
        """Each of the three, and the result, is [tokens, heads, head width]."""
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
        """Each of the three, and the result, is [nodes, heads, head width]."""
        windows = len(self._mask)
        key, value = key.index_select(0, self._keys), value.index_select(0, self._keys)
        query, key, value = (
            torch.unflatten(x, 0, (windows, -1)).transpose(1, 2) for x in (query, key, value)
        )
        attended = scaled_dot_product_attention(query, key, value, self._mask)
        return attended.transpose(1, 2).flatten(0, 1)
