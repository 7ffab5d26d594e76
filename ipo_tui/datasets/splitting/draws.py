"""Gives each image a seeded random number that depends on its name, not on its neighbours."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ipo_tui.datasets.catalog import Entry
from ipo_tui.datasets.spelling import loose, natural

FOUND = "like-"  # begins the name of a group that no table gave


class Item(NamedTuple):
    entry: Entry
    key: str  # the same in a copy with other case, separators, formats or folders
    unit: str  # what stays on one side of a split: the image's group, or the image alone


def draw(purpose: str, seed: int, key: str) -> float:
    """Uniform from 0 to 1, and the same on every machine and Python version."""
    digest = hashlib.blake2b(f"{purpose}\0{seed}\0{key}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) / 2**64


def unit_draws(items: Iterable[Item], purpose: str, seed: int) -> dict[str, float]:
    """A table's group draws by its name, and any other unit by the first key of its images."""
    keys: dict[str, str] = {}
    for entry, key, unit in items:
        key = loose(entry.group) if entry.group and not entry.group.startswith(FOUND) else key
        keys[unit] = min(key, keys.get(unit, key))
    return {unit: draw(purpose, seed, key) for unit, key in keys.items()}


def keyed(entries: Sequence[Entry]) -> list[Item]:
    """One class's images. Where file names repeat, all but those of the first folder add their folder."""
    folders: dict[str, list[Entry]] = {}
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
    """In the order in which shots are taken."""
    return in_turns(sorted(items, key=lambda item: (draw("shots", seed, item.key), item.entry.path)))


def in_turns(order: Sequence[Item]) -> list[Item]:
    """One image of every group before a second of any."""
    taken: dict[str, int] = {}
    turns = []
    for item in order:
        group = item.entry.group
        turns.append(taken.get(group, 0))
        if group:
            taken[group] = turns[-1] + 1
    return [order[place] for place in sorted(range(len(order)), key=turns.__getitem__)]
