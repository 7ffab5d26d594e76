"""Reads class folders, with or without train, val and test folders above or below them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ipo_tui.data.catalog import (
    NO_HINTS,
    Catalog,
    CatalogEntry,
    Hints,
    Split,
    split_in,
    split_named,
    words_of,
)
from ipo_tui.data.files import walk
from ipo_tui.data.labels import (
    combined_labels,
    is_doubtful,
    is_working_folder,
    label_key,
    means_no_label,
    one_spelling,
)
from ipo_tui.data.readers.objects import SUBFOLDER, Clues, names_objects
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import counted, loose, natural, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_CONTAINERS = ("images", "image", "imgs", "img", "data")
_PREDICTING = {"pred", "predict", "prediction", "predictions", "inference"}
_SPLIT_WORD = re.compile(r"^(?i:(train|test)(ing)?|val(id(ation)?)?)|[_\-. ](?i:(train|test)(ing)?|val\w*)$")
_ADVICE = (
    "put each class's images in a folder of its own, or give a CSV manifest; "
    "or name the classes with --classes, as in --classes glass,paper,metal, to start without labels"
)


class Folder:
    """A node in the tree of folders that hold images."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.images: list[str] = []
        self.children: dict[str, Folder] = {}

    @staticmethod
    def holding(images: Sequence[str]) -> "Folder":
        top = Folder("")
        for path, own in groupby(images, key=lambda image: image.rpartition("/")[0]):
            folder = top
            for name in filter(None, path.split("/")):
                if name not in folder.children:
                    folder.children[name] = Folder(f"{folder.path}{name}/")
                folder = folder.children[name]
            folder.images += own
        return top

    def all_images(self) -> list[str]:
        return self.images + [image for child in self.children.values() for image in child.all_images()]

    def outside(self, folders: "set[Folder]") -> list[str]:
        if self in folders:
            return []
        return self.images + [image for child in self.children.values() for image in child.outside(folders)]

    def paths(self) -> Iterator[str]:
        yield self.path.rstrip("/")
        for child in self.children.values():
            yield from child.paths()

    def unwrapped(self) -> "Folder":
        """This folder or, if it only wraps one folder of folders, that inner folder."""
        only = next(iter(self.children.values())) if len(self.children) == 1 and not self.images else None
        return only.unwrapped() if only and only.children else self


_Classes = list[tuple[Folder, str, Split | None]]  # a folder, with its images' label and split


class NoClassFolders(UserError):
    """The images are not sorted by class, so a manifest beside them may hold the labels."""


class NoImages(NoClassFolders):
    pass


def read_folders(root: Path, progress: Progress, fewest_classes: int = 2, hints: Hints = NO_HINTS) -> Catalog:
    """The catalog of the class folders under `root`. Raises `NoClassFolders` if there are too few."""
    listing = walk(root, progress)
    if not listing.images:
        others = sorted(f"{item.path} ({item.reason})" for item in listing.skipped)
        only = f", only {some(others, 3)}" if others else ""
        raise NoImages(f"{root} holds no images{only}; {_ADVICE}.")
    whole = Folder.holding(listing.images)
    reading = _Reading(root, fewest_classes, hints)
    classes = reading.classes(whole)
    lists = combined_labels(Counter(name for _, name, _ in classes), of_folders=True)
    combined = {name for name in lists if label_key(name) not in hints.labels}
    several = [folder for folder, name, _ in classes if name in combined]
    classes = [each for each in classes if each[1] not in combined]
    spelled, warnings = one_spelling({(name, split) for _, name, split in classes})
    labels = sorted(set(spelled.values()), key=natural)
    if len(labels) < fewest_classes:
        raise NoClassFolders(f"{root} has 1 class, {some(labels)}, but two classes are the least; {_ADVICE}.")
    entries = [
        CatalogEntry(image, spelled[name], split)
        for folder, name, split in classes
        for image in folder.all_images()
    ]
    skipped = [Skipped(image, "no label") for folder in reading.unlabelled for image in folder.all_images()]
    skipped += (Skipped(image, "several labels") for folder in several for image in folder.all_images())
    strays = whole.outside({*reading.unlabelled, *several, *(folder for folder, _, _ in classes)})
    skipped += (Skipped(image, "not in a class folder") for image in strays)
    warnings += _warnings(classes, reading.unlabelled, set(listing.folders) - set(whole.paths()))
    name, skipped, clues = root.resolve().name, listing.skipped + skipped, _subfolders(classes)
    return Catalog(name, root, labels, entries, skipped, warnings, from_folders=True, clues=clues)


