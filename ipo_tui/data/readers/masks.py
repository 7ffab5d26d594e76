"""Data sets with masks: Pascal VOC's layout, Oxford Pets', or masks beside a class list."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ipo_tui.data import limits
from ipo_tui.data.catalog import Catalog, CatalogEntry, Split, split_in, split_named
from ipo_tui.data.files import existing, walk
from ipo_tui.data.images import UnreadableImage, file_digest, upright_size
from ipo_tui.data.labels import is_column_title
from ipo_tui.data.masks import read_indices
from ipo_tui.data.readers.coop import is_split_file, read_coop
from ipo_tui.data.selection import Mask, Sample, Selection, Skipped
from ipo_tui.data.spelling import composed, loose, printable, some
from ipo_tui.data.splits import ByClass, Sides
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

LIST_NAMES = ("classes.txt", "class_names.txt", "_classes.csv", "labelmap.txt")
_BORDER = 255  # an index that is ignored, unless the class list names it
_IGNORED = {"ignore", "ignored", "void", "unlabeled", "unlabelled"}
_INDEX, _GAP = r"(-?[0-9]{1,5})", r"(?: ?[,:;=] ?| )"
_INDEX_FIRST, _INDEX_LAST = re.compile(rf"{_INDEX}{_GAP}(\S.*)"), re.compile(rf"(.*?\S){_GAP}{_INDEX}")
_HEADER = re.compile(r"(pixel|value|index|idx|id|class|label|name){2,4}")

_VOC_CLASSES = (
    "background, aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, dining table, dog, "
    "horse, motorbike, person, potted plant, sheep, sofa, train, tv monitor"
)

_WANTED = "a folder with images/, masks/ and classes.txt, or one in Pascal VOC's or Oxford Pets' layout"
_SIDE = "train|training|val|valid|validation|test|testing"
_FOLDER = re.compile(
    rf"(?P<before>{_SIDE})?((jpeg)?(image|img)|(?P<masks>mask|label|ann|annotation))s?(dir)?(?P<after>{_SIDE})?"
)
_LIST = re.compile(rf"(trainval|{_SIDE})(_?(list|files|ids|images))?\.txt", re.IGNORECASE)
_LIST_FOLDERS = ("", "splits", "split", "lists", "ImageSets", "ImageSets/Segmentation")
_MASK_ENDING = re.compile(r"[_.-](mask|label)$", re.IGNORECASE)


@dataclass(frozen=True)
class MaskClasses:
    source: str  # as a message names it
    labels: dict[int, str]  # by index, in class order
    ignored: frozenset[int]


class Pair(NamedTuple):
    image: str  # both relative to the layout's root
    mask: str
    split: Split | None
    labels: Mapping[int, str]  # what this mask's indices stand for


@dataclass(frozen=True)
class MaskLayout:
    root: Path
    classes: MaskClasses
    pairs: list[Pair]
    skipped: list[Skipped]


VOC = MaskClasses("Pascal VOC", dict(enumerate(_VOC_CLASSES.split(", "))), frozenset({_BORDER}))
_PETS = MaskClasses("Oxford Pets' trimaps", {0: "background", 1: "cat", 2: "dog"}, frozenset({3}))


def is_background(label: str) -> bool:
    return loose(label) in ("background", "bg")


def read_class_list(file: Path) -> MaskClasses:
    pairs = sorted(pair for pair in _pairs(file) if pair[0] >= 0)
    labels = {index: name for index, name in pairs if loose(name) not in _IGNORED}
    for what, values in (("index", [index for index, _ in pairs]), ("class", list(labels.values()))):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise UserError(f"{file} lists the {what} {printable(str(twice[0]))} twice; keep one line.")
    if not 2 <= len(labels) <= limits.MAX_CLASSES or max(labels) >= 2**16:
        raise UserError(
            f"{file} must list from 2 to {limits.MAX_CLASSES:,} classes, with indices below 65,536."
        )
    return MaskClasses(file.name, labels, frozenset({_BORDER, *dict(pairs)} - labels.keys()))


def _pairs(file: Path) -> list[tuple[int, str]]:
    """A class list's indices and names. Lines hold a name alone, or an index and a name in either order."""
    lines = [composed(" ".join(line.split())) for line in read_text(file).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if len(lines) > 1 and (_HEADER.fullmatch(loose(lines[0])) or is_column_title(lines[0])):
        del lines[0]
    if file.name == "labelmap.txt":  # CVAT's, with each class's colour after its name
        lines = [line.partition(":")[0] for line in lines]
    first = [
        (int(match[1]), match[2].strip('"')) for line in lines if (match := _INDEX_FIRST.fullmatch(line))
    ]
    last = {match[1]: int(match[2]) for line in lines if (match := _INDEX_LAST.fullmatch(line))}
    if len(first) == len(lines):
        return first
    if len(last) == len(lines) and {0, 1} & {*last.values()}:
        return [(index, name) for name, index in last.items()]
    if 2 * len(first) > len(lines):
        bare = next(line for line in lines if not _INDEX_FIRST.fullmatch(line))
        raise UserError(f"{file} has no index before “{printable(bare)}”; number every line.")
    return list(enumerate(lines, -1 if lines[0] == "__ignore__" else 0))  # labelme counts so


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
    """Whether the folders are like `images` and `masks`. Beside `no masks`, `masks` is a class."""
    names = set(map(loose, folders))
    has_masks = not names.isdisjoint(("masks", "annotations", "segmentationclass"))
    return has_masks and any((match := _FOLDER.fullmatch(name)) and not match["masks"] for name in names)


def _find(folder: Path) -> tuple[Path, Callable[[Path, Progress], MaskLayout]] | None:
    """The data set's root and its reader. Looks up to two folders down, as for VOCdevkit/VOC2012."""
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
    """The parent of `root` if `root` is a split's folder, where Roboflow puts its class lists."""
    return root.parent if root != top and split_named(root.name) else root


def _class_list(root: Path) -> MaskClasses | None:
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
    listed = {Path(name).name: side for line, side in lines.items() for name in (line.split()[0], line)}
    pairs = []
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
    """Oxford Pets' layout.

    A trimap has 1 for the pet and 2 for the background; cats' names are capitalized.
    """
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
    root: Path, images: str, masks: str, classes: MaskClasses, splits: Mapping[str, Split], progress: Progress
) -> MaskLayout:
    """Pairs the files of one name in the folders `images` and `masks`; with `splits`, only those listed."""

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
    """The split of each line in a folder's lists. `val.txt` overrides `trainval.txt`."""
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


