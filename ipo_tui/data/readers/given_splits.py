"""Finds the split that data brings apart from its labels: in its paths, or in lists beside them.

A table beside class folders may also say which object each image shows.
"""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from ipo_tui.data.catalog import NO_HINTS, Catalog, CatalogEntry, Split, split_in
from ipo_tui.data.crops import file_of, is_crop
from ipo_tui.data.files import is_image_name
from ipo_tui.data.labels import label_key
from ipo_tui.data.readers import columns
from ipo_tui.data.readers.grids import SEVERAL, Grid, NotAManifest
from ipo_tui.data.readers.locator import Disk, Locator
from ipo_tui.data.readers.manifests import located_grid, split_of
from ipo_tui.data.readers.objects import Clues, merged
from ipo_tui.data.readers.unpacked import holds_images
from ipo_tui.data.spelling import natural, some
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_ORDER: tuple[Split, ...] = ("train", "val", "test")  # a later list overrides an earlier, such as `trainval`


class SideTable(NamedTuple):
    source: Path
    splits: dict[str, Split]  # by the path of a catalog's entry
    clues: Clues


class _ListedImage(msgspec.Struct):
    file_name: str


class _Coco(msgspec.Struct):
    images: list[_ListedImage]
    annotations: msgspec.Raw


def has_split(catalog: Catalog) -> bool:
    return any(entry.split in ("val", "test") for entry in catalog.entries)


def side_tables(catalog: Catalog, files: Sequence[Path], progress: Progress) -> list[SideTable]:
    """What each file says of the catalog's images. A file that names none of them is passed over."""
    known, disk, tables = {_file(entry) for entry in catalog.entries}, Disk(catalog.root), []
    for file in files:
        if file.name == "train_test_split.txt" and file.with_name("images.txt").is_file():
            tables.append(_cub(file, known))
            continue
        if holds_images(file):
            continue
        own, gives_split = split_of(file, catalog.root), is_split_list(file, catalog.root)
        try:
            grid, image, locator = _coco(file, disk) or located_grid(file, disk, progress, NO_HINTS, own)
            gives_split = True  # until its columns are known
            split = columns.split_column(file, grid, NO_HINTS)
            gives_split = bool(own or split.places)
            tables.append(_side_table(file, grid, image, locator, split, own, known))
        except NotAManifest:
            continue
        except UserError:  # a fault stops the run only if the split would be lost
            if gives_split and not has_split(catalog):
                raise
    return tables


def is_split_list(file: Path, folder: Path) -> bool:
    """Whether the name of the file, or of its folder, suggests a list of a split."""
    return bool(split_of(file, folder)) or any(word in file.stem.lower() for word in ("split", "partition"))


def with_given_split(catalog: Catalog, tables: Sequence[SideTable]) -> Catalog:
    """The catalog with the split that the tables or its paths give, unless it has a split.

    Images that no list names are for training.
    """
    if has_split(catalog):
        return catalog
    tables = _first_fold([table for table in tables if table.splits])
    listed = {
        p: side for side in _ORDER for table in tables for p, own in table.splits.items() if own == side
    }
    entries = [entry._replace(split=listed.get(_file(entry), "train")) for entry in catalog.entries]
    if len({entry.split for entry in entries}) > 1:
        names = some([str(table.source.relative_to(catalog.root)) for table in tables])
        return replace(catalog, entries=entries, warnings=[*catalog.warnings, f"The split is from {names}."])
    for entries in _split_by_paths(catalog.entries):
        trained, held = ({e.label for e in entries if e.split in x} for x in (("train",), ("val", "test")))
        if trained & held:
            return replace(catalog, entries=entries)
    return catalog


def clues_in(tables: Sequence[SideTable]) -> Clues:
    return merged([table.clues for table in tables])


def _file(entry: CatalogEntry) -> str:
    """Lists name whole files, and a crop goes with its file."""
    return file_of(entry.path).as_posix() if is_crop(entry.path) else entry.path


