"""Prints rows as they come, in the same form as if all had been there."""

import sys
from collections.abc import Iterable, Sequence

from ipo_tui.export.tables import csv_text
from ipo_tui.run.summary import json_text


def stream_json(rows: Iterable[object]) -> None:
    """One array, which is closed even when the rows stop early. Without a row, it prints nothing."""
    opening = "[\n"
    try:
        for row in rows:
            sys.stdout.write(opening + json_text([row]).removeprefix("[\n").removesuffix("\n]\n"))
            opening = ",\n"
    finally:
        if opening != "[\n":
            sys.stdout.write("\n]\n")


def stream_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Without a row, it prints nothing."""
    skipped = len(csv_text(header, ()))
    for count, row in enumerate(rows):
        sys.stdout.write(csv_text(header, [row])[skipped if count else 0 :])
