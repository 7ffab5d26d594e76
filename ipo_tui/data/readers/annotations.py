"""Reads the boxes of COCO, Pascal VOC and YOLO, as a data set of crops or as crops to label."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import msgspec

from ipo_tui.data.catalog import NO_HINTS, Catalog, CatalogEntry, Split, split_in
from ipo_tui.data.crops import file_of
from ipo_tui.data.files import find_images, is_image_name, walk
from ipo_tui.data.labels import one_spelling
from ipo_tui.data.readers import manifests
from ipo_tui.data.readers.boxes import RELATIVE, Boxes, Corners, Cropper, Frame, box_columns, holds_boxes
from ipo_tui.data.readers.grids import NotAManifest
from ipo_tui.data.readers.locator import Disk
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import natural, printable
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.text import one_line

_YAML = (".yaml", ".yml")
_BESIDE_IMAGES = re.compile("annotations?|labels?", re.IGNORECASE)


class _Annotation(NamedTuple):
    names: tuple[str, ...]  # what the image may be called, the likeliest first
    label: str
    corners: Corners
    frame: Frame | None


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoBox(msgspec.Struct):
    image_id: int | str
    category_id: int | str = ""
    bbox: list[float] = []
    iscrowd: int | bool = 0


class _CocoCategory(msgspec.Struct):
    id: int | str
    name: str


class _CocoFile(msgspec.Struct):
    images: list[_CocoImage]
    annotations: list[_CocoBox]
    categories: list[_CocoCategory] = []


def _coco(file: Path, settings: dict[str, Any]) -> Iterator[_Annotation]:
    text = read_text(file)
    if '"images"' not in text or '"annotations"' not in text:  # another tool's JSON
        return
    found = msgspec.json.decode(text, type=_CocoFile, strict=False)
    images, names = {x.id: x for x in found.images}, {x.id: x.name for x in found.categories}
    for each in (x for x in found.annotations if x.bbox and not x.iscrowd):
        image, (left, top, width, height) = images[each.image_id], each.bbox
        frame = (image.width, image.height) if image.width and image.height else None
        label = names.get(each.category_id, str(each.category_id))
        yield _Annotation((image.file_name,), label, (left, top, left + width, top + height), frame)


def _voc(file: Path, settings: dict[str, Any]) -> Iterator[_Annotation]:
    root = ElementTree.fromstring(re.sub(r"^\s*<\?xml.*?\?>", "", read_text(file)))
    width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    # Files are often renamed in pairs, which leaves the name inside out of date.
    inside = (root.findtext("filename") or "").strip()
    names = (inside,) if Path(inside).stem == file.stem else (file.with_suffix(".jpg").name, inside)
    for each in root.iterfind("object[bndbox]"):  # not the parts of an object, such as a person's hands
        left, top, right, bottom = (
            float(each.findtext(f"bndbox/{name}") or "") for name in ("xmin", "ymin", "xmax", "ymax")
        )
        corners = left - 1, top - 1, right, bottom  # VOC counts pixels from 1
        frame = (width, height) if width and height else None
        yield _Annotation(names, each.findtext("name") or "", corners, frame)


def _yolo(file: Path, settings: dict[str, Any]) -> Iterator[_Annotation]:
    names = settings.get("names") or {}
    names = {int(k): str(x) for k, x in (names.items() if isinstance(names, dict) else enumerate(names))}
    for number, *rest in filter(None, map(str.split, read_text(file).splitlines())):
        values = list(map(float, rest))
        if len(values) < 6 or "kpt_shape" in settings:  # a box, and perhaps a confidence or key points
            x, y, width, height = values[:4]
            corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        else:  # an outline, and perhaps a confidence
            across, down = values[:-1:2], values[1::2]
            corners = min(across), min(down), max(across), max(down)
        label = names.get(int(float(number)), number)
        yield _Annotation((file.with_suffix(".jpg").name,), label, corners, RELATIVE)


_Reader = Callable[[Path, dict[str, Any]], Iterator[_Annotation]]
# Where a folder has the same boxes in several forms, the first is read.
_FORMS: dict[str, tuple[str, _Reader]] = {
    ".json": ("COCO", _coco),
    ".xml": ("Pascal VOC", _voc),
    ".txt": ("YOLO", _yolo),
}


def read_boxes(path: Path, progress: Progress) -> Catalog | None:
    """The crops of an annotation file, of YOLO's YAML file, or of a folder. None if no box can be read there.

    A box may have an empty label, and may be listed twice.
    """
    whole = path.is_dir() or path.suffix.lower() in _YAML
    folder = path if path.is_dir() else path.parent
    root = _root(folder)
    listing = walk(root, progress)
    others = sorted((root / each.path for each in listing.skipped), key=lambda file: natural(str(file)))
    files = [file for file in others if file.is_relative_to(folder)] if whole else [path]
    for suffix, (form, read) in _FORMS.items():
        own = [file for file in files if file.suffix.lower() == suffix and holds_boxes(file)]
        settings = _yolo_settings([path, *others]) if own and read is _yolo else {}
        finder, cropper, entries, skipped = _ImageFinder(listing.images), Cropper(root), [], []
        for done, file in enumerate(own):
            progress("Reading boxes", done, len(own))
            place, split = file.relative_to(root).as_posix(), manifests.split_of(file, root)
            for each in _annotations(file, form, read, settings):
                if not (image := finder.find(each.names, place, split)):
                    skipped.append(Skipped(each.names[0], "no such file, or several of that name"))
                elif crop := cropper.path(image, each.corners, each.frame):
                    given = split if whole and read is _coco else None  # the others' paths or lists have it
                    entries.append(CatalogEntry(crop, one_line(each.label), given))
        if entries:
            name = (root if whole else path).resolve().stem
            note = f"Each of {len(entries):,} boxes in the form of {form} is taken for an image."
            return Catalog(name, root, [], entries, [*dict.fromkeys(skipped), *cropper.skipped], [note])
        if faults := skipped + cropper.skipped:
            raise UserError(
                f"No box in {path.name} can be used ({printable(faults[0].path)}: {faults[0].reason}); "
                "give a folder that holds both the images and their boxes."
            )
    return None


def labelled_crops(found: Catalog, lists: Sequence[Path], completed: Callable[[Catalog], Catalog]) -> Catalog:
    """The data set of the boxes that have one label.

    `lists` name the images of splits. `completed` gives whole images the splits and groups in their paths.
    """
    spelled, warnings = one_spelling({(each.label, each.split) for each in found.entries if each.label})
    labels: dict[str, set[str]] = {}
    for each in found.entries:
        labels.setdefault(each.path, set()).update([spelled[each.label]] if each.label else [])
    faults = {path: "several labels" if own else "no label" for path, own in labels.items() if len(own) != 1}
    files = {path: file_of(path).as_posix() for path in labels}
    images = {files[x.path]: CatalogEntry(files[x.path], "image", x.split) for x in found.entries}
    whole = completed(
        _with_listed_split(replace(found, labels=["image"], entries=list(images.values())), lists)
    )
    images = {each.path: each for each in whole.entries}
    entries = [
        images[files[path]]._replace(path=path, label=min(own))
        for path, own in labels.items()
        if len(own) == 1
    ]
    return replace(
        whole,
        labels=sorted({each.label for each in entries}, key=natural),
        entries=entries,
        skipped=[*whole.skipped, *(Skipped(*each) for each in faults.items())],
        warnings=[*whole.warnings, *warnings],
    )


def _with_listed_split(whole: Catalog, lists: Sequence[Path]) -> Catalog:
    """Only annotated images are looked for, since VOC's masks have the same names."""
    finder, listed = _ImageFinder([each.path for each in whole.entries]), dict[str | None, Split]()
    for split in ("val", "test"):
        for file in (each for each in lists if manifests.split_of(each, whole.root) == split):
            lines = filter(str.strip, read_text(file).splitlines())
            listed |= {finder.find((line.strip(), line.split()[0]), "", split): split for line in lines}
    entries = [each._replace(split=listed.get(each.path, "train")) for each in whole.entries]
    if len({each.split for each in entries}) < 2 or any(each.split for each in whole.entries):
        return whole
    return replace(
        whole, entries=entries, warnings=[*whole.warnings, "The split is from the lists of images."]
    )


