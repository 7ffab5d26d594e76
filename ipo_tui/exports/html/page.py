"""Fills the report's templates. They escape every value, so users' text stays text."""

import shlex
from datetime import datetime
from itertools import chain

from jinja2 import Environment, PackageLoader, StrictUndefined

from ipo_tui.datasets.edits import sides_by_path
from ipo_tui.datasets.segmentation.painting import class_colours
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.exports.html import figures, predictions, reproduction
from ipo_tui.exports.html.cautions import cautions
from ipo_tui.exports.html.classes import described_classes, image_counts
from ipo_tui.exports.html.pictures import LARGE, SMALL, address, thumbnails
from ipo_tui.exports.html.predictions import Measurements, Predictions
from ipo_tui.exports.recorded_tests import recorded_confusions
from ipo_tui.exports.sentences import shortcut_warnings
from ipo_tui.exports.short_paths import paths_of, short_message, short_path
from ipo_tui.exports.source import Source
from ipo_tui.prompts.figures import METRIC_NAMES, percent
from ipo_tui.prompts.scores import Estimate
from ipo_tui.prompts.text import plain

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


def html_report(source: Source, found: Measurements) -> str:
    """Test images are shown only as the run has recorded them."""
    estimated, seen = found.estimated, found.seen
    state, result, selection = source.state, source.result, source.state.selection
    matrix = recorded_confusions(state, result.key)
    on_test = Predictions("test", matrix, matrix.outcomes) if matrix else None
    looks = [each for each in (on_test, seen) if each]
    rows, classes = figures.class_rows(state, seen, on_test), described_classes(state)
    guessed = (paths[: predictions.MOST_GUESSES] for paths in found.guesses.values())
    examples = chain(*(each.pictures for each in classes), *guessed)
    errors = (each.path for look in looks for each in look.errors[: predictions.MOST_ERRORS])
    small = thumbnails(selection, examples, SMALL, source.progress)
    large = thumbnails(selection, errors, LARGE, source.progress)
    paths = [*paths_of(state), source.options.model or ""]
    return _TEMPLATES.get_template("report.html").render(
        name=source.name,
        date=f"{datetime.fromtimestamp(state.last.time):%Y-%m-%d}",
        state=state,
        selection=selection,
        result=result,
        masks=state.settings.metric == "miou",
        metric=METRIC_NAMES[state.settings.metric],
        estimate=estimated.estimate if estimated else Estimate.none("it needs the run's model and images"),
        problem=found.problem and short_message(found.problem, paths),
        warnings=[short_message(each, paths) for each in selection.warnings],
        skipped=[Skipped(short_path(x.path), short_message(x.reason, [x.path])) for x in selection.skipped],
        guesses=found.guesses,
        parts=figures.parts(state, on_test),
        linear_head=figures.linear_head(state),
        cautions=list(cautions(state, estimated, rows)),
        shortcuts=shortcut_warnings(state),
        rows=rows,
        seen=seen,
        looks=looks,
        limits=predictions,
        classes=classes,
        colours=class_colours(selection),
        samples={path: sample for path, (_, sample) in sides_by_path(selection).items()},
        small=small,
        large=large,
        missing=len({path for own in (small, large) for path in own if not own[path]}),
        counts=image_counts(state),
        command=reproduction.run_command(state),
        by_hand=reproduction.changes_by_hand(state),
        facts=reproduction.facts(state),
    )
