"""Finds the manifests in a folder, and reads them as one data set: a single one, or one for each split."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.catalog import Catalog, Hints, Split, split_in
from ipo_tui.datasets.files import ARCHIVES, SPREADSHEETS, is_junk
from ipo_tui.datasets.readers.boxes import Boxes
from ipo_tui.datasets.readers.columns import NoLabelColumn
from ipo_tui.datasets.readers.grids import NotAManifest
from ipo_tui.datasets.readers.locator import Disk, ImagesNotFound
from ipo_tui.datasets.readers.manifests import SUFFIXES, Manifest, catalog_of, load_manifest
from ipo_tui.datasets.readers.run_manifests import is_run_manifest, read_run_manifest
from ipo_tui.datasets.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_WRAPPERS = 8
_LISTS = re.compile("imagesets|splits?|lists?|meta(data)?|annotations?", re.IGNORECASE)
_MOST_IN_A_FOLDER = 16  # more are notes on single images, or shards
_UNREAD = (*SPREADSHEETS, *ARCHIVES, ".mat")
_NO_MANIFEST = re.compile(
    r"readme|licen[sc]e|.*submission", re.IGNORECASE
)  # a sample submission has dummy labels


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
    """Where the tables of a data set may be: in its top folders, or one further down."""
    tops = top_folders(folder)
    return tops + _children(tops[-1])[0]


def list_folders(folder: Path, others: Collection[str] = ()) -> list[Path]:
    """Where lists of its images may be: also in `ImageSets/Main`, but in no folder named in `others`."""
    near = [each for each in near_folders(folder) if each == folder or each.name not in others]
    return near + [inner for each in near if _LISTS.fullmatch(each.name) for inner in _children(each)[0]]


def unread_in(folders: list[Path]) -> list[Path]:
    """Spreadsheets, MATLAB files and archives, but for those with their unpacked or CSV form beside them."""
    found: list[Path] = []
    for folder in folders:
        inside, files = _children(folder)
        opened = {each.name.partition(".")[0] for each in (*inside, *tables_in([folder]))}
        found += (
            x for x in files if x.name.lower().endswith(_UNREAD) and x.name.partition(".")[0] not in opened
        )
    return found


def read_manifests(folder: Path, progress: Progress, hints: Hints, imageless: bool = False) -> Catalog | None:
    """None if the folder has no manifest. Files that label no images are passed over, if another does.

    So is the manifest of a run, which may have been exported beside the table that the run was made from.
    In a folder that is `imageless`, any file that lists images is meant as the manifest.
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
    """Text and JSON files are as often notes and settings."""
    return (
        file.suffix.lower() not in (".txt", ".json")
        or bool(split_in(file.stem))
        or "label" in file.stem.lower()
    )


def _joined(folder: Path, manifests: list[Manifest]) -> list[Manifest]:
    """Each with its split. Of exports that say the same in two formats, one.

    A table of all images is left out where those of the splits say the same.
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
    """Its folders, and the files that may be tables or hold some."""
    _, folders, files = next(os.walk(folder), ("", [], []))
    files = [name for name in files if name.lower().endswith((*SUFFIXES, *_UNREAD))]
    inside, tables = (
        [folder / name for name in sorted(names) if not is_junk(name)] for names in (folders, files)
    )
    return inside, tables
