"""Labels new images with a classifier, a part at a time, so that their number costs no memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from ipo_tui.core.classifier import Classifier, Floats
from ipo_tui.datasets.images import file_digest
from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.explaining import Explainer
from ipo_tui.prompts.scores import Explanation
from ipo_tui.vision.embedder import Embedder

# Parts double in size: the first labels come soon, and later parts are worth starting readers for.
_FIRST_PART, _LARGEST_PART = 32, 1024


@dataclass(frozen=True)
class Prediction:
    path: str
    top: tuple[tuple[str, float], ...]  # labels with probabilities from 0 to 1, best first
    error: str | None  # why the image could not be read; `top` is then empty
    # With a `Decision`, as in its `Verdicts`:
    probability: float | None = None
    known: bool | None = None
    accepted: bool | None = None
    explanation: Explanation | None = None


def predictions(
    embedder: Embedder,
    classifier: Classifier,
    paths: Sequence[Path],
    top_k: int,
    decision: Decision | None = None,
    explainer: Explainer | None = None,
) -> Iterator[Prediction]:
    """One for each path, in order."""
    if top_k < 1:
        raise UserError(f"--top-k is {top_k}; give 1 or more.")
    start, size = 0, _FIRST_PART
    while part := paths[start : start + size]:
        images, errors = _embedded(embedder, part, start, len(paths))
        logits = classifier.linear.logits(images)
        tops, shares = np.argsort(-logits, kind="stable")[:, :top_k], softmax(logits, axis=1)
        verdicts = decision and decision.decide(images, logits)
        for row, (path, top, error) in enumerate(zip(part, tops, errors, strict=True)):
            if error:
                yield Prediction(str(path), (), error)
                continue
            found = Prediction(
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
            yield found
        start, size = start + size, min(2 * size, _LARGEST_PART)


def _embedded(
    embedder: Embedder, paths: Sequence[Path], before: int, total: int
) -> tuple[Floats, list[str | None]]:
    """[paths, features], and for each path why it cannot be read. Progress counts on from `before`."""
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
    first = {sample.digest: sample.path for sample in reversed(samples)}  # of copies, only that one is read
    for row, sample in zip(rows, samples, strict=True):
        if reason := unreadable.get(sample.digest):
            errors[row] = reason.replace(first[sample.digest], sample.path, 1)
    return images, errors