@dataclass(frozen=True)
class Masked:
    """A data set whose masks have all been read and checked."""

    layout: MaskLayout
    masks: dict[str, Mask]  # by the image's path
    skipped: list[Skipped]
    warnings: list[str]

    @cached_property
    def catalog(self) -> Catalog:
        root, labels = self.layout.root, list(self.layout.classes.labels.values())
        entries = [
            CatalogEntry(pair.image, labels[self._rarest(self.masks[pair.image].labels)], pair.split)
            for pair in self.layout.pairs
            if pair.image in self.masks
        ]
        return Catalog(
            root.resolve().name, root, labels, entries, self.layout.skipped + self.skipped, self.warnings
        )

    @cached_property
    def background(self) -> int | None:
        labels = self.layout.classes.labels.values()
        return next((place for place, label in enumerate(labels) if is_background(label)), None)

    def among_base(self, sides: Sides, novel: Collection[int]) -> Sides:
        """`sides` with each training and validation image counted for its rarest base class.

        The background gets no shots of its own. The other classes' images show it, and a mask with nothing
        else is often faulty.
        """
        skipped = {*novel, self.background}

        def regrouped(by_class: ByClass) -> ByClass:
            groups: ByClass = [[] for _ in by_class]
            for item in (item for items in by_class for item in items):
                if base := [label for label in self.masks[item.entry.path].labels if label not in skipped]:
                    groups[self._rarest(base)].append(item)
            return groups

        return replace(sides, train=regrouped(sides.train), val=regrouped(sides.val))

    def onto(self, selection: Selection) -> Selection:
        """`selection` with masks.

        The shots' masks lose the novel classes, so the search ignores those pixels.
        """

        def masked(samples: Sequence[Sample], kept: Iterable[int]) -> tuple[Sample, ...]:
            same = {label: label for label in kept}
            return tuple(replace(each, mask=self.masks[each.path].relabelled(same)) for each in samples)

        every = range(len(selection.classes))
        return replace(
            selection,
            train=masked(selection.train, selection.base),
            val=masked(selection.val, selection.base),
            test=masked(selection.test, every),
            found=tuple(self._images[label] for label in every),
            mask_indices=tuple(self.layout.classes.labels),
            background=self.background,
        )

    @cached_property
    def _images(self) -> Counter[int]:
        return Counter(label for mask in self.masks.values() for label in mask.labels)

    def _rarest(self, labels: Iterable[int]) -> int:
        return min(labels, key=lambda label: (label == self.background, self._images[label], label))