@dataclass
class _Reading:
    """Tells which folders are wrappers, splits and classes, and notes those whose images have no label."""

    root: Path
    fewest_classes: int
    hints: Hints
    unlabelled: list[Folder] = field(default_factory=list)

    def classes(self, top: Folder) -> _Classes:
        children = self._labelled(top)
        while len(children) == 1 and _is_wrapper(*next(iter(children.items()))):
            (top,) = children.values()
            children = self._labelled(top)
        where = self.root / top.path
        if splits := _splits_among(children):
            if others := [name for name in children if name not in splits]:
                raise UserError(
                    f"{where} has the split folders {some(splits)} beside {some(others)}, which may be "
                    "classes; move those into a split or out of the folder, or give a CSV manifest."
                )
            if classes := self._in_splits({children[name]: split for name, split in splits.items()}):
                return classes
            raise NoClassFolders(f"{where} has images in {some(splits)}, but no class folders; {_ADVICE}.")
        if len(children) < self.fewest_classes:
            found = f"one folder, {some(children)}" if children else "no class folder"
            count = counted(len(top.all_images()), "image")
            raise NoClassFolders(
                f"{where} has {count} and {found}, but two classes are the least; {_ADVICE}."
            )
        below = _splits_below(where, children) or _splits_in_names(children)
        return below or [
            (folder, label, None)
            for label, folder in class_level(where, children, self.hints, self._labelled)
        ]

    def _labelled(self, parent: Folder) -> dict[str, Folder]:
        """A folder's children in order. Those with names like `unlabelled` go to `self.unlabelled`."""
        children = dict(sorted(parent.children.items(), key=lambda item: natural(item[0])))
        beside_classes = len(children) > 2 and not _splits_among(children)
        has_classes = sum(not is_doubtful(name) for name in children) > 1
        for name, folder in list(children.items()):
            words = words_of(name)
            for_testing = beside_classes and not folder.children and split_named("".join(words)) == "test"
            unlabelled = means_no_label(name) or for_testing or not _PREDICTING.isdisjoint(words[-1:])
            unlabelled = unlabelled or (has_classes and is_working_folder(name, parent.children))
            if unlabelled and label_key(name) not in self.hints.labels and len(parent.children) > 1:
                self.unlabelled.append(children.pop(name))
        return children

    def _in_splits(self, splits: dict[Folder, Split]) -> _Classes:
        # A lone folder is a wrapper and no class if every split has one, or if it is named like its split.
        all_wrapped = self.fewest_classes > 1 and all(len(each.children) <= 1 for each in splits)
        classes: _Classes = []
        for folder, split in splits.items():
            children = self._labelled(folder)
            while len(children) == 1:
                ((name, only),) = children.items()
                is_container = loose(name) in _CONTAINERS or split_in(name) == split or means_no_label(name)
                if not (is_container or (all_wrapped and len(only.children) > 1)):
                    break
                children = self._labelled(only)
            level = class_level(self.root / folder.path, children, self.hints, self._labelled)
            classes += ((own, label, split) for label, own in level)
        # Loaders that want class folders make people put unlabelled test images into a dummy one.
        tested = [each for each in classes if each[2] == "test"]
        others = {label_key(name) for _, name, split in classes if split != "test"}
        if len(tested) == 1 < len(others) and label_key(tested[0][1]) not in others | self.hints.labels:
            classes.remove(tested[0])
            self.unlabelled.append(tested[0][0])
        return classes


def class_level(
    where: Path, upper: dict[str, Folder], hints: Hints, labelled: Callable[[Folder], dict[str, Folder]]
) -> list[tuple[str, Folder]]:
    """The class folders with their labels: `upper`, or their subfolders if the hints name those.

    `labelled` gives a folder's children that may be classes. Raises `UserError` if either level may be meant.
    """
    lower = [list(folder.unwrapped().children) for folder in upper.values()]
    names = {name for own in lower for name in own}
    if hints.labels.isdisjoint(map(label_key, upper)) and not hints.labels.isdisjoint(map(label_key, names)):
        return [item for folder in upper.values() for item in labelled(folder.unwrapped()).items()]
    if not hints.labels and len(upper) > 1 and (rivals := _rival_classes(list(upper), lower)):
        inside = next(name for name, own in zip(upper, lower, strict=True) if rivals[0] in own)
        raise UserError(
            f"The classes in {where} may be {some(upper)}, or else {some(rivals)}. List the right ones with "
            f"--classes, or give one folder, such as {where / inside}."
        )
    return list(upper.items())


