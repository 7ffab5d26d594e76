"""CSV in which every text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ipo_tui.exports.summary import prompt_row
from ipo_tui.history.state import RunState
from ipo_tui.prompts.text import plain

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
    columns = _COLUMNS + ("words_only_accuracy",) * any(each.prompt_set.residual for each in state.memory)
    return csv_text(columns, ([row[column] for column in columns] for row in rows))


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = plain(value)
    number = re.fullmatch(r"[-+]\d+(\.\d+)?", text)  # a label such as -1 is no formula, and stays as it is
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not number else text
