"""Pairs images with their masks: in Pascal VOC's layout, Oxford Pets', or beside a class list."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ipo_tui.datasets.catalog import Split, split_in, split_named
from ipo_tui.datasets.files import existing, walk
from ipo_tui.datasets.readers.coop import is_split_file, read_coop
from ipo_tui.datasets.segmentation.mask_classes import LIST_NAMES, VOC, ClassList, read_class_list
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import composed, loose, some
from ipo_tui.datasets.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_WANTED = "a folder with images/, masks/ and classes.txt, or one in Pascal VOC's or Oxford Pets' layout"
_SIDE = "train|training|val|valid|validation|test|testing"
_FOLDER = re.compile(
    rf"(?P<before>{_SIDE})?((jpeg)?(image|img)|(?P<masks>mask|label|ann|annotation))s?(dir)?(?P<after>{_SIDE})?"
)
_LIST = re.compile(rf"(trainval|{_SIDE})(_?(list|files|ids|images))?\.txt", re.IGNORECASE)
_LIST_FOLDERS = ("", "splits", "split", "lists", "ImageSets", "ImageSets/Segmentation")
_MASK_ENDING = re.compile(r"[_.-](mask|label)$", re.IGNORECASE)
_PETS = ClassList("Oxford Pets' trimaps", {0: "background", 1: "cat", 2: "dog"}, frozenset({3}))


class Pair(NamedTuple):
    image: str  # both relative to the layout's root
    mask: str
    split: Split | None
    labels: Mapping[int, str]  # what this mask's indices stand for


@dataclass(frozen=True)
class MaskLayout:
    root: Path
    classes: ClassList
    pairs: list[Pair]
    skipped: list[Skipped]


def read_mask_layout(dataset: str, progress: Progress) -> MaskLayout:
    folder = existing(dataset, _WANTED)
    if not (found := _find(folder)):
        raise UserError(f"{folder} has no masks with a class list; give {_WANTED}.")
    root, read = found
    layout = read(root, progress)
    if not layout.pairs:
        raise UserError(f"No image in {root} has a PNG mask of the same name; give {_WANTED}.")
    return layout


def are_images_and_masks(folders: Sequence[str]) -> bool:
    """As `images` and `masks` are. Beside `no masks`, `masks` is a class."""
    names = set(map(loose, folders))
    has_masks = not names.isdisjoint(("masks", "annotations", "segmentationclass"))
    return has_masks and any((match := _FOLDER.fullmatch(name)) and not match["masks"] for name in names)


def _find(folder: Path) -> tuple[Path, Callable[[Path, Progress], MaskLayout]] | None:
    """Archives wrap their data in a folder or two, as in VOCdevkit/VOC2012."""
    markers = {"SegmentationClass": _voc, "annotations/trimaps": _pets} | dict.fromkeys(LIST_NAMES, _listed)
    for depth in range(3):
        roots = {
            _above_splits(path.parents[marker.count("/")], folder): read
            for marker, read in reversed(markers.items())
            for path in folder.glob("[!._]*/" * depth + marker)
        }
        if len(roots) > 1:
            names = some(sorted(str(root.relative_to(folder)) for root in roots))
            raise UserError(f"{folder} holds several data sets, {names}; give one of them.")
        if roots:
            return roots.popitem()
    return None


def _above_splits(root: Path, top: Path) -> Path:
    """Roboflow puts a class list into each split's folder."""
    return root.parent if root != top and split_named(root.name) else root


def _class_list(root: Path) -> ClassList | None:
    folders = [root, *sorted(each for each in root.iterdir() if split_named(each.name))]
    files = (folder / name for folder in folders for name in LIST_NAMES)
    return next((read_class_list(file) for file in files if file.is_file()), None)


