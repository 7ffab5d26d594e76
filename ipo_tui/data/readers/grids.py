"""A table of labels as rows of text, and how to get one from a CSV file or a list of `path label`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ipo_tui.data import limits
from ipo_tui.data.files import IMAGE_SUFFIXES, too_many_files
from ipo_tui.data.text_files import DELIMITERS, Row, body_rows, head_rows, load_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

SEVERAL = "\0"  # separates the values of a cell that has several; never occurs in text

_AFTER_PATH = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\"?)\s+(.+)", re.IGNORECASE)


class NotAManifest(UserError):
    """The file labels no images. A file that was only found in a folder is then passed over."""


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[Row]  # each as wide as the header
    header_line: int | None = None  # where the header may as well be the first row of data
    unit: str = "line"  # what the number of a row counts
    warnings: list[str] = field(default_factory=list)
    numbered: bool = False  # the file has no header, and the columns have numbers for names

    def without_header(self) -> "Grid":
        numbers = [str(place + 1) for place in range(len(self.header))]
        rows = [(self.header_line or 1, self.header), *self.rows]
        return Grid(numbers, rows, warnings=self.warnings, numbered=True)


def read_text_grid(source: Path, known_names: Callable[[list[str]], int], progress: Progress) -> Grid:
    """Reads delimited text. The header is the row with most `known_names`, or the first full row."""
    text, warnings = load_text(source)
    if not text.strip():
        raise NotAManifest(f"{source.name} is empty; give it a row with a path and a label for each image.")
    heads = {delimiter: head_rows(source, text, delimiter) for delimiter in DELIMITERS}

    def fit(delimiter: str) -> tuple[int, float]:
        wide = [cells for _, cells in heads[delimiter] if len(cells) > 1]
        return max(map(known_names, wide), default=0), len(wide) / max(1, len(heads[delimiter]))

    delimiter = max(DELIMITERS, key=fit)
    named, share = fit(delimiter)
    if not named and share <= 0.5:
        return replace(_spaced_grid(source, text, progress), warnings=list(warnings))
    line, header = _header(heads[delimiter], known_names)
    rows = collected(source, body_rows(source, text, delimiter, header, line), progress)
    return Grid(header, rows, None if named == 2 else line, warnings=list(warnings))


def collected(source: Path, rows: Iterable[Row], progress: Progress) -> list[Row]:
    """The rows as a list, with progress reports. Raises `UserError` past the limit of images."""
    kept: list[Row] = []
    for row in rows:
        if len(kept) % 1000 == 0:
            progress(f"Reading {source.name}", len(kept))
        if len(kept) >= limits.MAX_IMAGES:
            raise too_many_files(source)
        kept.append(row)
    return kept


def _header(head: list[Row], known_names: Callable[[list[str]], int]) -> Row:
    ((usual, _),) = Counter(sum(map(bool, cells)) for _, cells in reversed(head)).most_common(1)
    least = max(2, usual - 1)  # a data frame's index has no name
    return max(
        head, key=lambda row: (known_names(row[1]) if len(row[1]) > 1 else 0, sum(map(bool, row[1])) >= least)
    )


def _spaced_grid(source: Path, text: str, progress: Progress) -> Grid:
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    cut = ((number, _spaced_cells(line)) for number, line in lines if line and not line.startswith("#"))
    rows = collected(source, cut, progress) or [(1, [""])]
    width = max(len(cells) for _, cells in rows)
    (line, header), *rows = [(number, cells + [""] * (width - len(cells))) for number, cells in rows]
    return Grid(header, rows, line)


def _spaced_cells(line: str) -> list[str]:
    """Splits `path label` after the path's extension if there is one, since both may hold spaces."""
    first, *rest = match.groups() if (match := _AFTER_PATH.fullmatch(line)) else line.split(maxsplit=1)
    if rest and re.fullmatch(r"[-\d.\s]+", rest[0]):
        rest = rest[0].split()
    return [cell.strip('"') for cell in (first, *rest)]
