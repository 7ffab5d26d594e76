"""Manifests: tables that give images their labels, splits and groups, alone or several in a folder."""

import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, compress
from pathlib import Path

from ipo_tui.data.catalog import NO_HINTS, Catalog, CatalogEntry, Hints, Split, TagNames, split_in
from ipo_tui.data.files import ARCHIVES, SPREADSHEETS, is_image_name, is_junk
from ipo_tui.data.labels import combined_labels, label_key, means_no_label, one_spelling, spaced_lists
from ipo_tui.data.readers import columns
from ipo_tui.data.readers.boxes import Boxes, Cropper, box_columns, has_box_columns, holds_boxes
from ipo_tui.data.readers.columns import NoLabelColumn
from ipo_tui.data.readers.grids import SEVERAL, Grid, NotAManifest, read_text_grid
from ipo_tui.data.readers.locator import Disk, ImagesNotFound, Locator, is_address, none_found
from ipo_tui.data.readers.objects import Clues, merged
from ipo_tui.data.readers.records import read_json_grid, read_parquet_grid
from ipo_tui.data.readers.run_manifests import is_run_manifest, read_run_manifest
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import composed, counted, natural, plain_number, printable, some
from ipo_tui.data.tags import are_tags, listed_tags, separator_of, with_tags
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import BETWEEN_TAGS
from ipo_tui.prompts.text import one_line

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet")
_LIST = re.compile(r"""(?:\{\s*"\w+"\s*:\s*)?\[\s*((?:"[^"]*"|'[^']*'|[-\d\s,])*)\]\s*\}?""")
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|(-?\d+)""")

_WRAPPERS = 8
_LISTS = re.compile("imagesets|splits?|lists?|meta(data)?|annotations?", re.IGNORECASE)
_MOST_IN_A_FOLDER = 16  # files of one suffix; more are notes on single images, or shards
_UNREAD = (*SPREADSHEETS, *ARCHIVES, ".mat")
# A sample submission has dummy labels.
_NO_MANIFEST = re.compile(r"readme|licen[sc]e|.*submission", re.IGNORECASE)


@dataclass(frozen=True)
class Manifest:
    source: Path
    entries: list[CatalogEntry]  # of the files that exist; a label may be empty, or several
    skipped: list[Skipped]
    warnings: list[str]
    labels: columns.LabelColumns
    clues: Clues


def read_manifest(source: Path, progress: Progress, hints: Hints = NO_HINTS) -> Catalog:
    """The catalog of one table."""
    manifest = load_manifest(source, Disk(source.parent), progress, hints)
    return catalog_of(source.stem, source.parent, [manifest], hints)


def located_grid(
    source: Path, disk: Disk, progress: Progress, hints: Hints, split: Split | None
) -> tuple[Grid, int, Locator]:
    """A table's grid, its column of images, and the locator of those images."""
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
    """Reads one table. `split`, from the file's name, tells where to look for its images."""
    grid, image, locator = located_grid(source, disk, progress, hints, split)
    splits, group = columns.split_column(source, grid, hints), columns.group_column(source, grid)
    boxes = box_columns(grid)
    boxed = (
        not boxes and has_box_columns(grid.header) and not hints.label_column
    )  # in a form that is not read
    taken = [image, *splits.places, *(boxes.places if boxes else ())]
    try:
        labels = columns.label_columns(source, grid, [*taken, group], hints)
    except UserError:
        if boxed:
            raise Boxes(source.name, is_table=True) from None
        raise
    group = None if group in labels.places else group
    objects = columns.object_columns(grid, [*taken, *labels.places]) if group is None else []
    entries, rows, skipped = [], [], []
    for done, (row, cells) in enumerate(_rows(source, grid, labels, image, splits, group)):
        if done % 1000 == 0:
            progress("Finding files", done, max(done, len(grid.rows)))
        if path := locator.find(row.path, row.split or split, row.label):
            entries.append(row if path == row.path else row._replace(path=path))
            rows.append(cells)
        else:
            skipped.append(Skipped(row.path, "not downloaded" if is_address(row.path) else "no such file"))
    if not entries:
        raise none_found(source, grid.header[image])
    if boxed and (has_box_columns(labels.names) or _has_several_labels(entries)):
        raise Boxes(source.name, is_table=True)
    if not any(entry.label for entry in entries):
        raise columns.NoLabelColumn(f"No image in {source.name} has a label; fill in its label column.")
    warnings = list(grid.warnings)
    if boxes and not (hints.label_column and _labels_whole_images(entries)):
        cropper = Cropper(disk.root)
        crops = cropper.paths(boxes, [each.path for each in entries], rows)
        entries = [each._replace(path=crop) for each, crop in zip(entries, crops, strict=True) if crop]
        rows, skipped = list(compress(rows, crops)), skipped + cropper.skipped
        if not entries:
            raise UserError(
                f"No box in {source.name} can be used ({skipped[-1].path}: {skipped[-1].reason})."
            )
        names = some([grid.header[place] for place in boxes.places])
        warnings.append(f"Each box in {names} is taken for an image. For whole images, drop these columns.")
    clues: Clues = {
        grid.header[place]: {entry.path: cells[place] for entry, cells in zip(entries, rows, strict=True)}
        for place in objects
    }
    if pathless := [str(line) for line, cells in grid.rows if not cells[image]]:
        warnings.append(f"Rows without a path are left out: {grid.unit} {some(pathless)}.")
    if locator.moved:
        warnings.append(f"The paths in {source.name} are from elsewhere: {locator.moved}.")
    if len(labels.places) > 1 and any(SEVERAL in e.label.partition(columns.UNCERTAIN)[0] for e in entries):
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
    """The catalog of the tables together. Unless their labels are tags, an image needs exactly one."""
    entries = [entry for each in manifests for entry in each.entries]
    skipped = [item for each in manifests for item in each.skipped]
    notes = [*dict.fromkeys(text for each in manifests for text in each.warnings)]
    clues, tags = merged([each.clues for each in manifests]), _tags(manifests, hints)
    several = counted(count := sum(len(each.present) > 1 for each in tags.values()), "image")
    if hints.tags or (hints.tags is None and are_tags(tags.values())):
        notes.append(f"The labels are taken for tags, each present or absent: {several} with more than one.")
        return _of_tags(Catalog(name, root, [], entries, skipped, notes, clues=clues), tags)
    if count:
        advice = "; --metric map takes the labels for tags" if hints.tags is None else ""
        notes.append(f"Each image is taken to have one label, which leaves out {several} with more{advice}.")
    faults = _label_faults(Counter(entry.label for entry in entries), manifests[0].labels.names[0], hints)
    spelled, warnings = one_spelling({(e.label, e.split) for e in entries if e.label not in faults})
    first: dict[str, CatalogEntry] = {}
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
    return Catalog(name, root, labels, kept, skipped, notes + warnings, clues=clues)


