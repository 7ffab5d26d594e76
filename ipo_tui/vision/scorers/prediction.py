"""Labels new images with a prompt set, a part at a time, so that their number costs no memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from ipo_tui.datasets.images import file_digest
from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import Classifier, Reference
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.explaining import Explainer
from ipo_tui.prompts.scores import Explanation
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.scorers.classification import classifier_of, top_classes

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


def predict(
    embedder: Embedder,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    paths: Sequence[Path],
    top_k: int,
    reference: Callable[[], Reference] | None = None,
) -> list[Prediction]:
    classifier = classifier_of(embedder, classes, prompt_set, reference)
    return list(predictions(embedder, classes, classifier, paths, top_k))


def predictions(
    embedder: Embedder,
    classes: Sequence[ClassName],
    classifier: Classifier[Tensor],
    paths: Sequence[Path],
    top_k: int,
    decision: Decision | None = None,
    explainer: Explainer | None = None,
) -> Iterator[Prediction]:
    """One for each path, in order."""
    if top_k < 1:
        raise UserError(f"--top-k is {top_k}; give 1 or more.")
    weights, offsets = classifier
    start, size = 0, _FIRST_PART
    while part := paths[start : start + size]:
        images, errors = _embedded(embedder, part, start, len(paths))
        tops, vectors = top_classes(images, weights, 1.0, top_k, offsets), images.cpu().numpy()
        verdicts = decision and decision.decide(vectors, (images @ weights.T + offsets).cpu().numpy())
        for row, (path, top, error) in enumerate(zip(part, tops, errors, strict=True)):
            if error:
                yield Prediction(str(path), (), error)
                continue
            found = Prediction(str(path), tuple((classes[index].label, share) for index, share in top), None)
            if decision and verdicts:
                found = replace(
                    found,
                    probability=float(verdicts.probability[row]),
                    known=bool(verdicts.known[row]),
                    accepted=bool(verdicts.accepted[row]),
                    explanation=explainer.explain(vectors[row], decision.temperature) if explainer else None,
                )
            yield found
        start, size = start + size, min(2 * size, _LARGEST_PART)


def _embedded(
    embedder: Embedder, paths: Sequence[Path], before: int, total: int
) -> tuple[Tensor, list[str | None]]:
    """[paths, dim], and for each path why it cannot be read. Progress counts on from `before`."""
    samples, errors = [], list[str | None]()
    for path in paths:
        try:
            samples.append(Sample(str(path), 0, file_digest(path)))
            errors.append(None)
        except UserError as error:
            errors.append(str(error))
    progress = embedder.progress
    progress("Labelling images", before, total)
    embedder.progress = lambda _, done=0, __=0: progress("Labelling images", before + done, total)
    try:
        found, unreadable = embedder.readable_images(Path(), samples)
    finally:
        embedder.progress = progress
    rows = [row for row, error in enumerate(errors) if not error]
    images = found.new_zeros(len(paths), found.shape[1])
    images[rows] = found
    first = {sample.digest: sample.path for sample in reversed(samples)}  # of copies, only that one is read
    for row, sample in zip(rows, samples, strict=True):
        if reason := unreadable.get(sample.digest):
            errors[row] = reason.replace(first[sample.digest], sample.path, 1)
    return images, errors
