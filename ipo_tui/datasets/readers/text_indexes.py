"""Reads FGVC Aircraft and ImageNet, which CoOp's data folder lists in text files and not in a split file."""

from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.catalog import Catalog, Split
from ipo_tui.datasets.readers.coop import Rows, listed_catalog
from ipo_tui.datasets.readers.folders import read_folders
from ipo_tui.datasets.spelling import printable, some
from ipo_tui.datasets.text_files import load_text, read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress

_SPLITS: tuple[Split, ...] = ("train", "val", "test")


def index_of(folder: Path) -> Path | None:
    """The file that lists the classes, if the folder holds one of the two sets."""
    if (index := folder / "variants.txt").is_file() and (folder / "images_variant_test.txt").is_file():
        return index
    index = folder / "classnames.txt"
    return index if index.is_file() and (folder / "images" / "val").is_dir() else None


def read_indexed(folder: Path, progress: Progress) -> Catalog | None:
    if not (index := index_of(folder)):
        return None
    catalog = (_aircraft if index.name == "variants.txt" else _imagenet)(index, progress)
    catalog.warnings.extend(load_text(index).warnings)
    return catalog


def _aircraft(index: Path, progress: Progress) -> Catalog:
    numbers = {name: number for number, name in enumerate(_lines(index))}
    splits: dict[Split, Rows] = {}
    for split in _SPLITS:
        file = index.with_name(f"images_variant_{split}.txt")
        pairs = _pairs(file)
        if unknown := [name for _, name in pairs if name not in numbers]:
            raise UserError(f'{file.name} has "{printable(unknown[0])}", which {index.name} lacks; add it.')
        splits[split] = [(f"images/{image}.jpg", numbers[name], name) for image, name in pairs]
    return listed_catalog(index, splits, progress)


def _imagenet(index: Path, progress: Progress) -> Catalog:
    """Its test labels are secret, so everyone tests on the val split."""
    names, catalog = dict(_pairs(index)), read_folders(index.with_name("images"), progress)
    if unnamed := [label for label in catalog.labels if not names.get(label)]:
        raise UserError(f"{index} has no line for the folders {some(unnamed)}; add one for each.")
    entries = [each._replace(split="test") if each.split == "val" else each for each in catalog.entries]
    published = [names[label].replace("_", " ") for label in catalog.labels]
    return replace(catalog, name=index.parent.name, entries=entries, coop_names=published)


def _lines(file: Path) -> list[str]:
    return [" ".join(line.split()) for line in read_text(file).splitlines() if line.strip()]


def _pairs(file: Path) -> list[tuple[str, str]]:
    return [line.partition(" ")[::2] for line in _lines(file)]
