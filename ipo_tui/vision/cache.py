"""Embeddings of images and texts, computed once and kept on disk for all processes."""

import logging
import math
import os
import sqlite3
import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ipo_tui.data.parallel import read_each
from ipo_tui.data.readers import unpacked
from ipo_tui.data.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.paths import cache_limit, cache_path
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ModelFacts, Tokens
from ipo_tui.stored import identity
from ipo_tui.vision.devices import Batches
from ipo_tui.vision.encoder import Encoder, Preprocessing, encode_features, middle_blocks
from ipo_tui.vision.patch_tower import PatchTower
from ipo_tui.vision.text_tower import Ids, TextTower, shared_length

_FORMAT = 1
_KEYS_A_QUERY = 500
_WAIT_SECONDS = 30
_SLACK = 0.02  # of the limit: what is written between two looks at the size
# Errors that say nothing against the file. Damage shows as nearly any other, even as "read-only".
_TRANSIENT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY_DBMOVED,
)

_IMAGE_LOOKUP, _TEXT_LOOKUP = 4096, 2048  # entries read from the disk at once
_MOST_IMAGES, _MOST_TOKENS = 256, 32_768  # in a batch
_MOST_REMEMBERED = 32_768  # texts in memory: 100 MB at 768 dimensions
_PATCH_PIXELS = 16 * 16

_log = logging.getLogger(__name__)

Frame = NDArray[np.uint8]