def _listed(root: Path, progress: Progress) -> MaskLayout:
    classes, listing = _class_list(root), walk(root, progress)
    if classes is None:
        raise UserError(f"The class list in {root} is no file; write a class on each line of classes.txt.")
    images: dict[str, list[str]] = {}
    masks: dict[str, list[str]] = {}
    for file in sorted(listing.images):
        path = PurePosixPath(composed(file))
        folders = [_FOLDER.fullmatch(name) or name for name in map(loose, path.parts[:-1])]
        own = [each if isinstance(each, str) else each["before"] or each["after"] for each in folders]
        is_mask = any(each["masks"] for each in folders if not isinstance(each, str))
        is_mask = is_mask or bool(_MASK_ENDING.search(path.stem))
        key = "/".join([*filter(None, own), _MASK_ENDING.sub("", path.stem).casefold()])
        (masks if is_mask else images).setdefault(key, []).append(file)
    lines = {line: side for folder in _LIST_FOLDERS for line, side in _splits(root / folder).items()}
    # A line may hold the mask's path after the image's.
    pairs, listed = (
        [],
        {Path(name).name: side for line, side in lines.items() for name in (line.split()[0], line)},
    )
    skipped = [each for each in listing.skipped if not _is_list(Path(each.path).name)]
    for key, files in images.items():
        if key not in masks and len(files) > 1:  # cat.jpg beside cat.png
            masks[key] = list(filter(_is_png, files))
            files = [file for file in files if not _is_png(file)]
        found = masks.pop(key, [])
        if not found or not files:
            skipped += (Skipped(file, "no mask") for file in files)
        elif len(files) + len(found) > 2:
            raise UserError(f"{root} has {some([*files, *found])}; keep one image and one mask of that name.")
        elif not _is_png(found[0]):
            raise UserError(f"{root / found[0]} is no PNG; save the masks as indexed or grey PNG files.")
        else:
            split = next(filter(None, map(split_in, key.split("/")[:-1])), None)
            split = split or listed.get(Path(files[0]).stem) or listed.get(Path(files[0]).name)
            pairs.append(Pair(files[0], found[0], split, classes.labels))
    skipped += (Skipped(file, "a mask without an image") for files in masks.values() for file in files)
    return MaskLayout(root, classes, pairs, skipped)


def _voc(root: Path, progress: Progress) -> MaskLayout:
    labelme = "SegmentationClassPNG"
    masks = labelme if (root / labelme).is_dir() else "SegmentationClass"
    splits = _splits(root / "ImageSets" / "Segmentation")
    return _by_name(root, "JPEGImages", masks, _class_list(root) or VOC, splits, progress)


def _pets(root: Path, progress: Progress) -> MaskLayout:
    """A trimap has 1 for the pet and 2 for the background. A cat's file name begins with a capital."""
    splits = {line.split()[0]: side for line, side in _splits(root / "annotations").items()}
    if coop := next((file for file in sorted(root.iterdir()) if is_split_file(file.name)), None):
        splits = {
            Path(each.path).stem: each.split for each in read_coop(coop, progress).entries if each.split
        }
    layout = _by_name(root, "images", "annotations/trimaps", _PETS, splits, progress)
    pairs = [
        pair._replace(labels={1: "cat" if Path(pair.image).name[0].isupper() else "dog", 2: "background"})
        for pair in layout.pairs
    ]
    return replace(layout, pairs=pairs)


def _by_name(
    root: Path, images: str, masks: str, classes: ClassList, splits: Mapping[str, Split], progress: Progress
) -> MaskLayout:
    """With `splits`, only the names that they list."""

    def by_name(folder: str) -> dict[str, str]:
        files = sorted(walk(existing(root / folder, _WANTED), progress).images, key=lambda x: (_is_png(x), x))
        return {file.rpartition(".")[0]: f"{folder}/{file}" for file in files}

    pictures, indexed = by_name(images), by_name(masks)
    pairs, skipped = [], []
    for name in splits or indexed:
        if name not in pictures:
            skipped.append(Skipped(f"{images}/{name}", "no such file"))
        elif name not in indexed:
            skipped.append(Skipped(pictures[name], "no mask"))
        else:
            pairs.append(Pair(pictures[name], indexed[name], splits.get(name), classes.labels))
    return MaskLayout(root, classes, pairs, skipped)


def _splits(folder: Path) -> dict[str, Split]:
    """The side of each line in the lists. A later one overrides an earlier: `val.txt` does `trainval.txt`."""
    files = [file for file in sorted(folder.glob("*.txt")) if _LIST.fullmatch(file.name) and file.is_file()]
    sides: tuple[Split, ...] = ("train", "val", "test")
    return {
        line.strip(): split
        for split in sides
        for file in files
        if split_in(file.stem) == split
        for line in read_text(file).splitlines()
        if line.strip() and not line.startswith("#")
    }


def _is_list(name: str) -> bool:
    return name in LIST_NAMES or bool(_LIST.fullmatch(name))


def _is_png(file: str) -> bool:
    return file.lower().endswith(".png")