def find_images_or_crops(
    paths: Sequence[Path], in_folders: bool, progress: Progress, note: Callable[[str], None]
) -> list[Path]:
    """As `find_images`, with the crops of each file of boxes, and with `in_folders` those of folders too."""
    found: list[Path] = []
    for path in (each.expanduser() for each in paths):
        is_list = path.suffix.lower() in (*manifests.SUFFIXES, *_FORMS, *_YAML) and path.is_file()
        if (is_list or (in_folders and path.is_dir())) and (catalog := any_boxes(path, progress)):
            found += (catalog.root / each.path for each in catalog.entries)
            for each in catalog.skipped:
                note(f"Skipped {each.path}: {each.reason}")
        else:
            found.append(path)
    return find_images(found)


def any_boxes(path: Path, progress: Progress) -> Catalog | None:
    """The boxes of annotation files or else of a table, whose labels are not needed."""
    if (path.is_dir() or path.suffix.lower() in _YAML or holds_boxes(path)) and (
        catalog := read_boxes(path, progress)
    ):
        return catalog
    folder = path if path.is_dir() else path.parent
    for file in manifests.tables_in(manifests.near_folders(path)) if path.is_dir() else [path]:
        try:
            grid, image, locator = manifests.located_grid(file, Disk(folder), progress, NO_HINTS, None)
        except NotAManifest as fault:
            if file == path and (isinstance(fault, Boxes) or holds_boxes(file)):
                raise
            continue
        if columns := box_columns(grid):
            files = [locator.find(cells[image]) or cells[image] for _, cells in grid.rows]
            cropper = Cropper(folder)
            crops = cropper.paths(columns, files, [cells for _, cells in grid.rows])
            return Catalog(file.stem, folder, [], [CatalogEntry(x, "") for x in crops if x], cropper.skipped)
    return None


