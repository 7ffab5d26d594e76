"""Makes the HTML report. It scores no test image, and records nothing in the run."""

from dataclasses import replace
from pathlib import Path

from ipo_tui.analysis.confusion import Images, confusion_matrix
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.exports.html.page import html_report
from ipo_tui.exports.html.pictures import LARGE
from ipo_tui.exports.html.predictions import MOST_MASKS, Measurements, Predictions
from ipo_tui.exports.source import Source
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Estimated
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.worker.exporting import settings_for
from ipo_tui.worker.result import Result
from ipo_tui.worker.scoring import MOST_UNLABELLED, Scoring, load_model


def html(source: Source) -> str:
    """Loads the model only for what the run has not recorded. If that fails, the report says why."""
    state, result = source.state, source.result
    found = _held_out(state, result, state.estimated)
    if found.seen is None:
        try:
            with memory_advice():
                embedder = load_model(settings_for(source), source.progress)
                found = _measured(Result.to_ship(embedder, state))
        except UserError as error:
            source.progress(f"The report lacks some figures. {error}")
            found = replace(found, problem=str(error))
    return html_report(source, found)


def _held_out(state: RunState, result: PromptSet, estimated: Estimated | None) -> Measurements:
    if not (estimated and estimated.outcomes):
        return Measurements(estimated)
    matrix = confusion_matrix(result, "held_out", state.base_classes, estimated.outcomes)
    return Measurements(estimated, Predictions("held-out", matrix, estimated.outcomes))


def _measured(result: Result) -> Measurements:
    """Where no predictions are held out, as at 1 shot or with masks, the run's own images are scored."""
    found = _held_out(result.state, result.prompt_set, result.fitted.estimated)
    if found.seen:
        return found
    seen = _on_labelled(result) if result.state.selection.train else None
    return replace(found, seen=seen, guesses=_guesses(result))


def _on_labelled(result: Result) -> Predictions:
    from ipo_tui.vision.scorers.mask_prediction import side_by_side

    embedder, state = result.embedder, result.state
    assert state.best
    selection, prompt_set = replace(state.selection, classes=state.classes), state.best.prompt_set
    scorers = Scoring(embedder, selection, state.classes, state.settings.metric, result.reference).scorers
    outcomes = (scorers.val or scorers.train).beside(result.examples).outcomes(prompt_set)
    split: Images = "held_out" if scorers.val else "train"
    matrix = confusion_matrix(prompt_set, split, state.base_classes, outcomes)
    seen = Predictions("validation" if scorers.val else "training", matrix, outcomes)
    worst, linear = {each.path for each in seen.errors[:MOST_MASKS]}, result.among(state.base_classes).linear
    masks = {
        each.path: side_by_side(embedder, selection, each, [linear], LARGE)
        for each in selection.train + selection.val
        if each.mask and each.path in worst
    }
    return replace(seen, masks=masks)


def _guesses(result: Result) -> dict[str, list[str]]:
    """In the order of their digests, the images are a random sample, and the one that is already embedded."""
    selection = result.state.selection
    samples = sorted(selection.unlabelled, key=lambda each: each.digest)[:MOST_UNLABELLED]
    found: dict[str, list[str]] = {}
    if samples:
        said = result.label([Path(selection.root, each.path) for each in samples])
        for sample, prediction in zip(samples, said, strict=True):
            for label, _ in prediction.top:
                found.setdefault(label, []).append(sample.path)
    return found