def read_masked(dataset: str, progress: Progress) -> Masked:
    """Reads every mask, so that a faulty one is reported whichever images the seed draws."""
    layout = read_mask_layout(dataset, progress)
    places = {label: place for place, label in enumerate(layout.classes.labels.values())}
    masks, skipped, faults = {}, [], []
    colours: dict[int, dict[bytes, str]] = {}  # for each index, its palette colours and a mask with each
    pool = ThreadPoolExecutor(8)
    try:
        results = pool.map(partial(_read, layout, places), layout.pairs)
        for done, (pair, result) in enumerate(zip(layout.pairs, results, strict=True)):
            progress("Reading masks", done, len(layout.pairs))
            if isinstance(result, tuple):
                masks[pair.image], palette = result
                for index, colour in palette.items():
                    colours.setdefault(index, {}).setdefault(colour, pair.mask)
            elif isinstance(result, Skipped):
                skipped.append(result)
            else:
                faults.append((pair.mask, result))
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        others = f" Also at fault: {some([path for path, _ in faults[1:]], 3)}." if faults[1:] else ""
        raise UserError(f"{faults[0][1]}{others}")
    shown = len({label for mask in masks.values() for label in mask.labels})
    if shown < 2:
        example = f" ({skipped[0].path}: {skipped[0].reason})" if skipped and not masks else ""
        raise UserError(
            f"The masks in {layout.root} show fewer than two classes{example}. Index 255 is ignored; if it "
            "marks a class, number the class list's lines, as in “0 background” and “255 crack”."
        )
    warnings = _check_palettes(colours)
    if layout.classes is VOC and shown < len(VOC.labels):
        warnings.append("The classes are taken to be Pascal VOC's; if these are your own, add a classes.txt.")
    return Masked(layout, masks, skipped, warnings)


def _check_palettes(colours: dict[int, dict[bytes, str]]) -> list[str]:
    """Refuses masks that give one colour different indices. Warns of palettes that merely differ."""
    uses = Counter(colour for files in colours.values() for colour in files)
    varying = {index: files for index, files in colours.items() if len(files) > 1}
    said = {
        index: f"Index {index} has other colours in {some(list(x.values()), 2)}"
        for index, x in varying.items()
    }
    for index, files in varying.items():
        if any(uses[colour] > 1 for colour in files):
            raise UserError(
                f"{said[index]}, so the masks number their colours differently; save them all with one "
                "palette, or as grey images of class indices."
            )
    return [f"{each}. The masks are read by index, and not by colour." for each in said.values()][:1]


def _read(
    layout: MaskLayout, places: dict[str, int], pair: Pair
) -> tuple[Mask, dict[int, bytes]] | Skipped | UserError:
    """A mask and its indices' palette colours; or why the pair is skipped, or the error to report."""
    import numpy as np

    path, reading = layout.root / pair.mask, pair.image
    try:
        width, height = upright_size(layout.root / pair.image)
        reading = pair.mask
        (indices, palette), digest = read_indices(path), file_digest(path)
    except UnreadableImage as error:
        return Skipped(reading, error.reason)
    except UserError as error:
        return error
    if indices.shape != (height, width):
        return UserError(
            f"{path} is {indices.shape[1]}×{indices.shape[0]}, and its image {pair.image} is "
            f"{width}×{height}; give the mask the size of the upright image."
        )
    held = [int(i) for i in np.flatnonzero(np.bincount(indices.ravel())) if i not in layout.classes.ignored]
    if unknown := [str(index) for index in held if index not in pair.labels]:
        return UserError(
            f"{path} has the index {some(unknown, 3)}, unknown to {layout.classes.source}; "
            "mend the mask, or name the index in the class list as a class or as “ignore”."
        )
    if not held:
        return Skipped(pair.mask, "every pixel is ignored")
    mask = Mask(pair.mask, digest, tuple((index, places[pair.labels[index]]) for index in held))
    return mask, {index: bytes(palette[3 * index : 3 * index + 3]) for index in held} if palette else {}
