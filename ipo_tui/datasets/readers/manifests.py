"""Reads a manifest: a table that gives images their labels, and optionally splits and groups."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ipo_tui.datasets.catalog import NO_HINTS, Catalog, Entry, Hints, Split, split_named
from ipo_tui.datasets.files import is_image_name, is_junk
from ipo_tui.datasets.labels import combined_labels, means_no_label, one_spelling
from ipo_tui.datasets.readers import columns
from ipo_tui.datasets.readers.grids import SEVERAL, Grid, NotAManifest, read_text_grid
from ipo_tui.datasets.readers.locator import Disk, none_found
from ipo_tui.datasets.readers.records import read_json_grid, read_parquet_grid
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import composed, loose, natural, plain_number, printable, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.text import one_line

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet")
_LIST = re.compile(r"""(?:\{\s*"\w+"\s*:\s*)?\[\s*((?:"[^"]*"|'[^']*'|[-\d\s,])*)\]\s*\}?""")
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|(-?\d+)""")


@dataclass(frozen=True)
class Manifest:
    source: Path
    entries: list[Entry]  # of the files that exist; a label may be empty, or several
    skipped: list[Skipped]
    warnings: list[str]
    labels: columns.LabelColumns


def read_manifest(source: Path, progress: Progress, hints: Hints = NO_HINTS) -> Catalog:
    return catalog_of(
        source.stem, source.parent, [load_manifest(source, Disk(source.parent), progress, hints)]
    )


def load_manifest(
    source: Path, disk: Disk, progress: Progress, hints: Hints, split: Split | None = None
) -> Manifest:
    """`split` is the one that the file is named for, and tells where to look for its images."""
    grid = _read_grid(source, progress, hints)
    image, locator = columns.image_column(source, grid, disk, hints)
    if grid.header_line and (is_image_name(grid.header[image]) or locator.find(grid.header[image], split)):
        grid = grid.without_header()
    places = image, columns.split_column(source, grid), columns.group_column(source, grid)
    labels = columns.label_columns(source, grid, places, hints)
    entries, skipped = [], []
    for done, row in enumerate(_rows(source, grid, labels, *places)):
        if done % 1000 == 0:
            progress("Finding files", done, max(done, len(grid.rows)))
        if path := locator.find(row.path, row.split or split, row.label):
            entries.append(row if path == row.path else row._replace(path=path))
        else:
            skipped.append(Skipped(row.path, "no such file"))
    if not entries:
        raise NotAManifest(str(none_found(source, grid.header[image])))
    if not any(entry.label for entry in entries):
        raise columns.NoLabelColumn(f"No image in {source.name} has a label; fill in its label column.")
    warnings = list(grid.warnings)
    if pathless := [str(line) for line, cells in grid.rows if not cells[image]]:
        warnings.append(f"Rows without a path are left out: {grid.unit} {some(pathless)}.")
    if locator.moved:
        warnings.append(f"The paths in {source.name} are from elsewhere: {locator.moved}.")
    if loose(labels.names[0]).endswith("tags") and any(" " in entry.label for entry in entries):
        warnings.append("Tags that only a space separates are read as one label.")
    if places[1] is None and (unread := columns.unread_splits(grid, [*places, *labels.places])):
        warnings.append(
            f"{some(unread)} is not read as the split; for that, give a column with train, val or test."
        )
    if len(labels.places) > 1 and any(SEVERAL in entry.label for entry in entries):
        warnings.append(
            f"Each of the columns {some(labels.names)} is taken for a class; "
            "if one holds all the labels, give --label-column."
        )
    if labels.guessed:
        warnings.append(
            f'The labels are taken from the column "{labels.names[0]}"; --label-column changes that.'
        )
    return Manifest(source, entries, skipped, warnings, labels)


def catalog_of(name: str, root: Path, manifests: Sequence[Manifest]) -> Catalog:
    entries = [entry for each in manifests for entry in each.entries]
    skipped = [item for each in manifests for item in each.skipped]
    faults = _label_faults({entry.label for entry in entries})
    spelled, warnings = one_spelling({(e.label, e.split) for e in entries if e.label not in faults})
    first: dict[str, Entry] = {}
    reasons = {entry.path: faults[entry.label] for entry in entries if SEVERAL in entry.label}
    usable = dict.fromkeys(
        entry if spelled[entry.label] == entry.label else entry._replace(label=spelled[entry.label])
        for entry in entries
        if entry.label not in faults
    )
    for entry in usable:
        other = first.setdefault(entry.path, entry)
        if (other.label, other.group) != (entry.label, entry.group):
            reasons[entry.path] = "listed with two labels or groups"
    reasons |= {e.path: faults[e.label] for e in entries if e.label in faults and e.path not in first}
    kept = [entry for entry in usable if entry.path not in reasons]
    skipped += (Skipped(*each) for each in reasons.items())
    if not kept:
        path, reason = next(iter(reasons.items()))
        raise UserError(
            f"No image in {manifests[0].source.name} has exactly one label ({printable(path)}: {reason}); "
            "give each image one, or choose another column with --label-column."
        )
    labels = sorted({entry.label for entry in kept}, key=natural)
    warnings = [*dict.fromkeys(text for each in manifests for text in each.warnings), *warnings]
    return Catalog(name, root, labels, kept, skipped, warnings)


def _read_grid(source: Path, progress: Progress, hints: Hints) -> Grid:
    suffix = source.suffix.lower()
    if suffix == ".parquet":
        return read_parquet_grid(source, progress)
    if "json" in suffix:
        return read_json_grid(source, progress)
    return read_text_grid(source, partial(columns.known_names, hints=hints), progress)


def _rows(
    source: Path, grid: Grid, labels: columns.LabelColumns, image: int, splits: int | None, groups: int | None
) -> Iterator[Entry]:
    sides: dict[str, tuple[Split, int]] = {}
    label_in = cache(_label)  # a label repeats on thousands of rows
    for line, cells in grid.rows:
        word, typed = ("" if place is None else cells[place] for place in (splits, groups))
        split, group = split_named(word), typed and (plain_number(typed) or _tidy(typed).casefold())
        paths = [path for path in cells[image].split(SEVERAL) if path and not _is_leftover(path)]
        if paths and word and not split:
            raise UserError(
                f'{source.name}, {grid.unit} {line} has the split "{printable(word)}"; '
                "write train, val or test, or leave it empty."
            )
        if paths and group and split and sides.setdefault(group, (split, line))[0] != split:
            raise UserError(
                f'{source.name} has the group "{printable(typed)}" in {sides[group][0]} ({grid.unit} '
                f"{sides[group][1]}) and in {split} ({grid.unit} {line}); "
                "give it one split, or drop that column."
            )
        for path in paths:
            yield Entry(path, label_in(labels.of(cells)), split, group)


def _label(cell: str) -> str:
    """A cell may hold a list, as `['cat']` or `{"choices": ["cat", "dog"]}`."""
    if listed := _LIST.fullmatch(cell):
        cell = SEVERAL.join(dict.fromkeys(map("".join, _ITEM.findall(listed[1]))))
    return _tidy(cell)


def _label_faults(labels: set[str]) -> dict[str, str]:
    """Why each label that makes no class does not."""
    faults = dict.fromkeys(combined_labels(labels) | {x for x in labels if SEVERAL in x}, "several labels")
    return (
        faults
        | {x: f'no label, only "{printable(x)}"' for x in labels if means_no_label(x)}
        | {"": "no label"}
    )


def _is_leftover(path: str) -> bool:
    """A manifest written by `find` lists `.DS_Store` too, but may well point into `~/.cache`."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return is_junk(name) or "__MACOSX" in path or ".ipynb_checkpoints" in path


def _tidy(cell: str) -> str:
    return sys.intern(composed(SEVERAL.join(map(one_line, cell.split(SEVERAL)))))