def _root(folder: Path) -> Path:
    """The folder that also holds the images of `annotations/` or `labels/train/`."""
    above = (each.parent for each in (folder, folder.parent) if _BESIDE_IMAGES.fullmatch(each.name))
    return next(above, folder)


def _annotations(file: Path, form: str, read: _Reader, settings: dict[str, Any]) -> list[_Annotation]:
    try:
        return list(read(file, settings))
    except (ValueError, TypeError, LookupError, OverflowError, SyntaxError, msgspec.DecodeError) as error:
        raise UserError(
            f"{file.name} holds boxes that cannot be read as {form} ({printable(str(error), 200)}); "
            "mend it, or export it again."
        ) from None


def _yolo_settings(files: Sequence[Path]) -> dict[str, Any]:
    """The first YAML file that has the classes' `names`, or else the names in Darknet's list."""
    import yaml

    for file in (each for each in files if each.suffix.lower() in _YAML):
        with suppress(yaml.YAMLError, UserError, RecursionError):
            found = yaml.load(read_text(file), yaml.BaseLoader)  # every value is a text, also a class `no`
            if isinstance(found, dict) and isinstance(found.get("names"), dict | list):
                return found
    lists = [x for x in files if x.suffix == ".names" or x.name in ("classes.txt", "_darknet.labels")]
    return {"names": read_text(lists[0]).strip().splitlines()} if lists else {}


class _ImageFinder:
    """Finds an annotation's image by its name, with any ending and in any folder."""

    def __init__(self, images: Sequence[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for image in images:
            self._by_stem.setdefault(_stem(image), []).append(image)

    def find(self, names: Sequence[str], annotation: str, split: Split | None) -> str | None:
        """Of several images with the name, the one whose folders are most like the annotation's."""
        name = next(
            (x for x in (each.replace("\\", "/") for each in names) if _stem(x) in self._by_stem), None
        )
        if name is None:
            return None
        folders = {*name.split("/")[:-1], *annotation.split("/")[:-1]}

        def fit(image: str) -> tuple[object, ...]:
            own = image.split("/")[:-1]
            in_split = bool(split) and split in map(split_in, own)
            is_named = f"/{image}".endswith(f"/{name}")
            return len(folders.intersection(own)), in_split, "image" in "".join(own).lower(), is_named

        *others, best = sorted(self._by_stem[_stem(name)], key=fit)
        return None if others and fit(others[-1]) == fit(best) else best


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return (name.rpartition(".")[0] if is_image_name(name) else name).casefold()
