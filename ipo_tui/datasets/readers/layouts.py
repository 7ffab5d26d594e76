"""Tells which layout a data set has, and reads it into a catalog."""

import os
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets import limits
from ipo_tui.datasets.catalog import Catalog
from ipo_tui.datasets.files import existing, is_junk
from ipo_tui.datasets.readers import manifests
from ipo_tui.datasets.readers.coop import is_split_file, read_coop
from ipo_tui.datasets.readers.folders import NoClassFolders, read_folders
from ipo_tui.datasets.readers.mask_layouts import is_mask_folder
from ipo_tui.datasets.readers.text_indexes import read_indexed
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_WANTED = "a folder of class folders, a CSV or TSV manifest, or a CoOp split file"
_WRAPPERS = 8


def read_catalog(dataset: str, progress: Progress, fewest_classes: int = 2) -> Catalog:
    path = existing(dataset, _WANTED)
    catalog = _read_folder(path, progress, fewest_classes) if path.is_dir() else _read_file(path, progress)
    classes = counted(len(catalog.labels), "class")
    if len(catalog.labels) < fewest_classes:
        found = f"{classes}, {some(catalog.labels)}" if catalog.labels else "no usable images"
        raise UserError(f"{path} has {found}; give images of two classes or more.")
    if len(catalog.labels) > limits.MAX_CLASSES:
        raise UserError(f"{path} has {classes}, over the limit of {limits.MAX_CLASSES:,}; give a part of it.")
    return catalog


def _read_file(path: Path, progress: Progress) -> Catalog:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_coop(path, progress)
    if suffix in (*manifests.SUFFIXES, ".txt"):
        return manifests.read_manifest(path, progress)
    if suffix in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise UserError(f"{path.name} is an archive; unpack it and give the folder.")
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UserError(f'{path.name} is a spreadsheet; save it as "CSV UTF-8" and give that file.')
    raise UserError(f"{path.name} is no data set; give {_WANTED}.")


def _read_folder(folder: Path, progress: Progress, fewest_classes: int) -> Catalog:
    files = _top_files(folder)
    split_files = [file for file in files if is_split_file(file.name)]
    if split_files:
        return read_coop(_only(folder, split_files), progress)
    if indexed := read_indexed(folder, progress):
        return indexed
    tables = [file for file in files if file.suffix.lower() in manifests.SUFFIXES]
    try:
        catalog = read_folders(folder, progress, fewest_classes)
    except NoClassFolders:
        if not tables:
            raise
        return replace(manifests.read_manifest(_only(folder, tables), progress), name=folder.resolve().name)
    if any(map(is_mask_folder, catalog.labels)):
        catalog.warnings.append(
            "A class folder is named like one of masks; for those, add --kind segmentation."
        )
    if tables:
        names = some([table.name for table in tables])
        catalog.warnings.append(f"Labels come from the folders, not from {names}; give a manifest to use it.")
    return catalog


def _top_files(folder: Path) -> list[Path]:
    """The files in a folder, and in those inside it that only wrap the data."""
    found: list[Path] = []
    for _ in range(_WRAPPERS):
        _, folders, files = next(os.walk(folder), ("", [], []))
        found += (folder / name for name in sorted(files) if name.lower().endswith((".json", ".csv", ".tsv")))
        folders = [name for name in folders if not is_junk(name)]
        if len(folders) != 1:
            break
        folder /= folders[0]
    return [file for file in found if not is_junk(file.name)]


def _only(folder: Path, files: list[Path]) -> Path:
    if len(files) > 1:
        names = some([str(file.relative_to(folder)) for file in files])
        raise UserError(f"{folder} holds {names}, and each may list the images; give the one to use.")
    return files[0]