def _side_table(
    file: Path,
    grid: Grid,
    image: int,
    locator: Locator,
    split: columns.SplitColumns,
    own: Split | None,
    known: set[str],
) -> SideTable:
    """The splits and clues of the `known` paths in a table. `own` is the split in the file's name."""
    objects = columns.object_columns(grid, [image, *split.places])
    if (group := columns.group_column(file, grid)) is not None:
        objects = [group]
    table = SideTable(file, {}, {grid.header[place]: {} for place in objects})
    if not (own or split.places or objects):
        return table
    label = _label_place(file, grid, [image, *split.places])
    for line, cells in grid.rows:
        side = split.of(cells, f"{file.name}, {grid.unit} {line}") or own
        for name in filter(None, cells[image].split(SEVERAL)):
            path = locator.find(name, side, "" if label is None else cells[label])
            if path in known and not _is_another_splits_id(name, path, side):
                if side:
                    table.splits[path] = side
                for place in objects:
                    table.clues[grid.header[place]][path] = cells[place]
    return table


def _label_place(file: Path, grid: Grid, taken: list[int]) -> int | None:
    """The label column, if any, which tells apart files of one name in several class folders."""
    with suppress(UserError):
        return columns.label_columns(file, grid, taken, NO_HINTS).places[0]
    return None


def _is_another_splits_id(name: str, path: str, side: Split | None) -> bool:
    """Whether a test id matched a file in `train/` only because both splits count from 1."""
    folders = set(map(split_in, path.split("/")[:-1]))
    return side == "test" and "train" in folders and "/" not in name and not is_image_name(name)


def _coco(file: Path, disk: Disk) -> tuple[Grid, int, Locator] | None:
    """The images of a file in COCO's form, as `located_grid` gives a table's."""
    if file.suffix.lower() != ".json":
        return None
    try:
        names = [each.file_name for each in msgspec.json.decode(read_text(file), type=_Coco).images]
    except (msgspec.DecodeError, RecursionError):
        return None
    grid = Grid(["path"], [(number, [name]) for number, name in enumerate(names, 1)], unit="record")
    return grid, 0, Locator(file, names, disk)


def _cub(file: Path, known: set[str]) -> SideTable:
    """Reads CUB's split: `images.txt` numbers the images, and `file` has 1 for each training image."""
    names, flags = (
        dict(line.strip().partition(" ")[::2] for line in read_text(each).splitlines())
        for each in (file.with_name("images.txt"), file)
    )
    sides: dict[str, Split] = {
        names[n]: "train" if x == "1" else "test" for n, x in flags.items() if n in names
    }
    tails = {path: "/".join(path.split("/")[-2:]) for path in known}
    return SideTable(file, {path: sides[tail] for path, tail in tails.items() if tail in sides}, {})


def _first_fold(tables: list[SideTable]) -> list[SideTable]:
    """The tables of the first fold, if `train1.txt`, `train2.txt` and so on each divide all images."""
    tables = sorted(tables, key=lambda table: natural(table.source.name))
    trained, tested = (
        {p for t in tables for p, own in t.splits.items() if own == x} for x in ("train", "test")
    )
    if trained.isdisjoint(tested):
        return tables
    first = {frozenset(table.splits.values()): table for table in reversed(tables)}
    return list(reversed(first.values()))


def _split_by_paths(entries: Sequence[CatalogEntry]) -> Iterator[list[CatalogEntry]]:
    """Yields the entries with the split that their folders name, then with that of their file names."""
    common = posixpath.commonprefix([entry.path for entry in entries]).rfind("/") + 1

    def in_folders(folder: str, label: str) -> Split | None:
        names = (name for name in folder.split("/") if split_in(name) and label_key(name) != label_key(label))
        return split_in(next(names, ""))

    places = [(entry.path[common:].rpartition("/")[0], entry.label) for entry in entries]
    splits = {place: in_folders(*place) for place in set(places)}
    if any(splits.values()):
        yield [e._replace(split=splits[place] or e.split) for e, place in zip(entries, places, strict=True)]
    if all(split_in(posixpath.basename(entry.path)) for entry in entries):
        yield [entry._replace(split=split_in(posixpath.basename(entry.path))) for entry in entries]
