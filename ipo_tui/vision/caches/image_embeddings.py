"""Image files to features: from the cache, or decoded in parallel with the model."""

import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ipo_tui.datasets.parallel import read_each
from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.stored import identity
from ipo_tui.vision.batches import Batches
from ipo_tui.vision.caches.cache import DiskCache
from ipo_tui.vision.encoders.encoder import Encoder
from ipo_tui.vision.encoders.middle_layers import encode_features, middle_blocks
from ipo_tui.vision.encoders.patch_tower import PatchTower
from ipo_tui.vision.encoders.preprocessing import Preprocessing

Frame = NDArray[np.uint8]

_LOOKUP = 4096
_MOST_IMAGES = 256
_PATCH_PIXELS = 16 * 16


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

        With `errors`, a bad file's digest goes there with the reason, and its row is 0.
        """
        result = np.zeros((len(samples), *self._shape), np.float32)
        rows: dict[str, list[int]] = {}
        for row, sample in enumerate(samples):
            rows.setdefault(sample.digest, []).append(row)

        def keep(vectors: dict[str, bytes]) -> None:
            for digest, vector in vectors.items():
                result[rows.pop(digest)] = np.frombuffer(vector, self._stored).reshape(self._shape)

        digests = list(rows)
        for start in range(0, len(digests), _LOOKUP):
            keep(self._cache.get(digests[start : start + _LOOKUP]))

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