class DiskCache:
    """One SQLite file for each kind and context. A failure is a miss, never an error or a wrong value.

    Each call opens the file anew, so the cache can be cleared under a running worker. The journal is
    SQLite's default, because WAL fails across hosts on NFS.
    """

    def __init__(self, kind: str, *context: str) -> None:
        name = sha256("\n".join((str(_FORMAT), *context)).encode()).hexdigest()[:32]
        self.path = cache_path() / "embeddings" / f"{kind}-{name}.sqlite"
        self._lock = threading.Lock()
        self._limit = cache_limit()
        self._unchecked = self._limit  # bytes written since the size was last looked at
        with suppress(OSError):
            os.utime(self.path)  # the file that was used longest ago is the first to go

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with self._lock, self._tolerant(), self._open() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                chunk = keys[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, value, crc FROM entries WHERE key IN ({','.join('?' * len(chunk))})"
                for key, value, crc in database.execute(query, chunk):
                    # SQLite notices damage to its own structure, but not to a value.
                    if isinstance(value, bytes) and crc == _checksum(key, value):
                        found[key] = value
        return found

    def put(self, entries: Mapping[str, bytes]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in entries.items()]
        with self._lock, self._tolerant(), self._open() as database, database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            self._unchecked += sum(map(len, entries.values()))
            if self._unchecked >= self._limit * _SLACK:
                self._unchecked = 0
                self._trim(database)

    def _trim(self, database: sqlite3.Connection) -> None:
        """Meets the size limit: drops unpacked images, then other files, then this file's oldest entries."""
        unpacked.trim()
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        others = {path: path.stat() for path in self.path.parent.glob("*.sqlite") if path != self.path}
        excess = pages * size + sum(each.st_size for each in others.values()) - self._limit
        for path in sorted(others, key=lambda path: others[path].st_mtime):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= others[path].st_size
        if (share := 1 - self._limit * (1 - _SLACK) / ((pages - free) * size)) > 0 and excess > 0:
            [(count,)] = database.execute("SELECT count(*) FROM entries")
            oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
            database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", [math.ceil(count * share)])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level="IMMEDIATE")) as database:
            database.execute("PRAGMA synchronous = OFF")  # the checksums catch what a power cut tears
            database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB, crc INT)")
            yield database

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        """Logs and suppresses a failure of the cache, and deletes the file if it is damaged."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            _log.info("The cache %s could not be used: %s", self.path, error)
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
            if not isinstance(error, OSError) and code not in _TRANSIENT and code & 0xFF not in _TRANSIENT:
                with suppress(OSError):
                    self.path.unlink()


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(str(key).encode()))


class ImageEmbeddings:
    """An image's features are its unit embedding, then its pooled middle layers.

    With a `tower` they are the embeddings of its patches, [rows, columns, dim], and cached at half the size.
    """

    def __init__(
        self,
        encoder: Encoder,
        preprocessing: Preprocessing,
        facts: ModelFacts,
        widths: Sequence[int],
        lock: threading.Lock,
        tower: PatchTower | None = None,
    ) -> None:
        self._preprocessing, self._lock = preprocessing, lock
        features = partial(encode_features, encoder.encode_images, middle_blocks(encoder.visual))
        self._forward = tower.encode if tower else features
        self._shape = (*tower.grid, widths[0]) if tower else (sum(widths),)
        self._stored = np.float16 if tower else np.float32
        self._weight = next(encoder.model.parameters())
        self._cache = (
            DiskCache("patches", *astuple(facts), identity(tower.recipe))
            if tower
            else DiskCache("features", *astuple(facts))
        )
        parameters = sum(parameter.numel() for parameter in encoder.visual.parameters())
        patches = preprocessing.width * preprocessing.height / _PATCH_PIXELS
        self._batches = Batches(str(self._weight.device), parameters * patches, _MOST_IMAGES)

    def embed(
        self, root: Path, samples: Sequence[Sample], progress: Progress, errors: dict[str, str] | None = None
    ) -> Tensor:
        """A row for each sample, on the CPU.

        If `errors` is given, a bad file gets a row of zeros, and `errors` gets the reason under its digest.
        """
        result = np.zeros((len(samples), *self._shape), np.float32)
        rows: dict[str, list[int]] = {}
        for row, sample in enumerate(samples):
            rows.setdefault(sample.digest, []).append(row)

        def keep(vectors: dict[str, bytes]) -> None:
            for digest, vector in vectors.items():
                result[rows.pop(digest)] = np.frombuffer(vector, self._stored).reshape(self._shape)

        digests = list(rows)
        for start in range(0, len(digests), _IMAGE_LOOKUP):
            keep(self._cache.get(digests[start : start + _IMAGE_LOOKUP]))

        files = [(root / samples[indices[0]].path, digest) for digest, indices in rows.items()]
        with closing(read_each(self._preprocessing.read, files, self._batches.size)) as frames:
            done = 0
            while done < len(files):
                progress("Embedding images", done, len(files))
                batch = [digest for _, digest in files[done : done + self._batches.size]]
                keep(self._embed_batch(dict(zip(batch, frames, strict=False)), errors))
                done += len(batch)
        if files:
            progress("Embedding images", done, done)
        return torch.from_numpy(result)

    def _embed_batch(
        self, batch: dict[str, Frame | UserError], errors: dict[str, str] | None
    ) -> dict[str, bytes]:
        frames: dict[str, Frame] = {}
        for digest, frame in batch.items():
            if not isinstance(frame, UserError):
                frames[digest] = frame
            elif errors is None:
                raise frame
            else:
                errors[digest] = str(frame)
        with self._lock:
            vectors = self._cache.get(list(frames))  # another thread or run may be at the same images
            if new := [digest for digest in frames if digest not in vectors]:
                embedded = self._batches.run(self._encode, [frames[digest] for digest in new], len(new))
                fresh = {
                    digest: vector.astype(self._stored).tobytes()
                    for digest, vector in zip(new, embedded.cpu().numpy(), strict=True)
                }
                self._cache.put(fresh)
                vectors |= fresh
        return vectors

    def _encode(self, frames: Sequence[Frame]) -> Tensor:
        return self._forward(self._pixels(frames).to(self._weight.dtype))

    def _pixels(self, frames: Sequence[Frame]) -> Tensor:
        if self._weight.device.type == "cpu":  # torch's threads would spin on the cores that decode
            return torch.from_numpy(self._preprocessing.normalized(frames))
        # Bytes go to the device, a quarter of the floats' size, and are normalized there.
        pixels = torch.from_numpy(np.stack(frames)).to(self._weight.device).permute(0, 3, 1, 2)
        pixels = pixels.to(torch.float32, memory_format=torch.contiguous_format).div_(255)
        mean, std = (
            pixels.new_tensor(x)[:, None, None] for x in (self._preprocessing.mean, self._preprocessing.std)
        )
        return pixels.sub_(mean).div_(std)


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
        """Unit embeddings [texts, dim], on the model's device."""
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
        for start in range(0, len(absent), _TEXT_LOOKUP):
            keys = {_key(ids): ids for ids in absent[start : start + _TEXT_LOOKUP]}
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
