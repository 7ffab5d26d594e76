"""Segments images with a classifier: for files of masks, and for the error view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.core.classifier import Linear
from ipo_tui.datasets.images import file_digest, load_image, load_unchanged
from ipo_tui.datasets.segmentation.masks import read_labels
from ipo_tui.datasets.segmentation.painting import class_colours, painted
from ipo_tui.datasets.selection import Sample, Selection
from ipo_tui.errors import UserError
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.scorers.upsampling import segment

_IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class Segmented:
    image: Image.Image
    labels: NDArray[np.int64]  # [height, width]
    confidence: NDArray[np.float32]  # of each pixel's label

    def summary(self, selection: Selection) -> tuple[str, float, dict[str, float]]:
        """The largest class but the background, its pixels' mean confidence, and each class's share."""
        shares = np.bincount(self.labels.ravel()) / self.labels.size
        present = sorted(np.flatnonzero(shares).tolist(), key=lambda label: -shares[label])
        largest = next((label for label in present if label != selection.background), present[0])
        return (
            selection.classes[largest].label,
            float(self.confidence[self.labels == largest].mean()),
            {selection.classes[label].label: float(shares[label]) for label in present},
        )


def predict_masks(
    embedder: Embedder, linear: Linear, paths: Sequence[Path]
) -> Iterator[Segmented | UserError]:
    """For each path in turn, its labels at the image's own size, or why it cannot be read."""
    weights, offsets = (torch.from_numpy(each).to(embedder.device) for each in linear)
    for start in range(0, len(paths), _IMAGES_AT_ONCE):
        samples = [Sample(str(path), 0, _digest(path)) for path in paths[start : start + _IMAGES_AT_ONCE]]
        errors: dict[str, str] = {}
        patches = embedder.patches(Path(), samples, (start, len(paths)), errors)
        for sample, own in zip(samples, patches, strict=True):
            try:
                image = load_image(Path(sample.path), embedder.pixel_rule)
            except UserError as error:
                yield error
                continue
            if sample.digest in errors:
                yield UserError(errors[sample.digest])
                continue
            labels, confidence = segment(own, weights, (image.height, image.width), offsets)
            yield Segmented(image, labels.numpy(), confidence.numpy())


def side_by_side(
    embedder: Embedder,
    selection: Selection,
    sample: Sample,
    classifiers: Sequence[Linear],
    size: int,
) -> list[Image.Image]:
    """A shot, its truth and each classifier's prediction among the base classes, at size × size."""
    assert sample.mask
    root, colours, base = Path(selection.root), class_colours(selection), np.array(selection.base)
    pictures = [
        load_unchanged(root / sample.path, sample.digest, embedder.pixel_rule).resize(
            (size, size), Image.Resampling.LANCZOS
        ),
        painted(read_labels(root, sample.mask), colours).resize((size, size), Image.Resampling.NEAREST),
    ]
    [patches] = embedder.patches(root, [sample])
    for linear in classifiers:
        weights, offsets = (torch.from_numpy(each).to(embedder.device) for each in linear)
        pictures.append(painted(base[segment(patches, weights, (size, size), offsets)[0].numpy()], colours))
    return pictures


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except UserError:  # `load_image` says why
        return ""
