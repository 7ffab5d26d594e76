"""Scores prompt sets as segmenters of a fixed set of images."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy, interpolate

from ipo_tui.data.masks import IGNORED, read_labels
from ipo_tui.data.selection import Sample
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.scores import Outcome, Overlap, Score
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.vision.classification import ModelScorer
from ipo_tui.vision.embedder import Embedder

_MOST_LOGITS = 2**23
_IMAGES_AT_ONCE = 32
_SETS_AT_ONCE = 256
_LEAST_DRAWN, _PATCHES_A_DRAW = 4, 12
_PURE = 0.75  # of the most that the class covers of any patch

_Example = tuple[NDArray[np.float32], int, int]  # a patch's embedding, its class and its image


def _pixel_logits(
    patches: Tensor, vectors: Tensor, size: tuple[int, int], offsets: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    """Bands of rows, each with its logits [images, classes, rows, width].

    `patches` is [images, rows, columns, dim], `vectors` is [classes, dim], and `size` height by width.
    """
    logits = (patches @ vectors.T + offsets).permute(0, 3, 1, 2)
    down, across = (_weights(*pair).to(logits.device) for pair in zip(logits.shape[2:], size, strict=True))
    wide = logits @ across
    step = max(1, _MOST_LOGITS // wide[:, :, 0].numel())
    for top in range(0, size[0], step):
        rows = slice(top, top + step)
        yield rows, down[:, rows].T @ wide


def segment(
    patches: Tensor, vectors: Tensor, size: tuple[int, int], offsets: Tensor
) -> tuple[Tensor, Tensor]:
    """Each pixel's class and its probability, both [height, width], for one image's patches."""
    logits = _pixel_logits(patches[None], vectors, size, offsets)
    bands = [band[0].softmax(0).max(0) for _, band in logits]
    return torch.cat([each.indices for each in bands]).cpu(), torch.cat([each.values for each in bands]).cpu()


@lru_cache(64)
def _weights(patches: int, pixels: int) -> Tensor:
    """The weights [patches, pixels] of a linear interpolation along one side."""
    weights: Tensor = interpolate(torch.eye(patches)[None], pixels, mode="linear")[0]
    return weights


class _Batch(NamedTuple):
    patches: Tensor  # [images, rows, columns, dim]
    labels: Tensor  # [images, height, width]


class SegmentationScorer(ModelScorer):
    """The masks' legends index `classes`, and a pixel that they leave out counts for nothing.

    With `points`, each mask is sampled at points × points for each patch, and patches and masks stay on the
    device. Without, every pixel counts, and images and masks are read again in each pass.
    """

    metric = "miou"

    def __init__(
        self,
        embedder: Embedder,
        root: Path,
        classes: Sequence[ClassName],
        samples: Sequence[Sample],
        points: int | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> None:
        super().__init__(embedder, root, classes, samples, reference)
        self._points = points
        self._drawn: list[_Example] | None = None
        self._kept: list[_Batch] | None = None

    def score(self, prompt_sets: Sequence[PromptSet]) -> list[Score]:
        every = range(len(self.classes))
        return [
            Score(each.miou(every) or 0.0, each.loss, each.recall or 0.0, len(self._samples))
            for each in self.overlaps(prompt_sets)
        ]

    def overlaps(self, prompt_sets: Sequence[PromptSet]) -> list[Overlap]:
        found, count = [], len(self.classes)
        for start in range(0, len(prompt_sets), _SETS_AT_ONCE):
            classifiers = [self._classifier(each) for each in prompt_sets[start : start + _SETS_AT_ONCE]]
            tallies, losses = np.zeros((len(classifiers), 3, count), np.int64), np.zeros(len(classifiers))
            for batch in self._batches():
                for row, own in enumerate(classifiers):
                    for _, truth, predicted, loss in _pixels(batch, own):
                        kinds = truth[truth == predicted], truth, predicted
                        tallies[row] += (
                            torch.stack([x.bincount(minlength=count) for x in kinds]).cpu().numpy()
                        )
                        losses[row] += loss
            found += [
                Overlap(tuple(hits), tuple(truths), tuple(claims), loss / max(sum(truths), 1))
                for (hits, truths, claims), loss in zip(tallies.tolist(), losses.tolist(), strict=True)
            ]
        return found

    def outcomes(self, prompt_set: PromptSet) -> list[Outcome]:
        classifier, count = self._classifier(prompt_set), len(self.classes)
        tallies: list[Counter[tuple[int, int]]] = []
        for batch in self._batches():
            own: list[Counter[tuple[int, int]]] = [Counter() for _ in batch.labels]
            for known, truth, predicted, _ in _pixels(batch, classifier):
                cells = (known.nonzero()[:, 0] * count + truth) * count + predicted
                for cell, pixels in zip(*(x.tolist() for x in np.unique_counts(cells.cpu())), strict=True):
                    own[cell // count**2][divmod(cell % count**2, count)] += pixels
            tallies += own
        return [
            Outcome.of_pixels(sample.path, sample.label, tally)
            for sample, tally in zip(self._samples, tallies, strict=True)
        ]

    def examples(self) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Embeddings [patches, dim] and classes [patches] of a sample of patches, in place of images."""
        vectors, labels, _ = zip(*self._drawn_patches(), strict=True)
        return np.stack(vectors), np.array(labels, np.int64)

    def layers(self) -> list[NDArray[np.float32]]:
        return [self.examples()[0]]

    def sources(self) -> NDArray[np.int64]:
        return np.array([image for _, _, image in self._drawn_patches()], np.int64)

    def _drawn_patches(self) -> list[_Example]:
        if self._drawn is None:
            self._drawn = list(self._draw())
        return self._drawn

    def _draw(self) -> Iterator[_Example]:
        """A seeded sample of each class's patches in each image. A larger area gives more patches."""
        random = np.random.default_rng(0)
        images = (row for each in self._batches() for row in zip(*(x.cpu() for x in each), strict=True))
        for image, (patches, mask) in enumerate(images):
            for label in mask[mask != IGNORED].unique().tolist():
                cover = adaptive_avg_pool2d((mask == label).float()[None], patches.shape[:2]).numpy().ravel()
                pure = np.flatnonzero(cover >= _PURE * cover.max())
                for place in random.permutation(pure)[: max(_LEAST_DRAWN, len(pure) // _PATCHES_A_DRAW)]:
                    yield patches.flatten(0, 1)[place].numpy().copy(), label, image

    def _classifier(self, prompt_set: PromptSet) -> list[Tensor]:
        """The set's class weights and offsets, on the device."""
        return [torch.from_numpy(each).to(self._embedder.device) for each in self._linear(prompt_set)]

    def _batches(self) -> Iterable[_Batch]:
        if self._points is None:
            return self._read()
        if self._kept is None:
            self._kept = list(self._read())
        return self._kept

    def _read(self) -> Iterator[_Batch]:
        for start in range(0, len(self._samples), _IMAGES_AT_ONCE):
            samples = self._samples[start : start + _IMAGES_AT_ONCE]
            patches = self._embedder.patches(self._root, samples, (start, len(self._samples)))
            labels = (self._labels(each, patches) for each in samples)
            if self._points:
                yield _Batch(patches, torch.stack(list(labels)))
            else:  # whole masks differ in size
                yield from (_Batch(own[None], mask[None]) for own, mask in zip(patches, labels, strict=True))

    def _labels(self, sample: Sample, patches: Tensor) -> Tensor:
        assert sample.mask
        labels = read_labels(self._root, sample.mask)
        if self._points:
            sides = zip(labels.shape, (self._points * side for side in patches.shape[1:3]), strict=True)
            labels = labels[np.ix_(*((2 * np.arange(n) + 1) * pixels // (2 * n) for pixels, n in sides))]
        return torch.from_numpy(labels).to(patches.device)


def _pixels(batch: _Batch, classifier: list[Tensor]) -> Iterator[tuple[Tensor, Tensor, Tensor, float]]:
    """For each band: which pixels count [images, rows, width], their truth, prediction and summed loss."""
    (_, height, width), (weights, offsets) = batch.labels.shape, classifier
    for rows, logits in _pixel_logits(batch.patches, weights, (height, width), offsets):
        labels = batch.labels[:, rows].long()
        known = labels != IGNORED
        loss = cross_entropy(logits, labels, ignore_index=IGNORED, reduction="sum")
        yield known, labels[known], logits.max(1).indices[known], loss.item()
