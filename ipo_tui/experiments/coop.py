"""The CoOp baseline: the words before the class name become vectors, learned by gradient descent."""

import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.vision.embedder import PROBES, checked_tower
from ipo_tui.vision.encoder import Encoder
from ipo_tui.vision.text_tower import PrefixTree, TextTower

WORDS = ("a", "photo", "of", "a")
_BATCH, _RATE, _WARM_RATE, _MOMENTUM, _DECAY = 32, 0.002, 1e-5, 0.9, 5e-4
_CLIP_SIZE = 0.02  # the spread of token embeddings that those rates were made for
_NAMES_AT_ONCE = 128


class ContextVectors:
    """CoOp's learned vectors, which start as the token embeddings of "a photo of a"."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self._encoder = encoder
        model = encoder.model.eval().requires_grad_(False)
        tower, _ = checked_tower(encoder, normalize(encoder.encode_texts(PROBES), dim=-1))
        self._tower = tower if tower and tower.causal else None
        model.to(device)
        tables = (each for each in model.modules() if isinstance(each, nn.Embedding))
        self._table = max(tables, key=lambda each: each.num_embeddings)  # positions have a smaller one
        self._start = int(encoder.tokenize("")[0] == encoder.tokenize(WORDS[0])[0])  # past a start token
        ids = [encoder.tokenize(word)[self._start :][: self._length(word)] for word in WORDS]
        self.vectors = [nn.Parameter(self._table.weight[list(each)].clone()) for each in ids]

    def _length(self, word: str) -> int:
        return len(self._encoder.tokenize(word)) - len(self._encoder.tokenize(""))

    def classes(self, names: Sequence[str], without: int | None = None) -> Tensor:
        """Unit class vectors [names, dim]. `without` is the index of a word whose vectors are left out."""
        places = [place for place in range(len(WORDS)) if place != without]
        texts = [" ".join([*(WORDS[place] for place in places), f"{name}."]) for name in names]
        if long := [text for text in texts if len(self._encoder.tokenize(text)) > self._encoder.limit]:
            raise UserError(f"“{long[0][:80]}” is too long for the model; shorten the class's name.")
        learned = torch.cat([self.vectors[place] for place in places])
        start, end = self._start, self._start + len(learned)

        def swap(_: nn.Module, __: object, tokens: Tensor) -> Tensor:
            return torch.cat([tokens[:, :start], learned.expand(len(tokens), -1, -1), tokens[:, end:]], 1)

        chunks = [texts[at : at + _NAMES_AT_ONCE] for at in range(0, len(texts), _NAMES_AT_ONCE)]
        if self._tower:
            return normalize(torch.cat([self._unpadded(self._tower, x, learned) for x in chunks]), dim=-1)
        with self._table.register_forward_hook(swap):
            return normalize(torch.cat(list(map(self._encoder.encode_texts, chunks))), dim=-1)

    def _unpadded(self, tower: TextTower, texts: Sequence[str], learned: Tensor) -> Tensor:
        """`TextTower.encode` with a gradient: a causal model needs no padding, and the context only once."""
        batch = PrefixTree([tower.needed(self._encoder.tokenize(text)) for text in texts], learned.device)
        places = batch.positions - self._start
        swapped = learned[places.clamp(0, len(learned) - 1)] - self._table.weight[batch.tokens]
        in_context = (places >= 0) & (places < len(learned))
        states = tower.embed(batch.tokens, batch.positions) + torch.where(in_context[:, None], swapped, 0)
        for layer in tower.layers:
            heads = (torch.unflatten(x, 1, (layer.heads, -1)) for x in layer.before(states))
            states = states + layer.out(batch.attend(*heads).flatten(1))
            hidden = layer.up(layer.norm(states))
            states = states + layer.down((layer.activation or _quick_gelu)(hidden))
        return tower.head(states[batch.last])

    def learn(
        self,
        names: Sequence[str],
        images: Tensor,
        labels: Tensor,
        updates: int | None,
        seed: int,
        progress: Progress,
    ) -> int:
        """Trains on images [images, dim] with labels [images], and returns the number of updates."""
        per_epoch = max(len(images) // _BATCH, 1)
        updates = updates or per_epoch * _epochs(len(images) / len(names))
        warming = min(per_epoch, updates // 10)
        # Layer norm makes a step's effect fall with the square of the embeddings' size.
        boost = max(self._table.weight.std().item() / _CLIP_SIZE, 1) ** 2
        optimizer = torch.optim.SGD(self.vectors, _RATE, _MOMENTUM, weight_decay=_DECAY / boost)
        for done, batch in enumerate(itertools.islice(_batches(len(images), per_epoch, seed), updates)):
            progress("Training CoOp", done, updates)
            cosine = _RATE * (1 + math.cos(math.pi * done / updates)) / 2
            optimizer.param_groups[0]["lr"] = boost * (_WARM_RATE if done < warming else cosine)
            optimizer.zero_grad()
            self._backward(names, images[batch], labels[batch])
            optimizer.step()
        return updates

    def _backward(self, names: Sequence[str], images: Tensor, labels: Tensor) -> None:
        """Accumulates a batch's gradient. Many names take a second pass in chunks, to save memory."""
        chunked = len(names) > _NAMES_AT_ONCE
        with torch.set_grad_enabled(not chunked):
            classes = self.classes(names)
        logits = self._encoder.logit_scale * images @ classes.requires_grad_().T
        torch.autograd.backward(cross_entropy(logits, labels))
        if not chunked:
            return
        for at in range(0, len(names), _NAMES_AT_ONCE):
            assert classes.grad is not None
            chunk = slice(at, at + _NAMES_AT_ONCE)
            torch.autograd.backward(self.classes(names[chunk]), classes.grad[chunk])


def _quick_gelu(values: Tensor) -> Tensor:
    return values * torch.sigmoid(1.702 * values)


def _epochs(shots: float) -> int:
    return 50 if shots < 2 else 100 if shots < 8 else 200


def _batches(images: int, per_epoch: int, seed: int) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from torch.randperm(images, generator=generator)[: per_epoch * _BATCH].chunk(per_epoch)
