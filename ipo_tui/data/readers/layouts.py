"""Tells which layout a data set has, and reads it into a catalog."""

from contextlib import suppress
from pathlib import Path

from ipo_tui.data import limits
from ipo_tui.data.catalog import NO_HINTS, Catalog, Hints, split_in, words_of
from ipo_tui.data.files import ARCHIVES, SPREADSHEETS, existing, how_to_open
from ipo_tui.data.labels import is_doubtful, label_key
from ipo_tui.data.readers import manifests, unpacked
from ipo_tui.data.readers.annotations import labelled_crops, read_boxes
from ipo_tui.data.readers.boxes import Boxes, holds_boxes, refuse_boxes_in
from ipo_tui.data.readers.columns import NoLabelColumn
from ipo_tui.data.readers.coop import has_coop_form, index_of, is_split_file, read_coop, read_indexed
from ipo_tui.data.readers.folders import NoClassFolders, NoImages, are_batches, read_folders
from ipo_tui.data.readers.given_splits import (
    clues_in,
    has_split,
    is_split_list,
    side_tables,
    with_given_split,
)
from ipo_tui.data.readers.grids import NotAManifest
from ipo_tui.data.readers.locator import Disk
from ipo_tui.data.readers.manifests import (
    list_folders,
    near_folders,
    read_manifests,
    tables_in,
    top_folders,
    unread_in,
)
from ipo_tui.data.readers.masks import are_images_and_masks
from ipo_tui.data.readers.objects import grouped, merged
from ipo_tui.data.readers.run_manifests import is_run_manifest, read_run_manifest
from ipo_tui.data.spelling import counted, some
from ipo_tui.data.tags import with_tags
from ipo_tui.errors import UserError
from ipo_tui.kinds import TAGS
from ipo_tui.prompts.protocols import Progress, silent

_WANTED = "a folder of class folders, a table of labels in CSV, JSON or Parquet, or a CoOp split file"


def read_catalog(
    dataset: str, progress: Progress, fewest_classes: int = 2, hints: Hints = NO_HINTS
) -> Catalog:
    """The catalog of the folder or file at `dataset`. Raises `UserError` for no known layout."""
    path = existing(dataset, _WANTED)
    unpacked.release()
    try:
        if path.is_dir():
            catalog = _read_folder(path, progress, fewest_classes, hints)
        else:
            catalog = _read_file(path, progress, hints)
    except Boxes:
        if not (boxes := read_boxes(path, progress)):
            raise
        # Whoever gives one split's file means those images alone.
        tables = [] if path.is_file() and split_in(path.stem) else tables_in(list_folders(boxes.root))
        lists = [file for file in tables if file.suffix == ".txt" and not holds_boxes(file)]
        catalog = labelled_crops(boxes, lists, lambda whole: _completed(whole, [], progress))
    if hints.tags and catalog.kind is not TAGS:
        if catalog.run:
            raise UserError(f"{path.name} is the manifest of a run with one label an image, and has no tags.")
        catalog = with_tags(catalog)
    classes = counted(len(catalog.labels), "class")
    if len(catalog.labels) < fewest_classes:
        found = f"{classes}, {some(catalog.labels)}" if catalog.labels else "no usable images"
        raise UserError(f"{path} has {found}; give images of two classes or more.")
    if len(catalog.labels) > limits.MAX_CLASSES:
        raise UserError(f"{path} has {classes}, over the limit of {limits.MAX_CLASSES:,}; give a part of it.")
    return catalog


def has_columns_to_choose(dataset: str) -> bool:
    """Whether the data is read from a table, to which `--image-column` and the like apply."""
    path = existing(dataset, _WANTED)
    if not path.is_dir():  # a file of no known kind has a refusal of its own
        return not is_run_manifest(path) and not (path.suffix.lower() == ".json" and has_coop_form(path))
    is_coop = index_of(path) or any(is_split_file(file.name) for file in tables_in(top_folders(path)))
    return not is_coop and _holds_table(path)


def _holds_table(folder: Path) -> bool:
    """Whether the folder has a table that lists images. Notes and lists of class names do not count."""
    disk = Disk(folder)
    for file in (each for each in tables_in(near_folders(folder)) if not is_run_manifest(each)):
        try:
            if file.suffix.lower() != ".parquet":
                manifests.located_grid(file, disk, silent, NO_HINTS, None)
        except UserError as fault:
            if type(fault) is NotAManifest:
                continue
        return True
    return False


