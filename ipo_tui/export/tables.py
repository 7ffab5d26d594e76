"""A run's prompts and images as CSV, in which every text stays text when a spreadsheet opens it."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import msgspec

from ipo_tui.data.catalog import Mark
from ipo_tui.data.edits import WAITING, rows_of
from ipo_tui.data.readers.run_manifests import COLUMNS, ClassFacts, RunFacts, to_cell
from ipo_tui.data.selection import UNLABELLED
from ipo_tui.data.selector import unused_images
from ipo_tui.data.tags import label_text
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.text import plain
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Thresholded
from ipo_tui.run.summary import prompt_row

_COLUMNS = (
    "prompt",
    "accuracy",
    "loss",
    "balanced_accuracy",
    "val_accuracy",
    "origin",
    "status",
    "step",
    "id",
)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [header, *([_cell(each) for each in row] for row in rows)]
    )
    return buffer.getvalue()


def memory_csv(state: RunState) -> str:
    rows = (prompt_row(state, each) for each in state.memory)
    columns = list(_COLUMNS)
    if any(each.prompt_set.residual for each in state.memory):
        columns.append("words_only_accuracy")
    return csv_text(columns, ([row[column] for column in columns] for row in rows))


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = plain(value)
    number = re.fullmatch(r"[-+]\d+(\.\d+)?", text)  # a label such as -1 is no formula, and stays as it is
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not number else text


def manifest_csv(state: RunState, progress: Progress = silent) -> str:
    """A row for each image, by absolute path. The last column lists facts of the run and of its classes."""
    selection, thresholds = state.selection, state.steering.thresholds
    unused = unused_images(selection, state.created.selection, state.settings, progress)
    images = [
        *_run_images(state),
        *(
            (
                str(Path(selection.root, x.path)),
                label_text(x, state.classes),
                x.split or "",
                x.group,
                "",
                "",
                "",
            )
            for x in unused
        ),
    ]
    were_set = thresholds != Thresholded(probability=state.created.least_probability or 0.0)
    run = RunFacts(
        selection.root,
        len(state.classes),
        (thresholds.keep, thresholds.probability) if were_set else None,
        max(0, selection.unused - len(unused)),
        selection.tagged,
    )
    shown = {state.classes[i].label for _, x in rows_of(selection) for i in x.labels if i != UNLABELLED}
    shown |= {each.label for each in unused}
    by_tag = dict(thresholds.tags)
    classes = (
        ClassFacts(
            number, each.label, each.name, each.descriptions, each.label not in shown, by_tag.get(each.label)
        )
        for number, each in enumerate(state.classes)
    )
    facts = [json.dumps(msgspec.to_builtins(each)) for each in (run, *classes)]
    buffer, no_image = io.StringIO(), ("",) * (len(COLUMNS) - 1)
    csv.writer(buffer, lineterminator="\n").writerows(
        [COLUMNS, *([*map(to_cell, row or no_image), fact or ""] for row, fact in zip_longest(images, facts))]
    )
    return buffer.getvalue()


def _run_images(state: RunState) -> Iterator[tuple[str, ...]]:
    """The rows of the images in use. An excluded one has its label and split apart, so none trains on it."""
    selection = state.selection
    rows = rows_of(selection)
    marked = {
        Mark.CORRECTED: set(selection.corrected),
        Mark.ADDED: set(selection.added),
        Mark.QUEUED: {*selection.queued, *selection.queued_excluded},
        Mark.RANDOM: {x.path for side, x in rows if side in WAITING} & state.steering.drawn,
        Mark.TO_REVIEW: {each.path for side, each in rows if side == "to_review"},
        Mark.EXCLUDED: {each.path for each in selection.excluded},
    }
    for side, sample in rows:
        marks = [Mark.USED, *(mark for mark, paths in marked.items() if sample.path in paths)]
        own = label_text(sample, selection.classes), "" if side in WAITING else side
        shown, apart = (("", ""), own) if Mark.EXCLUDED in marks else (own, ("", ""))
        yield str(Path(selection.root, sample.path)), *shown, sample.group, " ".join(marks), *apart
