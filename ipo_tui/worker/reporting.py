"""Makes the HTML report. It scores no test image, and records nothing in the run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.analysis.confusion import Images, confusion_matrix
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.exports.html.page import html_report
from ipo_tui.exports.html.pictures import LARGE
from ipo_tui.exports.html.predictions import MOST_MASKS, Measurements, Predictions
from ipo_tui.exports.source import Source
from ipo_tui.history.state import RunState
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.scores import Estimated
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.worker.estimating import estimated_of
from ipo_tui.worker.exporting import settings_for
from ipo_tui.worker.scoring import MOST_UNLABELLED, Scoring, load_model, reference_of

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def html(source: Source) -> str:
    """Loads the model only for what the run has not recorded. If that fails, the report says why."""
    state, result = source.state, source.result
    found = _held_out(state, result, state.estimated)
    if found.seen is None:
        try:
            with memory_advice():
                embedder = load_model(settings_for(source), source.progress)
                found = _measured(embedder, state, result)
        except UserError as error:
            source.progress(f"The report lacks some figures. {error}")
            found = replace(found, problem=str(error))
    return html_report(source, found)


def _held_out(state: RunState, result: PromptSet, estimated: Estimated | None) -> Measurements:
    if not (estimated and estimated.outcomes):
        return Measurements(estimated)
    matrix = confusion_matrix(result, "held_out", state.base_classes, estimated.outcomes)
    return Measurements(estimated, Predictions("held-out", matrix, estimated.outcomes))


def _measured(embedder: "Embedder", state: RunState, result: PromptSet) -> Measurements:
    """Where no predictions are held out, as at 1 shot or with masks, the run's own images are scored."""
    found, reference = _held_out(state, result, estimated_of(embedder, state)), reference_of(embedder, state)
    if found.seen:
        return found
    seen = _on_labelled(embedder, state, reference) if state.selection.train else None
    return replace(found, seen=seen, guesses=_guesses(embedder, state, result, reference))


def _on_labelled(embedder: "Embedder", state: RunState, reference: Callable[[], Reference]) -> Predictions:
    from ipo_tui.vision.scorers.mask_prediction import side_by_side

    assert state.best
    selection, prompt_set = replace(state.selection, classes=state.classes), state.best.prompt_set
    scorers = Scoring(embedder, selection, state.classes, state.settings.metric, reference).scorers
    outcomes = (scorers.val or scorers.train).outcomes(prompt_set)
    split: Images = "held_out" if scorers.val else "train"
    matrix = confusion_matrix(prompt_set, split, state.base_classes, outcomes)
    seen = Predictions("validation" if scorers.val else "training", matrix, outcomes)
    worst = {each.path for each in seen.errors[:MOST_MASKS]}
    masks = {
        each.path: side_by_side(embedder, selection, each, [prompt_set], LARGE, reference)
        for each in selection.train + selection.val
        if each.mask and each.path in worst
    }
    return replace(seen, masks=masks)


def _guesses(
    embedder: "Embedder", state: RunState, result: PromptSet, reference: Callable[[], Reference]
) -> dict[str, list[str]]:
    """In the order of their digests, the images are a random sample, and the one that is already embedded."""
    from ipo_tui.vision.scorers.prediction import predict

    samples = sorted(state.selection.unlabelled, key=lambda each: each.digest)[:MOST_UNLABELLED]
    paths = [Path(state.selection.root, each.path) for each in samples]
    said = zip(samples, predict(embedder, state.classes, result, paths, 1, reference), strict=True)
    found: dict[str, list[str]] = {}
    for sample, prediction in said:
        for label, _ in prediction.top:
            found.setdefault(label, []).append(sample.path)
    return found
