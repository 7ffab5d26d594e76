"""Texts to unit embeddings: from memory, from disk, or from the model."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ModelFacts, Tokens
from ipo_tui.vision.batches import Batches
from ipo_tui.vision.caches.cache import DiskCache
from ipo_tui.vision.encoders.encoder import Encoder
from ipo_tui.vision.encoders.packing import Ids, shared_length
from ipo_tui.vision.encoders.text_tower import TextTower

_MOST_REMEMBERED = 32_768  # 100 MB at 768 dimensions
_MOST_TOKENS = 32_768
_LOOKUP = 2048


class TextEmbeddings:
    """Keyed by token ids, so that texts which the model cannot tell apart are embedded once."""

    def __init__(
        self, encoder: Encoder, tower: TextTower | None, facts: ModelFacts, dim: int, lock: threading.Lock
    ) -> None:
        self._encoder, self._tower, self._dim, self._lock = encoder, tower, dim, lock
        self._device = next(encoder.model.parameters()).device
        self._cache = DiskCache("texts", facts.weights, facts.precision, str(encoder.padding))
        # Oldest out first: a row is a view that keeps its whole batch alive, so batches must leave whole.
        self._remembered: OrderedDict[Ids, Tensor] = OrderedDict()
        self._memory_lock = threading.Lock()  # apart from the model's, so a hit never waits for a batch
        self._tokenizer_lock = threading.Lock()
        self._ids = lru_cache(_MOST_REMEMBERED)(self._tokenize)
        self._batches = Batches(str(self._device), _token_work(encoder), _MOST_TOKENS)

    def tokens(self, text: str) -> Tokens:
        ids = self._ids(text)
        with self._tokenizer_lock:
            return Tokens(ids, self._encoder.limit, self._encoder.decode(ids))

    def embed(self, texts: Sequence[str], progress: Progress) -> Tensor:
        """[texts, dim]."""
        if not texts:
            return torch.zeros(0, self._dim, device=self._device)
        wanted = [self._within_limit(text) for text in texts]
        spelled = dict(zip(wanted, texts, strict=True))
        found = self._recall(list(spelled))
        missing = sorted(ids for ids in spelled if ids not in found)
        done = 0
        for batch, tokens in self._split(missing):
            progress("Embedding texts", done, len(missing))
            with self._lock:
                found |= self._recall(batch)  # another thread or run may be at the same texts
                if new := [(ids, spelled[ids]) for ids in batch if ids not in found]:
                    found |= self._keep([ids for ids, _ in new], self._batches.run(self._encode, new, tokens))
            done += len(batch)
        if missing:
            progress("Embedding texts", done, done)
        return torch.stack([found[ids] for ids in wanted])

    def _tokenize(self, text: str) -> Ids:
        # A file name that is not UTF-8 holds lone surrogates, which tokenizers refuse.
        with self._tokenizer_lock:
            return self._encoder.tokenize(text.encode(errors="replace").decode())

    def _within_limit(self, text: str) -> Ids:
        ids, limit = self._ids(text), self._encoder.limit
        if len(ids) > limit:
            raise UserError(
                f"{text[:60]!r}… takes {len(ids)} tokens and the model reads {limit}; shorten it."
            )
        return ids

    def _split(self, texts: Sequence[Ids]) -> Iterator[tuple[list[Ids], int]]:
        """Batches of sorted texts, each with the number of tokens that the model will compute."""
        batch: list[Ids] = []
        tokens = 0
        for ids in texts:
            if batch and tokens + self._cost(ids, batch[-1]) > self._batches.size:
                yield batch, tokens
                batch, tokens = [], 0
            tokens += self._cost(ids, batch[-1] if batch else ())
            batch.append(ids)
        if batch:
            yield batch, tokens

    def _cost(self, ids: Ids, previous: Ids) -> int:
        if self._tower and self._tower.causal:
            return max(1, len(self._tower.needed(ids)) - shared_length(ids, previous))
        return self._encoder.limit

    def _encode(self, texts: Sequence[tuple[Ids, str]]) -> Tensor:
        if self._tower:
            vectors = self._tower.encode([ids for ids, _ in texts], self._device)
        else:
            vectors = self._encoder.encode_texts(
                [text.encode(errors="replace").decode() for _, text in texts]
            )
        return nn.functional.normalize(vectors.float(), dim=-1)

    def _recall(self, texts: Sequence[Ids]) -> dict[Ids, Tensor]:
        with self._memory_lock:
            found = {ids: self._remembered[ids] for ids in texts if ids in self._remembered}
        absent = [ids for ids in texts if ids not in found]
        for start in range(0, len(absent), _LOOKUP):
            keys = {_key(ids): ids for ids in absent[start : start + _LOOKUP]}
            if stored := self._cache.get(list(keys)):
                vectors = np.stack([np.frombuffer(vector, np.float32) for vector in stored.values()])
                found |= self._remember(
                    [keys[key] for key in stored], torch.from_numpy(vectors).to(self._device)
                )
        return found

    def _keep(self, texts: Sequence[Ids], vectors: Tensor) -> dict[Ids, Tensor]:
        rows = zip(texts, vectors.cpu().numpy(), strict=True)
        self._cache.put({_key(ids): vector.tobytes() for ids, vector in rows})
        return self._remember(texts, vectors)

    def _remember(self, texts: Sequence[Ids], vectors: Tensor) -> dict[Ids, Tensor]:
        rows = dict(zip(texts, vectors.unbind(), strict=True))
        with self._memory_lock:
            self._remembered.update(rows)
            while len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
        return rows


def _key(ids: Ids) -> str:
    return " ".join(map(str, ids))


def _token_work(encoder: Encoder) -> int:
    """Multiply-adds for one token: a weight each, leaving out the image tower and the look-up tables."""
    images = set(encoder.visual.modules())
    modules = (m for m in encoder.model.modules() if m not in images and not isinstance(m, nn.Embedding))
    return sum(parameter.numel() for module in modules for parameter in module.parameters(recurse=False))
