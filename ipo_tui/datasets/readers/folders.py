"""Reads class folders, with or without train, val and test folders above or below them."""

from collections import Counter
from itertools import groupby
from pathlib import Path

from ipo_tui.datasets.catalog import Catalog, Entry, Split, split_named
from ipo_tui.datasets.files import walk
from ipo_tui.datasets.selection import Skipped
from ipo_tui.datasets.spelling import composed, counted, loose, natural, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_ADVICE = (
    "put each class's images in a folder of its own, or give a CSV manifest; "
    "or name the classes with --classes, as in --classes glass,paper,metal, to start without labels"
)

_Classes = list[tuple["_Folder", str, Split | None]]  # a folder, with its images' label and split


class NoClassFolders(UserError):
    """The images are not sorted by class, so a manifest beside them may hold the labels."""


class _Folder:
    """A node in the tree of the folders that hold images, at any depth."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.images: list[str] = []
        self.children: dict[str, _Folder] = {}

    def at(self, path: str) -> "_Folder":
        folder = self
        for name in filter(None, path.split("/")):
            if name not in folder.children:
                folder.children[name] = _Folder(f"{folder.path}{name}/")
            folder = folder.children[name]
        return folder

    def all_images(self) -> list[str]:
        return self.images + [image for child in self.children.values() for image in child.all_images()]

    def outside(self, classes: "set[_Folder]") -> list[str]:
        if self in classes:
            return []
        return self.images + [image for child in self.children.values() for image in child.outside(classes)]


def read_folders(root: Path, progress: Progress, fewest_classes: int = 2) -> Catalog:
    listing = walk(root, progress)
    if not listing.images:
        others = sorted(f"{item.path} ({item.reason})" for item in listing.skipped)
        only = f", only {some(others, 3)}" if others else ""
        raise NoClassFolders(f"{root} holds no images{only}; {_ADVICE}.")
    top = whole = _Folder("")
    for path, images in groupby(listing.images, key=lambda image: image.rpartition("/")[0]):
        top.at(path).images += images
    while len(top.children) == 1 and _is_wrapped(top):
        (top,) = top.children.values()

    classes = _class_folders(root / top.path, top, fewest_classes)
    spelled = _one_spelling(classes)
    entries = [
        Entry(image, spelled[name], split) for folder, name, split in classes for image in folder.all_images()
    ]
    strays = [Skipped(image, "not in a class folder") for image in whole.outside({f for f, _, _ in classes})]
    labels = sorted(set(spelled.values()), key=natural)
    warnings = _warnings(classes, listing.folders)
    return Catalog(
        root.resolve().name, root, labels, entries, listing.skipped + strays, warnings, from_folders=True
    )


def _is_wrapped(top: _Folder) -> bool:
    ((name, only),) = top.children.items()
    if split_named(name):
        return bool(only.children) and all(split_named(child) for child in only.children)
    return bool(only.children)


def _class_folders(where: Path, top: _Folder, fewest_classes: int) -> _Classes:
    children = dict(sorted(top.children.items(), key=lambda item: natural(item[0])))
    named = [name for name in children if split_named(name)]
    others = [name for name in children if name not in named]
    # A folder called "train" with images straight in it may be the vehicle.
    if any(children[name].children for name in named) or len(named) > 1:
        if others:
            raise UserError(
                f"{where} has the split folders {some(named)} beside {some(others)}, which may be classes; "
                "move those into a split or out of the folder, or give a CSV manifest."
            )
        classes: _Classes = [
            (folder, label, split_named(name))
            for name in named
            for label, folder in _inside_split(name, children[name]).children.items()
        ]
        if not classes:
            raise NoClassFolders(f"{where} has images in {some(named)}, but no class folders; {_ADVICE}.")
        return classes
    if len(children) < fewest_classes:
        found = f"one folder, {some(children)}" if children else "no class folder"
        count = counted(len(top.all_images()), "image")
        raise NoClassFolders(f"{where} has {count} and {found}, but two classes are the least; {_ADVICE}.")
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
        if len(splits := [name for name in folder.children if split_named(name)]) > 1:
            raise UserError(
                f"{where} has the folders {some(children)}, and {label} has the splits {some(splits)}; "
                "give the folder that holds the splits, or a CSV manifest."
            )
    return [(folder, label, None) for label, folder in children.items()]


def _inside_split(name: str, folder: _Folder) -> _Folder:
    """Unpacking `train.zip` into `train` leaves the classes in `train/train`."""
    if len(folder.children) == 1:
        ((inner, only),) = folder.children.items()
        if only.children and loose(inner) in (loose(name), "images"):
            return only
    return folder


def _one_spelling(classes: _Classes) -> dict[str, str]:
    """`train/Sea_Lake` and `test/sea lake` are one class, unless some split has both spellings."""
    uses = Counter((loose(name), split) for name, split in {(composed(n), s) for _, n, s in classes})
    distinct = {key for (key, _), count in uses.items() if count > 1}
    first: dict[str, str] = {}
    return {
        name: composed(name) if loose(name) in distinct else first.setdefault(loose(name), composed(name))
        for _, name, _ in sorted(classes, key=lambda item: (item[2] != "train", item[1]))
    }


def _warnings(classes: _Classes, folders: list[str]) -> list[str]:
    warnings = []
    paths = {folder.path.rstrip("/") for folder, _, _ in classes}
    parents = {path.rpartition("/")[0] for path in paths}
    if empty := sorted(path for path in folders if path.rpartition("/")[0] in parents and path not in paths):
        warnings.append(f"Folders without images are left out: {some(empty)}.")
    nested = sorted(child.path.rstrip("/") for folder, _, _ in classes for child in folder.children.values())
    if nested:
        warnings.append(
            f"Subfolders count as part of the class above them: {some(nested, 3)}. If each shows one object, "
            "a manifest's group column keeps it on one side of the split."
        )
    return warnings
