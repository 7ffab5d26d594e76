"""Splits: which images are for training, validation and testing, and which classes are novel."""

import csv
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ipo_tui.data.catalog import Catalog, CatalogEntry, Split
from ipo_tui.data.labels import LabelIndex
from ipo_tui.data.spelling import counted, loose, natural, printable, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import ClassName

FOUND = "like-"  # begins the name of a group that no table gave

TEST_SHARE = 0.25


class Item(NamedTuple):
    entry: CatalogEntry
    key: str  # of the file's name; ignores case, separators, the format and mostly the folder
    unit: str  # what stays on one side of a split: the image's group, or the image alone


ByClass = list[list[Item]]


@dataclass(frozen=True)
class Sides:
    train: ByClass
    val: ByClass
    test: ByClass
    kept_for_training: list[str]
    warnings: list[str]


def draw(purpose: str, seed: int, key: str) -> float:
    """A number that is uniform from 0 to 1, and the same on every machine and Python version."""
    digest = hashlib.blake2b(f"{purpose}\0{seed}\0{key}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) / 2**64


def unit_draws(items: Iterable[Item], purpose: str, seed: int) -> dict[str, float]:
    """A random number for each unit, from a table's name for the group, or else from the lowest key."""
    keys: dict[str, str] = {}
    for entry, key, unit in items:
        key = loose(entry.group) if entry.group and not entry.group.startswith(FOUND) else key
        keys[unit] = min(key, keys.get(unit, key))
    return {unit: draw(purpose, seed, key) for unit, key in keys.items()}


def keyed(entries: Sequence[CatalogEntry]) -> list[Item]:
    """One class's entries as items. A file name that repeats in a later folder has that folder in its key."""
    folders: dict[str, list[CatalogEntry]] = {}
    for entry in entries:
        folders.setdefault(entry.path.rpartition("/")[0], []).append(entry)
    owners: dict[tuple[str | None, str], str] = {}
    items = []
    for folder in sorted(folders, key=natural):
        for entry in folders[folder]:
            name = entry.path.rpartition("/")[2]
            key = loose(name.rpartition(".")[0] or name)
            if owners.setdefault((entry.split, key), folder) != folder:
                key = "/".join([*map(loose, folder.split("/")[-2:]), key])
            items.append(Item(entry, key, f"\0{entry.group}" if entry.group else entry.path))
    return items


def shuffled(items: Iterable[Item], seed: int) -> list[Item]:
    """The items in the order in which shots are taken."""
    return in_turns(sorted(items, key=lambda item: (draw("shots", seed, item.key), item.entry.path)))


def in_turns(order: Sequence[Item]) -> list[Item]:
    """The items reordered so that every group has one image before any has a second."""
    taken: dict[str, int] = {}
    turns = []
    for item in order:
        group = item.entry.group
        turns.append(taken.get(group, 0))
        if group:
            taken[group] = turns[-1] + 1
    return [order[place] for place in sorted(range(len(order)), key=turns.__getitem__)]


def needs_drawing(catalog: Catalog) -> bool:
    """Whether the data leaves the side of some image open."""
    given = {entry.split for entry in catalog.entries}
    return None in given or (given == {"train"} and not catalog.run)


def split(catalog: Catalog, seed: int, earlier: Mapping[str, bool], progress: Progress) -> Sides:
    """The images by side and class. Keeps the data's own split, and draws what that leaves open.

    `earlier` has, by path, whether an image was a test image in the run that is carried over.
    """
    entries: dict[str, list[CatalogEntry]] = {label: [] for label in catalog.labels}
    for entry in catalog.entries:
        entries.setdefault(entry.label, []).append(entry)  # images without a tag come last
    classes = []
    for done, members in enumerate(entries.values()):
        progress("Sorting images", done, len(entries))
        classes.append(keyed(members))

    warnings = []
    given = Counter(entry.split for entry in catalog.entries)
    meaning: dict[Split | None, Split | None] = {"train": "train", "val": "val", "test": "test", None: None}
    needs_test = not given["test"] and not catalog.run  # a run that began without labels has none
    if needs_test and given["val"]:
        meaning["val"] = "test"
        warnings.append("There is no test split, so the validation images serve as test images.")
    elif needs_test:
        meaning["train"] = None
    if given[None] and len(given) > 1:
        warnings.append(f"The split is empty for {counted(given[None], 'image')}; group or seed decides it.")

    sides: dict[str, Split] = {}
    drawn: set[str] = set()
    kept = []
    if needs_drawing(catalog):
        items = [item for members in classes for item in members]
        sides = {item.unit: side for item in items if (side := meaning[item.entry.split])}
        fixed = _earlier_units(items, earlier) | {unit: side == "test" for unit, side in sides.items()}
        progress("Splitting")
        numbers = unit_draws(items, "split", seed)
        drawn = {unit for unit, number in numbers.items() if fixed.get(unit, number < TEST_SHARE)}

        def bounds(_: int, units: int) -> tuple[int, int]:
            # After an earlier run, only a class without any test image may take one from training.
            return min(units // 2, 1 if earlier else max(1, units // 10)), units // 2

        _balance(classes, numbers, drawn, fixed, bounds)
        kept = sorted(i.entry.path for i in items if i.unit not in drawn and numbers[i.unit] < TEST_SHARE)

    result: dict[Split, ByClass] = {side: [[] for _ in classes] for side in ("train", "val", "test")}
    for index, class_items in enumerate(classes):
        for item in class_items:
            side = meaning[item.entry.split] or sides.get(item.unit)
            result[side or ("test" if item.unit in drawn else "train")][index].append(item)
    return Sides(result["train"], result["val"], result["test"], kept, warnings)


def reserve_for_validation(train: ByClass, count: int, seed: int) -> set[str]:
    """Units that hold about `count` images of each class, and at most half of its units."""
    numbers = unit_draws((item for items in train for item in items), "val", seed)
    reserved: set[str] = set()

    def bounds(images: int, units: int) -> tuple[int, int]:
        return min(units // 2, math.ceil(count * units / max(images, 1))), units

    _balance(train, numbers, reserved, {}, bounds)
    return reserved


def _earlier_units(items: Sequence[Item], earlier: Mapping[str, bool]) -> dict[str, bool]:
    """Whether each unit was for testing. One that was on both sides may have been seen, so was not."""
    units: dict[str, bool] = {}
    for item in items:
        if item.entry.path in earlier:
            units[item.unit] = units.get(item.unit, True) and earlier[item.entry.path]
    return units


def _balance(
    classes: ByClass,
    numbers: Mapping[str, float],
    held: set[str],
    fixed: Mapping[str, bool],
    bounds: Callable[[int, int], tuple[int, int]],
) -> None:
    """Moves units in or out of `held` until each class holds out a number of them within its bounds.

    A group may span classes, so no move takes the last unit from any class's side.
    """
    units = [{item.unit for item in items} for items in classes]
    out = [len(own & held) for own in units]
    ranges = [bounds(len(items), len(own)) for items, own in zip(classes, units, strict=True)]
    off = [index for index, (least, most) in enumerate(ranges) if not least <= out[index] <= most]
    owners: dict[str, list[int]] = {unit: [] for index in off for unit in units[index]}
    for index, own in enumerate(units):
        for unit in own:
            if unit in owners:
                owners[unit].append(index)
    for index in off:
        own, (least, most) = units[index], ranges[index]
        order = sorted((unit for unit in own if unit not in fixed), key=lambda unit: (numbers[unit], unit))
        for unit in order:
            spare = all(len(units[owner]) - out[owner] > 1 for owner in owners[unit])
            if out[index] < least and unit not in held and spare:
                held.add(unit)
                for owner in owners[unit]:
                    out[owner] += 1
        for unit in reversed(order):
            spare = out[index] == len(own) or all(out[owner] > 1 for owner in owners[unit])
            if out[index] > most and unit in held and spare:
                held.remove(unit)
                for owner in owners[unit]:
                    out[owner] -= 1


def check_shared_classes(catalog: Catalog) -> None:
    """Refuses data whose val or test split shares no class with training, as a misread one does."""
    labels: dict[Split | None, set[str]] = {}
    for entry in catalog.entries:
        labels.setdefault(entry.split, set()).add(entry.label)
    trained = labels.get("train", set()) | labels.get(None, set())
    for split in ("val", "test"):
        if trained and split in labels and trained.isdisjoint(labels[split]):
            own, other = (some(sorted(each, key=natural), 3) for each in (trained, labels[split]))
            raise UserError(
                f"The splits of {printable(catalog.name)} share no class: train has {own}, and {split} has "
                f"{other}. Give each class one label in all splits, or give the training images alone."
            )


def novel_classes(
    option: str, classes: Sequence[ClassName], background: int | None = None
) -> tuple[int, ...]:
    """The indices of the classes that the value of `--novel` holds out."""
    word = option.strip().lower()
    if word in ("auto", "none", ""):
        return ()
    things = [place for place in range(len(classes)) if place != background]
    novel = set(things[(len(things) + 1) // 2 :]) if word == "half" else _named(option, classes)
    if background in novel:
        raise UserError("The background cannot be held out; take it out of --novel.")
    if len(classes) - len(novel) < 2:
        left = counted(len(classes) - len(novel), "base class")
        raise UserError(
            f"--novel {printable(option)} leaves {left} of the two needed; hold out fewer, or none."
        )
    return tuple(sorted(novel))


def _named(option: str, classes: Sequence[ClassName]) -> set[int]:
    if whole := [place for place, item in enumerate(classes) if option in (item.label, item.name)]:
        return set(whole)
    index = LabelIndex(classes)
    novel: set[int] = set()
    (names,) = csv.reader([" ".join(option.split())], skipinitialspace=True)
    for name in filter(None, map(str.strip, names)):
        if not (found := index.find(name)):
            raise UserError(
                f'--novel has "{printable(name)}", which is no class; '
                f"give half, none, or some of {some([item.label for item in classes], 10)}."
            )
        novel.update(found)
    return novel
