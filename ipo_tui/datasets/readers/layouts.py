"""Tells which layout a data set has, and reads it into a catalog."""

from contextlib import suppress
from pathlib import Path

from ipo_tui.datasets import limits
from ipo_tui.datasets.catalog import NO_HINTS, Catalog, Hints, split_in, words_of
from ipo_tui.datasets.files import existing
from ipo_tui.datasets.labels import is_doubtful, label_key
from ipo_tui.datasets.readers import manifests
from ipo_tui.datasets.readers.coop import has_coop_form, is_split_file, read_coop
from ipo_tui.datasets.readers.folder_tree import are_batches
from ipo_tui.datasets.readers.folders import NoClassFolders, read_folders
from ipo_tui.datasets.readers.grids import NotAManifest
from ipo_tui.datasets.readers.manifest_folders import read_manifests, tables_in, top_folders
from ipo_tui.datasets.readers.mask_layouts import is_mask_folder
from ipo_tui.datasets.readers.text_indexes import read_indexed
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_WANTED = "a folder of class folders, a table of labels in CSV, JSON or Parquet, or a CoOp split file"


def read_catalog(
    dataset: str, progress: Progress, fewest_classes: int = 2, hints: Hints = NO_HINTS
) -> Catalog:
    path = existing(dataset, _WANTED)
    if path.is_dir():
        catalog = _read_folder(path, progress, fewest_classes, hints)
    else:
        catalog = _read_file(path, progress, hints)
    classes = counted(len(catalog.labels), "class")
    if len(catalog.labels) < fewest_classes:
        found = f"{classes}, {some(catalog.labels)}" if catalog.labels else "no usable images"
        raise UserError(f"{path} has {found}; give images of two classes or more.")
    if len(catalog.labels) > limits.MAX_CLASSES:
        raise UserError(f"{path} has {classes}, over the limit of {limits.MAX_CLASSES:,}; give a part of it.")
    return catalog


def _read_file(path: Path, progress: Progress, hints: Hints) -> Catalog:
    suffix = path.suffix.lower()
    if suffix == ".json" and has_coop_form(path):
        return read_coop(path, progress)
    if suffix in manifests.SUFFIXES:
        return manifests.read_manifest(path, progress, hints)
    if suffix in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise UserError(f"{path.name} is an archive; unpack it and give the folder.")
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UserError(f'{path.name} is a spreadsheet; save it as "CSV UTF-8" and give that file.')
    raise UserError(f"{path.name} is no data set; give {_WANTED}.")


def _are_stores(folders: list[str]) -> bool:
    """Whether they only hold the images, as `skin_images_1` and `skin_images_2` do."""
    numbered = len(folders) > 1 and are_batches(folders) and any(map(is_doubtful, words_of(folders[0])))
    return numbered or all(map(is_doubtful, folders))


def _read_folder(folder: Path, progress: Progress, fewest_classes: int, hints: Hints) -> Catalog:
    tables = tables_in(top_folders(folder))
    split_files = [file for file in tables if is_split_file(file.name)]
    if len(split_files) > 1:
        names = some([str(file.relative_to(folder)) for file in split_files])
        raise UserError(f"{folder} holds {names}, and each may list the images; give the one to use.")
    if split_files:
        return read_coop(split_files[0], progress)
    if indexed := read_indexed(folder, progress):
        return indexed
    if hints.names_columns and (listed := read_manifests(folder, progress, hints)):
        return listed
    try:
        catalog = read_folders(folder, progress, fewest_classes, hints)
    except NoClassFolders:
        if listed := read_manifests(folder, progress, hints):
            return listed
        raise
    if _are_stores(catalog.labels) and hints.labels.isdisjoint(map(label_key, catalog.labels)):
        with suppress(NotAManifest):
            if listed := read_manifests(folder, progress, hints):
                listed.warnings.append(f"Labels come from a table, not from {some(catalog.labels)}.")
                return listed
    if any(map(is_mask_folder, catalog.labels)):
        catalog.warnings.append(
            "A class folder is named like one of masks; for those, add --kind segmentation."
        )
    if hints.names_columns:
        catalog.warnings.append("The data has no table, so --image-column and --label-column do nothing.")
    if names := some([table.name for table in tables if table.suffix != ".txt" or split_in(table.stem)]):
        catalog.warnings.append(f"Labels come from the folders, not from {names}; give a manifest to use it.")
    return catalog