def _tags(manifests: Sequence[Manifest], hints: Hints) -> dict[str, TagNames]:
    """Each image's labels read as tags, from all its rows. An empty cell says nothing, but empty flags do."""
    counts = Counter(x.label for each in manifests if not each.labels.places[1:] for x in each.entries)
    sign = separator_of(counts, manifests[0].labels.names[0], bool(hints.tags))

    @cache
    def read(label: str, flags: bool) -> TagNames | None:
        present, _, uncertain = (part.split(SEVERAL) for part in label.partition(columns.UNCERTAIN))
        if flags:
            return TagNames(
                *(tuple(x.replace(BETWEEN_TAGS, "/") for x in y if x) for y in (present, uncertain))
            )
        if sign and len(present) == 1 and label_key(label) not in hints.labels:
            present = label.split(sign)
        return TagNames(listed_tags(present, hints.labels)) if label and not means_no_label(label) else None

    found: dict[str, TagNames] = {}
    for each in manifests:
        for entry in each.entries:
            own = read(entry.label, len(each.labels.places) > 1)
            if own and found.setdefault(entry.path, own) != own:
                pairs = zip(found[entry.path], own, strict=True)
                found[entry.path] = TagNames(*(tuple(dict.fromkeys(a + b)) for a, b in pairs))
    return found


def _of_tags(rows: Catalog, tags: dict[str, TagNames]) -> Catalog:
    """The catalog of tags, from one with an entry for each row."""
    first = {each.path: each for each in reversed(rows.entries)}
    faults = {x.path: "listed with two splits or groups" for x in rows.entries if x[2:] != first[x.path][2:]}
    faults |= dict.fromkeys(first.keys() - tags.keys(), "no label")
    spelled, warnings = one_spelling({(x, None) for each in tags.values() for x in chain(*each)})
    names = {}
    for path, each in tags.items():
        present, uncertain = ({spelled[x] for x in own} for own in each)
        if path not in faults:
            names[path] = TagNames(tuple(sorted(present)), tuple(sorted(uncertain - present)))
    skipped = [*rows.skipped, *(Skipped(*each) for each in faults.items())]
    kept = replace(
        rows, entries=[first[x] for x in names], skipped=skipped, warnings=rows.warnings + warnings
    )
    return with_tags(kept, names)


def _read_grid(source: Path, progress: Progress, hints: Hints) -> Grid:
    suffix = source.suffix.lower()
    if suffix == ".parquet":
        return read_parquet_grid(source, progress)
    if "json" in suffix:
        return read_json_grid(source, progress)
    return read_text_grid(source, partial(columns.known_names, hints=hints), progress)


