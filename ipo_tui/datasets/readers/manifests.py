"""Reads a CSV or TSV manifest: path, label, and optionally split and group."""

import sys
from pathlib import Path

from ipo_tui.datasets import limits
from ipo_tui.datasets.catalog import Catalog, Entry, Split, split_named
from ipo_tui.datasets.files import is_image_name, is_junk, too_many_files
from ipo_tui.datasets.readers.locator import Locator, none_found
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import composed, natural, plain_number, printable, some
from ipo_tui.datasets.tables import Column, read_table
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

SUFFIXES = (".csv", ".tsv")
_COLUMNS = (
    Column("path", "(file|image|img)(path|file|name|filename)?s?|paths"),
    Column("label", "labels|class|classname|category"),
    Column("split", "set|subset|partition"),
    Column("group", "groups|groupid"),
)


def read_manifest(source: Path, progress: Progress) -> Catalog:
    rows, warnings = _read_rows(source, progress)
    locator = Locator(source, [row.path for row in rows if row.path])
    entries: dict[Entry, None] = {}
    skipped = []
    for done, row in enumerate(rows):
        if done % 1000 == 0:
            progress("Finding files", done, len(rows))
        if not (path := locator.find(row.path)):
            skipped.append(Skipped(row.path, "no such file"))
        elif not row.label:
            skipped.append(Skipped(path, "no label"))
        else:
            entries[row if path == row.path else row._replace(path=path)] = None
    if not entries and any(item.reason == "no label" for item in skipped):
        raise UserError(f"No image in {source.name} has a label; fill in its label column.")
    if not entries:
        raise none_found(source, rows[0].path)

    first: dict[str, Entry] = {}
    torn = set()
    for entry in entries:
        other = first.setdefault(entry.path, entry)
        if (other.label, other.group) != (entry.label, entry.group):
            torn.add(entry.path)
    skipped += (Skipped(path, "listed with two labels or groups") for path in torn)
    kept = [entry for entry in entries if entry.path not in torn]
    labels = sorted({entry.label for entry in kept}, key=natural)
    return Catalog(source.stem, source.parent, labels, kept, skipped, warnings)


def _read_rows(source: Path, progress: Progress) -> tuple[list[Entry], list[str]]:
    table = read_table(source, _COLUMNS, [("path", "label")], _unnamed_columns)
    rows: list[Entry] = []
    pathless = []
    groups: dict[str, tuple[Split, int]] = {}
    for done, (line, cells) in enumerate(table.rows):
        if done % 1000 == 0:
            progress(f"Reading {source.name}", done)
        if done >= limits.MAX_IMAGES:
            raise too_many_files(source)
        path, label, word, typed = (table.cell(cells, column.name) for column in _COLUMNS)
        if not path:
            pathless.append(str(line))
            continue
        if _is_leftover(path):
            continue
        split, group = split_named(word), typed and (plain_number(typed) or _tidy(typed).casefold())
        if word and not split:
            raise UserError(
                f'{source.name}, line {line} has the split "{printable(word)}"; '
                "write train, val or test, or leave it empty."
            )
        if group and split and groups.setdefault(group, (split, line))[0] != split:
            raise UserError(
                f'{source.name} has the group "{printable(typed)}" in {groups[group][0]} (line '
                f"{groups[group][1]}) and in {split} (line {line}); give it one split, or drop that column."
            )
        rows.append(Entry(path, _tidy(label), split, group))
    if not rows:
        raise UserError(f"{source.name} lists no images; add a row with a path and a label for each.")
    return rows, [f"Rows without a path are left out: line {some(pathless)}."] if pathless else []


def _unnamed_columns(cells: list[str]) -> list[str] | None:
    if not is_image_name(cells[0]):
        return None
    if len(cells) == 2:
        return ["path", "label"]
    return ["path", "label", "split"] if len(cells) == 3 and split_named(cells[2]) else None


def _is_leftover(path: str) -> bool:
    """A manifest written by `find` lists `.DS_Store` too, but may well point into `~/.cache`."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return is_junk(name) or "__MACOSX" in path or ".ipynb_checkpoints" in path


def _tidy(cell: str) -> str:
    return sys.intern(composed(" ".join(cell.split())))  # a label repeats on thousands of rows
