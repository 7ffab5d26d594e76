"""Labels new images with a prompt set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.datasets.images import file_digest
from ipo_tui.datasets.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.scorers.classification import classifier_of, top_classes

_FILES_A_REPORT = 200


@dataclass(frozen=True)
class Prediction:
    path: str
    top: tuple[tuple[str, float], ...]  # labels with probabilities from 0 to 1, best first
    error: str | None  # why the image could not be read; `top` is then empty


def predict(
    embedder: Embedder,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    paths: Sequence[Path],
    top_k: int,
    reference: Callable[[], Reference] | None = None,
) -> list[Prediction]:
    """One prediction for each path, in order."""
    if top_k < 1:
        raise UserError(f"--top-k is {top_k}; give 1 or more.")
    weights, offsets = classifier_of(embedder, classes, prompt_set, reference)
    results: dict[str, Prediction] = {}
    samples = []
    for done, path in enumerate(paths):
        if done % _FILES_A_REPORT == 0:
            embedder.progress("Reading images", done, len(paths))
        try:
            samples.append(Sample(str(path), 0, file_digest(path)))
        except UserError as error:
            results[str(path)] = Prediction(str(path), (), str(error))
    images, errors = embedder.readable_images(Path(), samples)
    for sample, best in zip(samples, top_classes(images, weights, 1.0, top_k, offsets), strict=True):
        reason = errors.get(sample.digest)
        top = () if reason else tuple((classes[index].label, probability) for index, probability in best)
        results[sample.path] = Prediction(sample.path, top, reason)
    return [results[str(path)] for path in paths]