def _has_several_labels(entries: Sequence[CatalogEntry]) -> bool:
    """Whether any image has more than one label."""
    pairs = {(entry.path, entry.label) for entry in entries}
    return len(dict(pairs)) < len(pairs) or any(SEVERAL in label for _, label in pairs)


def _labels_whole_images(entries: Sequence[CatalogEntry]) -> bool:
    """Whether images have several rows, and the rows of each have the same label."""
    return len({entry.path for entry in entries}) < len(entries) and not _has_several_labels(entries)


def _rows(
    source: Path,
    grid: Grid,
    labels: columns.LabelColumns,
    image: int,
    splits: columns.SplitColumns,
    groups: int | None,
) -> Iterator[tuple[CatalogEntry, list[str]]]:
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
            yield CatalogEntry(path, "" if is_cancelled else label_in(labels.of(cells)), split, group), cells


def _label(cell: str) -> str:
    """A cell's label. The items of a list such as `['cat', 'dog']` are joined by `SEVERAL`."""
    if listed := _LIST.fullmatch(cell):
        cell = SEVERAL.join(dict.fromkeys(map("".join, _ITEM.findall(listed[1]))))
    return _tidy(cell)


def _label_faults(counts: Counter[str], column: str, hints: Hints) -> dict[str, str]:
    """For each label that makes no class, the reason. A label in `--classes` is always a class."""
    faults = dict.fromkeys(combined_labels(counts) | spaced_lists(counts, column), "several labels")
    faults |= {label: f'no label, only "{printable(label)}"' for label in counts if means_no_label(label)}
    return (
        {label: fault for label, fault in faults.items() if label_key(label) not in hints.labels}
        | {label: "several labels" for label in counts if SEVERAL in label}
        | {x: "a class is marked as uncertain, such as by -1.0" for x in counts if columns.UNCERTAIN in x}
        | {"": "no label"}
    )


def _is_leftover(path: str) -> bool:
    """Whether a path is junk such as `.DS_Store`. Other hidden folders, such as `~/.cache`, are fine."""
    *folders, name = path.replace("\\", "/").split("/")
    hidden = (".ipynb_checkpoints", ".Trash", ".@__thumb")
    return is_junk(name) or any(x.startswith(hidden) if x[:1] == "." else is_junk(x) for x in folders)


def _tidy(cell: str) -> str:
    return sys.intern(composed(SEVERAL.join(map(one_line, cell.split(SEVERAL)))))


def top_folders(folder: Path) -> list[Path]:
    """A folder, and those inside it that only wrap the data."""
    found = [folder]
    while len(found) < _WRAPPERS and len(inside := _children(found[-1])[0]) == 1:
        found += inside
    return found


def tables_in(folders: list[Path]) -> list[Path]:
    found: list[Path] = []
    for folder in folders:
        files = [file for file in _children(folder)[1] if not _NO_MANIFEST.match(file.name)]
        for suffix in SUFFIXES:
            alike = [file for file in files if file.suffix.lower() == suffix]
            many = len(alike) > _MOST_IN_A_FOLDER and suffix != ".parquet"
            found += (
                [x for x in alike if re.fullmatch(r"(train|val|test)\D{0,4}\d?\d?", x.stem)]
                if many
                else alike
            )
    return found


def near_folders(folder: Path) -> list[Path]:
    """The folders that may hold a data set's tables: its top folders, and one level below."""
    tops = top_folders(folder)
    return tops + _children(tops[-1])[0]


def list_folders(folder: Path, others: Collection[str] = ()) -> list[Path]:
    """The folders that may hold lists of images, such as `ImageSets/Main`, except those in `others`."""
    near = [each for each in near_folders(folder) if each == folder or each.name not in others]
    return near + [inner for each in near if _LISTS.fullmatch(each.name) for inner in _children(each)[0]]


def unread_in(folders: list[Path]) -> list[Path]:
    """The spreadsheets, MATLAB files and archives that have no unpacked or CSV form beside them."""
    found: list[Path] = []
    for folder in folders:
        inside, files = _children(folder)
        opened = {each.name.partition(".")[0] for each in (*inside, *tables_in([folder]))}
        found += (
            x for x in files if x.name.lower().endswith(_UNREAD) and x.name.partition(".")[0] not in opened
        )
    return found


