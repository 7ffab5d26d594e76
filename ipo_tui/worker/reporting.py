"""Makes the HTML report. It scores no test image, and records nothing in the run."""

from dataclasses import replace

from ipo_tui.analysis.confusion import confusion_matrix
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.exports.html.page import html_report
from ipo_tui.exports.html.pictures import LARGE
from ipo_tui.exports.html.predictions import MOST_MASKS, Predictions
from ipo_tui.exports.source import Source
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Estimate, Estimated
from ipo_tui.runs.options import with_options
from ipo_tui.worker.estimating import estimated_of
from ipo_tui.worker.scoring import Scoring, load_model, reference_of


def html(source: Source) -> str:
    """Loads the model only for what the run has not recorded. If that fails, the report says why."""
    state, key = source.state, source.result.key
    estimated = state.estimated
    if estimated and (estimated.outcomes or not state.selection.train):
        return html_report(source, estimated, _held_out(state, estimated))
    try:
        with memory_advice():
            estimated, seen = _measured(source)
    except UserError as error:
        source.progress(f"The report lacks some figures. {error}")
        estimated, seen = estimated or Estimated("", key, Estimate.none(str(error).rstrip("."))), None
    return html_report(source, estimated, seen)


def _held_out(state: RunState, estimated: Estimated) -> Predictions | None:
    if not (estimated.outcomes and state.result):
        return None
    matrix = confusion_matrix(state.result, "held_out", state.base_classes, estimated.outcomes)
    return Predictions("held-out", matrix, estimated.outcomes)


def _measured(source: Source) -> tuple[Estimated, Predictions | None]:
    """Where the estimate has no predictions, as at 1 shot or with masks, the labelled images are scored."""
    from ipo_tui.vision.scorers.mask_prediction import side_by_side

    state = source.state
    given = {name: value for name in ("model", "device") if (value := getattr(source.options, name))}
    embedder = load_model(with_options(state.settings, given), source.progress)
    assert state.best
    selection, prompt_set = replace(state.selection, classes=state.classes), state.best.prompt_set
    estimated, reference = estimated_of(embedder, state), reference_of(embedder, state)
    if estimated.outcomes or not selection.train:
        return estimated, _held_out(state, estimated)
    scorers = Scoring(embedder, selection, state.classes, state.settings.metric, reference).scorers
    outcomes = (scorers.val or scorers.train).outcomes(prompt_set)
    matrix = confusion_matrix(
        prompt_set, "held_out" if scorers.val else "train", state.base_classes, outcomes
    )
    seen = Predictions("validation" if scorers.val else "training", matrix, outcomes)
    worst = {each.path for each in seen.errors[:MOST_MASKS]}
    masks = {
        each.path: side_by_side(embedder, selection, each, [prompt_set], LARGE, reference)
        for each in selection.train + selection.val
        if each.mask and each.path in worst
    }
    return estimated, replace(seen, masks=masks)