def _read_file(path: Path, progress: Progress, hints: Hints) -> Catalog:
    suffix = path.suffix.lower()
    if suffix == ".json" and has_coop_form(path):
        return read_coop(path, progress)
    if is_run_manifest(path):
        return read_run_manifest(path, progress)
    if suffix in manifests.SUFFIXES:
        try:
            catalog = manifests.read_manifest(path, progress, hints)
        except Boxes:
            raise
        except NotAManifest as fault:
            if holds_boxes(path):
                raise Boxes(path.name) from None
            raise _naming_unread(fault, path.parent, [path.parent], ARCHIVES) from None
        # Whoever gives one split's table means those images alone.
        folders = [] if split_in(path.stem) else [path.parent]
        lists = [file for file in tables_in(folders) if file != path and is_split_list(file, path.parent)]
        return _completed(catalog, lists, progress)
    if advice := how_to_open(path.name):
        raise UserError(
            f"{path.name} is {advice} and give {'that file' if suffix in SPREADSHEETS else 'the folder'}."
        )
    if holds_boxes(path):
        raise Boxes(path.name)
    if suffix in (".yaml", ".yml"):
        refuse_boxes_in(path.parent)
    raise UserError(f"{path.name} is no data set; give {_WANTED}.")


def _are_stores(folders: list[str]) -> bool:
    """Whether the folders only store images and are no classes, like `skin_images_1` and `skin_images_2`."""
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
    try:
        catalog = _labelled(folder, progress, fewest_classes, hints)
    except Boxes:
        raise
    except (NoClassFolders, NotAManifest) as fault:
        if isinstance(fault, NoClassFolders | NoLabelColumn):
            refuse_boxes_in(folder)
        raise _naming_unread(fault, folder, near_folders(folder), (*SPREADSHEETS, *ARCHIVES)) from None
    if catalog.run:
        return catalog
    folders = list_folders(folder, set(catalog.labels) if catalog.from_folders else ())
    lists = [x for x in tables_in(folders) if catalog.from_folders or is_split_list(x, folder)]
    catalog = _completed(catalog, lists, progress)
    unread = unread_in(folders)
    for file in () if has_split(catalog) else unread:
        if is_split_list(file, file.parent) and not file.name.lower().endswith(ARCHIVES):
            raise UserError(
                f"{file.relative_to(folder)} seems to hold the split, in a form that is not read. List each "
                "split's images in a file such as test.csv, or move this one away to have a split drawn."
            )
    catalog.warnings.extend(
        f"{file.relative_to(folder)} is not read, since it is {advice} to use it."
        for file in unread[:5]
        if (advice := how_to_open(file.name))
    )
    return catalog


def _labelled(folder: Path, progress: Progress, fewest_classes: int, hints: Hints) -> Catalog:
    """The images with the labels of class folders, or else of tables."""
    if hints.names_columns and _holds_table(folder) and (listed := read_manifests(folder, progress, hints)):
        return listed
    try:
        catalog = read_folders(folder, progress, fewest_classes, hints)
    except NoClassFolders as fault:
        if listed := read_manifests(folder, progress, hints, isinstance(fault, NoImages)):
            return listed
        raise
    if hints.labels.isdisjoint(map(label_key, catalog.labels)):
        if are_images_and_masks(catalog.labels):
            refuse_boxes_in(folder)  # Pascal VOC has both
            raise UserError(
                f"{some(catalog.labels)} in {folder} are no classes; for masks, add --kind segmentation."
            )
        if _are_stores(catalog.labels):
            with suppress(NotAManifest):
                if listed := read_manifests(folder, progress, hints):
                    listed.warnings.append(f"Labels come from a table, not from {some(catalog.labels)}.")
                    return listed
            refuse_boxes_in(folder)
            if any(file.suffix.lower() in SPREADSHEETS for file in unread_in(near_folders(folder))):
                raise NoClassFolders(f"{some(catalog.labels)} only store images, and are no classes.")
    if hints.names_columns:
        catalog.warnings.append("The data has no table, so --image-column and --label-column do nothing.")
    tables = tables_in(top_folders(folder))
    if names := some([table.name for table in tables if table.suffix != ".txt"]):
        catalog.warnings.append(f"Labels come from the folders, not from {names}; give a manifest to use it.")
    return catalog


def _completed(catalog: Catalog, files: list[Path], progress: Progress) -> Catalog:
    """The catalog with the split and groups that its paths, its columns and the other `files` give."""
    tables = side_tables(catalog, files, progress) if catalog.from_folders or not has_split(catalog) else []
    return grouped(with_given_split(catalog, tables), merged([clues_in(tables), catalog.clues]))


def _naming_unread(fault: UserError, root: Path, folders: list[Path], kinds: tuple[str, ...]) -> UserError:
    """The error, preceded by advice on any unread files of these `kinds` that may hold the data."""
    files = [file for file in unread_in(folders) if file.name.lower().endswith(kinds)]
    if not files:
        return fault
    advice = "; ".join(f"{file.relative_to(root)} is {how_to_open(file.name)}" for file in files[:3])
    return type(fault)(f"{advice}, and try again. As it is, {fault}")