def _rival_classes(upper: list[str], lower: list[list[str]]) -> list[str]:
    """Subfolders that may be the classes: they recur, as under `Photo` and `Sketch`, or are many."""
    uses = Counter(label_key(name) for own in lower for name in own)
    uses.update(label_key(name) for name, own in zip(upper, lower, strict=True) if name not in own)
    nested = [own for own in lower if own]
    lone = len(nested) == 1 and len(nested[0]) >= len(lower)
    rivals = {label_key(name): name for own in nested for name in own if lone or uses[label_key(name)] > 1}
    if len(rivals) < 2 or are_batches(list(rivals.values())):
        return []
    return sorted(rivals.values(), key=natural)


def are_batches(names: list[str]) -> bool:
    """Whether the names are dates, or one word with numbers, as `day 1` is. Bare numbers may be classes."""
    stems = {"".join(words_of(name)) for name in names}
    return (
        len(stems) == 1
        and stems.isdisjoint(("class", "label", "c", "n"))
        and not all(map(str.isdigit, names))
    )


def _is_wrapper(name: str, folder: Folder) -> bool:
    if split_named(name):
        return bool(folder.children) and all(split_named(child) for child in folder.children)
    return bool(folder.children)


def _splits_among(children: dict[str, Folder]) -> dict[str, Split]:
    """The children that are splits. A lone `train` of images may be a class, as `bullet_train` is."""
    worded = {name: split for name in children if (split := split_in(name))}
    affixes = {tuple(word for word in words_of(name) if not split_named(word)) for name in worded}
    has_folders = any(children[name].children for name in worded)
    if len(set(worded.values())) > 1 and (len(affixes) == 1 or has_folders):
        return worded
    named = {name: split for name in children if (split := split_named(name))}
    return named if len(named) > 1 or any(children[name].children for name in named) else {}


def _splits_below(where: Path, children: dict[str, Folder]) -> _Classes:
    """The classes of a layout like `cats/train`, or none."""
    if all(folder.children and all(map(split_named, folder.children)) for folder in children.values()):
        classes = [
            (part, label, split_named(name))
            for label, folder in children.items()
            for name, part in folder.children.items()
        ]
        if any(part.children for part, _, _ in classes):
            raise UserError(f"{where} holds several data sets, {some(children)}; give one of them.")
        return classes
    for label, folder in children.items():
        if len(splits := _splits_among(folder.children)) > 1:
            raise UserError(
                f"{where} has the folders {some(children)}, and {label} has the splits "
                f"{some(sorted(splits))}; give the folder that holds the splits, or a CSV manifest."
            )
    return []


def _splits_in_names(children: dict[str, Folder]) -> _Classes:
    """The classes of a layout like `train_cats` and `test_cats`, or none."""
    classes = [
        (folder, _SPLIT_WORD.sub("", name, 1).strip("_-. "), split_in(name))
        for name, folder in children.items()
    ]
    splits = {split for _, _, split in classes}
    named = None not in splits and all(label for _, label, _ in classes)
    distinct = len({(label, split) for _, label, split in classes}) == len(classes)
    shared = len({label for _, label, _ in classes}) < len(classes)
    return classes if named and distinct and shared else []


def _subfolders(classes: _Classes) -> Clues:
    """Clues from numbered folders in or above a class, such as `part 17`, which may each be one object.

    Folders such as `beagle` give no clue. They are kinds, and training should see every kind.
    """
    above = {folder: folder.path.rstrip("/").rpartition("/")[0] for folder, _, _ in classes}
    are_inside = len(set(above.values())) > 1
    clues: Clues = {}
    for folder, _, split in classes:
        if are_inside and not split:
            places = {above[folder]: folder}
        else:
            children = folder.unwrapped().children
            places = {child.path.rstrip("/"): child for child in children.values() if len(children) > 1}
        for path, place in places.items():
            if re.search(r"\d", name := path.rpartition("/")[2]):
                word = " ".join(words_of(name))
                own = clues.setdefault(word if names_objects(word, [name]) else SUBFOLDER, {})
                own.update(dict.fromkeys(place.all_images(), path))
    return clues


def _warnings(classes: _Classes, unlabelled: list[Folder], imageless: set[str]) -> list[str]:
    warnings = []
    if unlabelled:
        warnings.append(
            f"The images in {some([each.path.rstrip('/') for each in unlabelled])} are taken to have no "
            "label. If such a folder is a class, list it in --classes."
        )
    parents = {folder.path.rstrip("/").rpartition("/")[0] for folder, _, _ in classes}
    if empty := sorted(path for path in imageless if path.rpartition("/")[0] in parents):
        warnings.append(f"Folders without images are left out: {some(empty)}.")
    nested = sorted(child.path.rstrip("/") for folder, _, _ in classes for child in folder.children.values())
    if nested:
        warnings.append(f"Subfolders count as part of the class above them: {some(nested, 3)}.")
    return warnings
