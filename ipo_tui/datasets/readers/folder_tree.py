"""The tree of folders that hold images, and which of two levels in it has the classes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from ipo_tui.datasets.catalog import Hints, words_of
from ipo_tui.datasets.labels import label_key
from ipo_tui.datasets.spelling import natural, some
from ipo_tui.errors import UserError


class Folder:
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
        """Itself, or the folder of folders that is all it holds."""
        only = next(iter(self.children.values())) if len(self.children) == 1 and not self.images else None
        return only.unwrapped() if only and only.children else self


def class_level(
    where: Path, upper: dict[str, Folder], hints: Hints, labelled: Callable[[Folder], dict[str, Folder]]
) -> list[tuple[str, Folder]]:
    """The `upper` folders by label, or the `labelled` folders inside them if the hints name those."""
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
    """Subfolders that recur, as under `Photo` and `Sketch` or in a second copy, or outnumber the upper."""
    uses = Counter(label_key(name) for own in lower for name in own)
    uses.update(label_key(name) for name, own in zip(upper, lower, strict=True) if name not in own)
    nested = [own for own in lower if own]
    lone = len(nested) == 1 and len(nested[0]) >= len(lower)
    rivals = {label_key(name): name for own in nested for name in own if lone or uses[label_key(name)] > 1}
    if len(rivals) < 2 or are_batches(list(rivals.values())):
        return []
    return sorted(rivals.values(), key=natural)


def are_batches(names: list[str]) -> bool:
    """Dates, or one word with numbers, as in `day 1` and `day 2`. Bare numbers may well be classes."""
    stems = {"".join(words_of(name)) for name in names}
    return (
        len(stems) == 1
        and stems.isdisjoint(("class", "label", "c", "n"))
        and not all(map(str.isdigit, names))
    )
