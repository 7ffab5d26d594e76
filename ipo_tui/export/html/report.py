"""Makes the HTML report. It scores no test image, and records nothing in the run."""

import shlex
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ipo_tui.analysis.confusion import Images, confusion_matrix
from ipo_tui.data.edits import sides_by_path
from ipo_tui.data.masks import class_colours
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import counted, some
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.export.html import sections
from ipo_tui.export.html.sections import (
    LARGE,
    MOST_MASKS,
    SMALL,
    Answers,
    Measurements,
    address,
    cautions,
    described_classes,
    image_counts,
    thumbnails,
)
from ipo_tui.export.source import ExportSource
from ipo_tui.prompts.figures import METRIC_NAMES, percent
from ipo_tui.prompts.scores import Estimate, Estimated
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.text import plain
from ipo_tui.run.short_paths import paths_of, short_message, short_path
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import recorded_confusions, shortcut_warnings
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import MOST_UNLABELLED, load_model, scoring_of

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: plain(value) if type(value) is str else value,  # Markup is a str too
)
_TEMPLATES.filters |= {
    "address": address,
    "counted": counted,
    "number": "{:,}".format,
    "percent": percent,
    "quoted": shlex.quote,
    "short": short_path,
    "some": some,
}


def html_report(source: ExportSource) -> str:
    """The page. The model is loaded only for figures that the run lacks; if that fails, the page says why."""
    state, result = source.state, source.result
    found = _held_out(state, result, state.estimated)
    if found.seen is None:
        try:
            with memory_advice():
                embedder = load_model(source.settings, source.progress)
                found = _measured(Result.to_ship(embedder, state))
        except UserError as error:
            source.progress(f"The report lacks some figures. {error}")
            found = replace(found, problem=str(error))
    return _rendered(source, found)


def _rendered(source: ExportSource, found: Measurements) -> str:
    """The page for these measurements. Test images are shown only as the run has recorded them."""
    estimated, seen = found.estimated, found.seen
    state, result, selection = source.state, source.result, source.state.selection
    matrix = recorded_confusions(state, result.key)
    on_test = Answers("test", matrix, matrix.outcomes) if matrix else None
    looks = [each for each in (on_test, seen) if each]
    rows, classes = sections.class_rows(state, seen, on_test), described_classes(state)
    guessed = (paths[: sections.MOST_GUESSES] for paths in found.guesses.values())
    examples = chain(*(each.pictures for each in classes), *guessed)
    errors = (each.path for look in looks for each in look.errors[: sections.MOST_ERRORS])
    small = thumbnails(selection, examples, SMALL, source.progress)
    large = thumbnails(selection, errors, LARGE, source.progress)
    paths = [*paths_of(state), source.options.model or ""]
    return _TEMPLATES.get_template("report.html").render(
        name=source.name,
        date=f"{datetime.fromtimestamp(state.last.time):%Y-%m-%d}",
        state=state,
        selection=selection,
        result=result,
        masks=sections.measure_of(state).of_masks,
        metric=METRIC_NAMES[state.settings.metric],
        estimate=estimated.estimate if estimated else Estimate.none("it needs the run's model and images"),
        problem=found.problem and short_message(found.problem, paths),
        warnings=[short_message(each, paths) for each in selection.warnings],
        skipped=[Skipped(short_path(x.path), short_message(x.reason, [x.path])) for x in selection.skipped],
        guesses=found.guesses,
        parts=sections.parts(state, on_test),
        linear_head=sections.linear_head(state),
        cautions=list(cautions(state, estimated, rows)),
        shortcuts=shortcut_warnings(state),
        rows=rows,
        seen=seen,
        looks=looks,
        limits=sections,
        classes=classes,
        colours=class_colours(selection),
        samples={path: sample for path, (_, sample) in sides_by_path(selection).items()},
        small=small,
        large=large,
        missing=len({path for own in (small, large) for path in own if not own[path]}),
        counts=image_counts(state),
        command=sections.run_command(state),
        by_hand=sections.changes_by_hand(state),
        facts=sections.facts(state),
    )


def _held_out(state: RunState, result: PromptSet, estimated: Estimated | None) -> Measurements:
    if not (estimated and estimated.outcomes):
        return Measurements(estimated)
    matrix = confusion_matrix(result, "held_out", state.base_classes, estimated.outcomes)
    return Measurements(estimated, Answers("held-out", matrix, estimated.outcomes))


def _measured(result: Result) -> Measurements:
    """The held-out predictions, or where there are none, as at 1 shot or with masks, the run's own images."""
    found = _held_out(result.state, result.prompt_set, result.fitted.estimated)
    if found.seen:
        return found
    seen = _on_labelled(result) if result.state.selection.train else None
    return replace(found, seen=seen, guesses=_guesses(result))


def _on_labelled(result: Result) -> Answers:
    from ipo_tui.vision.prediction import side_by_side

    embedder, state = result.embedder, result.state
    assert state.best
    selection, prompt_set = replace(state.selection, classes=state.classes), state.best.prompt_set
    scorers = scoring_of(embedder, selection, state.classes, state.settings.metric, result.reference).scorers
    outcomes = (scorers.val or scorers.train).beside(result.examples).outcomes(prompt_set)
    split: Images = "held_out" if scorers.val else "train"
    matrix = confusion_matrix(prompt_set, split, state.base_classes, outcomes)
    seen = Answers("validation" if scorers.val else "training", matrix, outcomes)
    worst, linear = {each.path for each in seen.errors[:MOST_MASKS]}, result.among(state.base_classes).linear
    masks = {
        each.path: side_by_side(embedder, selection, each, [linear], LARGE)
        for each in selection.train + selection.val
        if each.mask and each.path in worst
    }
    return replace(seen, masks=masks)


def _guesses(result: Result) -> dict[str, list[str]]:
    """Paths of unlabelled images by their predicted label, for the sample that the search has embedded."""
    selection = result.state.selection
    samples = sorted(selection.unlabelled, key=lambda each: each.digest)[:MOST_UNLABELLED]
    found: dict[str, list[str]] = {}
    if samples:
        said = result.label([Path(selection.root, each.path) for each in samples])
        for sample, prediction in zip(samples, said, strict=True):
            for label in [x for x, _ in prediction.top] if prediction.tags is None else prediction.tags:
                found.setdefault(label, []).append(sample.path)
    return found
