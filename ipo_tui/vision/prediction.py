"""Labels and masks for new images, a batch at a time, so that their number costs no memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.core.classifier import Classifier, Floats, Linear
from ipo_tui.data.images import file_digest, load_image, load_unchanged
from ipo_tui.data.masks import class_colours, painted, read_labels
from ipo_tui.data.selection import Sample, Selection
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import Explainer
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.scores import Explanation
from ipo_tui.prompts.tags import TagExplainer, TagRule, as_label
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.segmentation import segment

# Parts double in size: the first labels come soon, and later parts are worth starting readers for.
_FIRST_PART, _LARGEST_PART = 32, 1024
_MASKS_AT_ONCE = 32


@dataclass(frozen=True)
class Labelled:
    """The labels of one image."""

    path: str
    top: tuple[tuple[str, float], ...]  # labels with probabilities from 0 to 1, best first
    error: str | None  # why the image could not be read; `top` is then empty
    # With a `Decision`, as in its `Verdicts`:
    probability: float | None = None
    known: bool | None = None
    accepted: bool | None = None
    explanation: Explanation | None = None
    # In a run of tags, `top` has their set as one label, with the probability that it is the whole truth.
    tags: tuple[str, ...] | None = None
    probabilities: dict[str, float] | None = None  # of every tag


def predictions(
    embedder: Embedder,
    classifier: Classifier,
    paths: Sequence[Path],
    top_k: int,
    decision: Decision | None = None,
    explainer: Explainer | TagExplainer | None = None,
    tags: TagRule | None = None,
) -> Iterator[Labelled]:
    """The `top_k` labels of each path, in order. An unreadable file gives a row with an `error`."""
    if top_k < 1:
        raise UserError(f"--top-k is {top_k}; give 1 or more.")
    if tags and top_k > 1:
        raise UserError(
            "--top-k is for one label an image; the JSON of a run of tags has each tag's probability."
        )
    start, size = 0, _FIRST_PART
    while part := paths[start : start + size]:
        images, errors = _embedded(embedder, part, start, len(paths))
        logits = classifier.linear.logits(images)
        tops, shares = np.argsort(-logits, kind="stable")[:, :top_k], scipy.special.softmax(logits, axis=1)
        verdicts = decision and decision.decide(images, logits)
        for row, (path, top, error) in enumerate(zip(part, tops, errors, strict=True)):
            if error:
                yield Labelled(str(path), (), error)
                continue
            found = Labelled(
                str(path), tuple((classifier.labels[index], float(shares[row, index])) for index in top), None
            )
            if decision and verdicts:
                found = replace(
                    found,
                    probability=float(verdicts.probability[row]),
                    known=bool(verdicts.known[row]),
                    accepted=bool(verdicts.accepted[row]),
                    explanation=explainer.explain(images[row], str(path.absolute())) if explainer else None,
                )
            yield _with_tags(found, classifier.labels, logits[row], tags) if tags else found
        start, size = start + size, min(2 * size, _LARGEST_PART)


def _with_tags(found: Labelled, labels: Sequence[str], logits: Floats, rule: TagRule) -> Labelled:
    """The row of an image whose calibrated `logits` are those of tags."""
    shares = scipy.special.expit(logits)
    present = shares >= rule.thresholds
    said, (label, whole) = tuple(compress(labels, present)), as_label(labels, shares, present)
    probabilities = dict(zip(labels, shares.tolist(), strict=True))
    return replace(found, top=((label, whole),), probability=whole, tags=said, probabilities=probabilities)


def _embedded(
    embedder: Embedder, paths: Sequence[Path], before: int, total: int
) -> tuple[Floats, list[str | None]]:
    """Features [paths, features], and each path's read error or None. Progress counts on from `before`."""
    samples, errors = [], list[str | None]()
    for path in paths:
        try:
            samples.append(Sample(str(path), 0, file_digest(path)))
            errors.append(None)
        except UserError as error:
            errors.append(str(error))
    progress, unreadable = embedder.progress, dict[str, str]()
    progress("Labelling images", before, total)
    embedder.progress = lambda _, done=0, __=0: progress("Labelling images", before + done, total)
    try:
        found = embedder.features(Path(), samples, unreadable)
    finally:
        embedder.progress = progress
    rows = [row for row, error in enumerate(errors) if not error]
    images = np.zeros((len(paths), found.shape[1]), np.float32)
    images[rows] = found
    first = {sample.digest: sample.path for sample in reversed(samples)}  # only the first copy is read
    for row, sample in zip(rows, samples, strict=True):
        if reason := unreadable.get(sample.digest):
            errors[row] = reason.replace(first[sample.digest], sample.path, 1)
    return images, errors


@dataclass(frozen=True)
class Segmented:
    """One image, and the class of each of its pixels."""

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
    for start in range(0, len(paths), _MASKS_AT_ONCE):
        samples = [Sample(str(path), 0, _digest(path)) for path in paths[start : start + _MASKS_AT_ONCE]]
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
    """The file's digest, or an empty string if the file cannot be read."""
    try:
        return file_digest(path)
    except UserError:  # `load_image` says why
        return ""