def read_manifests(folder: Path, progress: Progress, hints: Hints, imageless: bool = False) -> Catalog | None:
    """The catalog of a folder's manifests, or None if it has none.

    If some file labels images, files that do not are passed over. So is a run's manifest, which may have been
    exported beside the run's own table. In an `imageless` folder, any file that lists images counts as meant
    to be the manifest.
    """
    disk = Disk(folder)
    manifests: list[Manifest] = []
    faults: dict[Path, NotAManifest] = {}
    tables = tables_in(near_folders(folder))
    exported = [file for file in tables if is_run_manifest(file)]
    for file in (each for each in tables if each not in exported):
        try:
            manifest = load_manifest(file, disk, progress, hints, split_of(file, folder))
        except NotAManifest as fault:
            faults[file] = fault
            continue
        # A number in a file of settings may happen to name an image.
        if _is_meant_as_manifest(file) or len(manifest.entries) > max(2, len(manifest.skipped)):
            manifests.append(manifest)
    if exported and not manifests:
        if exported[1:]:
            raise _rivals(folder, exported)
        return read_run_manifest(exported[0], progress)
    if not manifests:
        for error in faults.values():
            if imageless and isinstance(error, ImagesNotFound):
                raise error
        if meant := [file for file in faults if _is_meant_as_manifest(file) or hints.names_columns]:
            raise faults[meant[0]]
        if boxes := [error for error in faults.values() if isinstance(error, Boxes)]:
            raise boxes[0]
        return None
    unlabelled = [file for file, fault in faults.items() if isinstance(fault, NoLabelColumn)]
    if own := next(
        (each.labels.names for each in manifests if split_of(each.source, folder) == "train"), None
    ):
        unlabelled += [each.source for each in manifests if each.labels.guessed and each.labels.names != own]
    manifests = [each for each in manifests if each.source not in unlabelled]
    catalog = catalog_of(folder.resolve().name, folder, _joined(folder, manifests), hints)
    if unread := unlabelled + exported:
        catalog.warnings.append(f"No labels are taken from {_names(folder, unread)}.")
    catalog.warnings.extend(
        str(fault) for file, fault in faults.items() if file not in unlabelled and split_of(file, folder)
    )
    return catalog


def _is_meant_as_manifest(file: Path) -> bool:
    """Whether the name suggests a manifest. Text and JSON files are often notes or settings."""
    return (
        file.suffix.lower() not in (".txt", ".json")
        or bool(split_in(file.stem))
        or "label" in file.stem.lower()
    )


def _joined(folder: Path, manifests: list[Manifest]) -> list[Manifest]:
    """The manifests to use, with the splits of their file names.

    Of two formats with the same rows, one is used. A table of all images is left out if the splits' tables
    have the same rows.
    """
    parts = [each for each in manifests if split_of(each.source, folder) and not _is_trainval(each)]
    covered = {entry[:2] for each in parts for entry in each.entries}
    if len({split_of(each.source, folder) for each in parts}) > 1:
        manifests = [x for x in manifests if x in parts or not covered >= {entry[:2] for entry in x.entries}]
    by_split: dict[Split | None, list[Manifest]] = {}
    for each in manifests:
        others = by_split.setdefault(split_of(each.source, folder), [])
        if all(set(each.entries) != set(other.entries) for other in others):
            others.append(each)
    kept = [each for alike in by_split.values() for each in alike]
    rivals = any(len({_without_shard(each.source) for each in alike}) > 1 for alike in by_split.values())
    if rivals or (None in by_split and len(by_split) > 1):
        raise _rivals(folder, [each.source for each in kept])
    if len(by_split) == 1:
        return kept
    return [
        replace(each, entries=[entry._replace(split=entry.split or split) for entry in each.entries])
        for split, alike in by_split.items()
        for each in alike
    ]


def _rivals(folder: Path, files: list[Path]) -> UserError:
    return UserError(
        f"{folder} holds {_names(folder, files)}, and each may list the images; give the one to use."
    )


def _is_trainval(manifest: Manifest) -> bool:
    return "trainval" in manifest.source.stem.lower()


def split_of(file: Path, folder: Path) -> Split | None:
    return split_in(file.stem) or (split_in(file.parent.name) if file.parent != folder else None)


def _without_shard(file: Path) -> Path:
    return (
        file.with_name(re.sub(r"\d+(-of-\d+.*)?$", "", file.stem) + "_")
        if file.suffix == ".parquet"
        else file
    )


def _names(folder: Path, files: list[Path]) -> str:
    return some([str(file.relative_to(folder)) for file in files])


def _children(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's subfolders, and its files that may be tables or contain tables."""
    _, folders, files = next(os.walk(folder), ("", [], []))
    files = [name for name in files if name.lower().endswith((*SUFFIXES, *_UNREAD))]
    inside, tables = (
        [folder / name for name in sorted(names) if not is_junk(name)] for names in (folders, files)
    )
    return inside, tables
