"""Reads a manifest: a table that gives images their labels, and optionally splits and groups."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ipo_tui.datasets.catalog import NO_HINTS, Catalog, Entry, Hints, Split
from ipo_tui.datasets.files import is_image_name, is_junk
from ipo_tui.datasets.labels import combined_labels, label_key, means_no_label, one_spelling, spaced_lists
from ipo_tui.datasets.readers import columns
from ipo_tui.datasets.readers.boxes import Boxes, has_box_columns, holds_boxes
from ipo_tui.datasets.readers.grids import SEVERAL, Grid, read_text_grid
from ipo_tui.datasets.readers.locator import Disk, Locator, is_address, none_found
from ipo_tui.datasets.readers.objects import Clues, merged
from ipo_tui.datasets.readers.records import read_json_grid, read_parquet_grid
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import composed, natural, plain_number, printable, some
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
    clues: Clues


def read_manifest(source: Path, progress: Progress, hints: Hints = NO_HINTS) -> Catalog:
    manifest = load_manifest(source, Disk(source.parent), progress, hints)
    return catalog_of(source.stem, source.parent, [manifest], hints)


def located_grid(
    source: Path, disk: Disk, progress: Progress, hints: Hints, split: Split | None
) -> tuple[Grid, int, Locator]:
    """A table, its column of images, and what finds those."""
    if source.suffix.lower() == ".txt" and holds_boxes(source):
        raise Boxes(source.name)
    grid = _read_grid(source, progress, hints)
    image, locator = columns.image_column(source, grid, disk, hints)
    if grid.header_line and (is_image_name(grid.header[image]) or locator.find(grid.header[image], split)):
        grid = grid.without_header()
    return grid, image, locator


def load_manifest(
    source: Path, disk: Disk, progress: Progress, hints: Hints, split: Split | None = None
) -> Manifest:
    """`split` is the one that the file is named for, and tells where to look for its images."""
    grid, image, locator = located_grid(source, disk, progress, hints, split)
    splits, group = columns.split_column(source, grid, hints), columns.group_column(source, grid)
    boxed = has_box_columns(grid.header) and not hints.label_column
    try:
        labels = columns.label_columns(source, grid, [image, *splits.places, group], hints)
    except UserError:
        if boxed:
            raise Boxes(source.name, is_table=True) from None
        raise
    group = None if group in labels.places else group
    objects = columns.object_columns(grid, [image, *splits.places, *labels.places]) if group is None else []
    clues: Clues = {grid.header[place]: {} for place in objects}
    entries, skipped = [], []
    for done, (row, cells) in enumerate(_rows(source, grid, labels, image, splits, group)):
        if done % 1000 == 0:
            progress("Finding files", done, max(done, len(grid.rows)))
        if path := locator.find(row.path, row.split or split, row.label):
            entries.append(row if path == row.path else row._replace(path=path))
            for place in objects:
                clues[grid.header[place]][path] = cells[place]
        else:
            skipped.append(Skipped(row.path, "not downloaded" if is_address(row.path) else "no such file"))
    if not entries:
        raise none_found(source, grid.header[image])
    if boxed and (has_box_columns(labels.names) or _has_several_labels(entries)):
        raise Boxes(source.name, is_table=True)
    if not any(entry.label for entry in entries):
        raise columns.NoLabelColumn(f"No image in {source.name} has a label; fill in its label column.")
    warnings = list(grid.warnings)
    if pathless := [str(line) for line, cells in grid.rows if not cells[image]]:
        warnings.append(f"Rows without a path are left out: {grid.unit} {some(pathless)}.")
    if locator.moved:
        warnings.append(f"The paths in {source.name} are from elsewhere: {locator.moved}.")
    if len(labels.places) > 1 and any(SEVERAL in e.label != columns.UNCERTAIN for e in entries):
        warnings.append(
            f"Each of the columns {some(labels.names)} is taken for a class; "
            "if one holds all the labels, give --label-column."
        )
    if labels.guessed:
        warnings.append(
            f'The labels are taken from the column "{labels.names[0]}"; --label-column changes that.'
        )
    return Manifest(source, entries, skipped, warnings, labels, clues)


def catalog_of(name: str, root: Path, manifests: Sequence[Manifest], hints: Hints) -> Catalog:
    entries = [entry for each in manifests for entry in each.entries]
    skipped = [item for each in manifests for item in each.skipped]
    faults = _label_faults(Counter(entry.label for entry in entries), manifests[0].labels.names[0], hints)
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
    return Catalog(name, root, labels, kept, skipped, warnings, clues=merged([x.clues for x in manifests]))


def _read_grid(source: Path, progress: Progress, hints: Hints) -> Grid:
    suffix = source.suffix.lower()
    if suffix == ".parquet":
        return read_parquet_grid(source, progress)
    if "json" in suffix:
        return read_json_grid(source, progress)
    return read_text_grid(source, partial(columns.known_names, hints=hints), progress)


def _has_several_labels(entries: Sequence[Entry]) -> bool:
    """Whether any image has."""
    pairs = {(entry.path, entry.label) for entry in entries}
    return len(dict(pairs)) < len(pairs) or any(SEVERAL in label for _, label in pairs)


def _rows(
    source: Path,
    grid: Grid,
    labels: columns.LabelColumns,
    image: int,
    splits: columns.SplitColumns,
    groups: int | None,
) -> Iterator[tuple[Entry, list[str]]]:
    """Each image that the table names, with the cells of its row."""
    sides: dict[str, tuple[Split, int]] = {}
    label_in = cache(_label)  # a label repeats on thousands of rows
    cancelled = grid.header.index("was_cancelled") if "was_cancelled" in grid.header else None
    for line, cells in grid.rows:
        paths = [path for path in cells[image].split(SEVERAL) if path and not _is_leftover(path)]
        if not paths:
            continue
        typed = "" if groups is None or means_no_label(cells[groups]) else cells[groups]
        group = typed and (plain_number(typed) or _tidy(typed).casefold())
        split = splits.of(cells, f"{source.name}, {grid.unit} {line}")
        if group and split and sides.setdefault(group, (split, line))[0] != split:
            raise UserError(
                f'{source.name} has the group "{printable(typed)}" in {sides[group][0]} ({grid.unit} '
                f"{sides[group][1]}) and in {split} ({grid.unit} {line}); "
                "give it one split, or drop that column."
            )
        is_cancelled = cancelled is not None and cells[cancelled].lower() in ("true", "1")
        for path in paths:
            yield Entry(path, "" if is_cancelled else label_in(labels.of(cells)), split, group), cells


def _label(cell: str) -> str:
    """A cell may hold a list, as `['cat']` or `{"choices": ["cat", "dog"]}`."""
    if listed := _LIST.fullmatch(cell):
        cell = SEVERAL.join(dict.fromkeys(map("".join, _ITEM.findall(listed[1]))))
    return _tidy(cell)


def _label_faults(counts: Counter[str], column: str, hints: Hints) -> dict[str, str]:
    """Why each label that makes no class does not. Any that `--classes` lists makes one."""
    faults = dict.fromkeys(combined_labels(counts) | spaced_lists(counts, column), "several labels")
    faults |= {label: f'no label, only "{printable(label)}"' for label in counts if means_no_label(label)}
    return (
        {label: fault for label, fault in faults.items() if label_key(label) not in hints.labels}
        | {label: "several labels" for label in counts if SEVERAL in label}
        | {columns.UNCERTAIN: "a class is marked as uncertain, such as by -1.0", "": "no label"}
    )


def _is_leftover(path: str) -> bool:
    """A manifest written by `find` lists `.DS_Store` too, but may well point into `~/.cache`."""
    *folders, name = path.replace("\\", "/").split("/")
    hidden = (".ipynb_checkpoints", ".Trash", ".@__thumb")
    return is_junk(name) or any(x.startswith(hidden) if x[:1] == "." else is_junk(x) for x in folders)


def _tidy(cell: str) -> str:
    return sys.intern(composed(SEVERAL.join(map(one_line, cell.split(SEVERAL)))))
