"""The paper's 11 data sets as CoOp's data folder keeps them, with their hand-written templates."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ipo_tui.data import limits
from ipo_tui.data.catalog import Catalog, CatalogEntry, Split
from ipo_tui.data.files import too_many_files
from ipo_tui.data.readers.folders import read_folders
from ipo_tui.data.readers.locator import Locator, none_found
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import loose, printable, some
from ipo_tui.data.text_files import load_text, read_text
from ipo_tui.errors import UserError
from ipo_tui.paths import data_folder, typed_path
from ipo_tui.prompts.protocols import Progress

DOWNLOADED_SPLIT = "split_torchvision.json"

Rows = list[tuple[str, int, str]]

_SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class KnownSet:
    name: str
    other_name: str
    folder: str
    images: str  # the folders of images, inside `folder`
    index: str  # the file that fixes the classes and their order
    test_images: int  # in CoOp's split
    template: str = "a photo of a <CLASS>."
    downloads: bool = True  # through torchvision

    def download_folder(self, data: Path) -> Path:
        return data / "torchvision" / self.name

    def find(self, data: Path) -> Path | None:
        """The set's folder under `data`, or None. CoOp's own copy takes precedence over a download."""
        if (data / self.folder / self.index).is_file():
            return data / self.folder
        return self.download_folder(data) if self.download_folder(data).is_dir() else None

    def missing(self, data: Path) -> str:
        return (
            f"put {self.images} and {self.index} in {data / self.folder}, as CoOp's DATASETS.md describes, "
            "or point IPO_TUI_DATA at your CoOp data folder"
        )


# fmt: off
SETS = (
    KnownSet("imagenet", "imagenet1k", "imagenet", "images/train/, images/val/", "classnames.txt", 50000,
             downloads=False),
    KnownSet("caltech101", "caltech", "caltech-101", "101_ObjectCategories/", "split_zhou_Caltech101.json",
             2465),
    KnownSet("oxford_pets", "pets", "oxford_pets", "images/", "split_zhou_OxfordPets.json", 3669,
             "a photo of a <CLASS>, a type of pet."),
    KnownSet("stanford_cars", "cars", "stanford_cars", "cars_train/, cars_test/",
             "split_zhou_StanfordCars.json", 8041, downloads=False),
    KnownSet("oxford_flowers", "flowers102", "oxford_flowers", "jpg/", "split_zhou_OxfordFlowers.json", 2463,
             "a photo of a <CLASS>, a type of flower."),
    KnownSet("food101", "food", "food-101", "images/", "split_zhou_Food101.json", 30300,
             "a photo of <CLASS>, a type of food."),
    KnownSet("fgvc_aircraft", "aircraft", "fgvc_aircraft", "images/, images_variant_*.txt", "variants.txt",
             3333, "a photo of a <CLASS>, a type of aircraft."),
    KnownSet("sun397", "sun", "sun397", "SUN397/", "split_zhou_SUN397.json", 19850, downloads=False),
    KnownSet("dtd", "describable_textures", "dtd", "images/", "split_zhou_DescribableTextures.json", 1692,
             "<CLASS> texture."),
    KnownSet("eurosat", "eurosat_rgb", "eurosat", "2750/", "split_zhou_EuroSAT.json", 8100,
             "a centered satellite photo of <CLASS>."),
    KnownSet("ucf101", "ucf", "ucf101", "UCF-101-midframes/", "split_zhou_UCF101.json", 3783,
             "a photo of a person doing <CLASS>.", downloads=False),
)
# fmt: on
_BY_NAME = {loose(name): each for each in SETS for name in (each.name, each.other_name)}


def known_set(name: str) -> KnownSet | None:
    return None if "/" in name else _BY_NAME.get(loose(name))


def meant_set(dataset: str) -> KnownSet | None:
    """The set that a DATASET argument names, unless a file or folder has that name."""
    return None if os.path.lexists(dataset) else known_set(dataset)


def dataset_path(dataset: str) -> Path:
    if not (known := meant_set(dataset)):
        return typed_path(dataset)
    if found := known.find(data_folder()):
        return found
    download = f"; `ipo-tui run {known.name}` can also download it" if known.downloads else ""
    raise UserError(f"{known.name} is not here; {known.missing(data_folder())}{download}.")


def set_at(dataset: Path) -> KnownSet | None:
    """The set that lies in this folder, or that this split file lists."""
    if (dataset / DOWNLOADED_SPLIT).is_file():
        return known_set(dataset.name)
    return next(
        (each for each in SETS if dataset.name == each.index or (dataset / each.index).is_file()), None
    )


def split_departure(dataset: Path, test_images: int) -> str | None:
    """How a data set's split differs from the one behind published figures."""
    if not (known := set_at(dataset)):
        return "it is none of the paper's sets in CoOp's layout"
    if (dataset / DOWNLOADED_SPLIT).is_file():
        return "the split is not CoOp's"
    if test_images != known.test_images:
        return f"it has {test_images:,} test images, and CoOp's split {known.test_images:,}"
    return None


class _SplitFile(msgspec.Struct):
    train: Rows
    test: Rows
    val: Rows = []


def is_split_file(name: str) -> bool:
    return name.lower().startswith("split_") and name.lower().endswith(".json")


def has_coop_form(source: Path) -> bool:
    return is_split_file(source.name) or bool(re.search(r'"train"\s*:\s*\[\s*\[', read_text(source)))


def read_coop(source: Path, progress: Progress) -> Catalog:
    text, warnings = load_text(source)
    try:
        listed = msgspec.json.decode(text, type=_SplitFile, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{source.name} is not a CoOp split file ({error}); "
            'write {"train": [[path, label number, class name], …], "val": …, "test": …}.'
        ) from None
    catalog = listed_catalog(
        source, {"train": listed.train, "val": listed.val, "test": listed.test}, progress
    )
    catalog.warnings.extend(warnings)
    if source.name == DOWNLOADED_SPLIT:
        catalog.warnings.append("The split is not CoOp's, so figures do not compare with published ones.")
    return catalog


def listed_catalog(source: Path, splits: dict[Split, Rows], progress: Progress) -> Catalog:
    """The catalog of each split's rows. A row is a path, a label number and a class name."""
    rows = [(split, *row) for split, part in splits.items() for row in part]
    if not rows:
        raise UserError(f"{source.name} lists no images; give a split file that does.")
    if len(rows) > limits.MAX_IMAGES:
        raise too_many_files(source)
    names = _names(source, {(number, name) for _, _, number, name in rows})
    # A label is the class's name. Where one repeats, as in ImageNet, the number tells them apart.
    uses = Counter(names.values())
    labels = {number: name if uses[name] == 1 else f"{name} #{number}" for number, name in names.items()}
    locator = Locator(source, [row[1] for row in rows])
    entries, skipped = [], []
    for done, (split, path, number, _) in enumerate(rows):
        if done % 1000 == 0:
            progress("Finding files", done, len(rows))
        if found := locator.find(path, split):
            entries.append(CatalogEntry(found, labels[number], split))
        else:
            skipped.append(Skipped(path, "no such file"))
    if not entries:
        raise none_found(source, rows[0][1])
    # Published figures use these names as they stand, with only underscores read as spaces.
    published = [name.replace("_", " ") for name in names.values()]
    root = source.parent
    return Catalog(root.resolve().name, root, list(labels.values()), entries, skipped, coop_names=published)


def _names(source: Path, pairs: set[tuple[int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in sorted(pairs):
        if names.setdefault(number, name) != name:
            raise UserError(
                f'{source.name} calls label {number} both "{printable(names[number])}" '
                f'and "{printable(name)}"; give each label one name.'
            )
    return names


def index_of(folder: Path) -> Path | None:
    """The file that lists the classes, if the folder holds FGVC Aircraft or ImageNet."""
    if (index := folder / "variants.txt").is_file() and (folder / "images_variant_test.txt").is_file():
        return index
    index = folder / "classnames.txt"
    return index if index.is_file() and (folder / "images" / "val").is_dir() else None


def read_indexed(folder: Path, progress: Progress) -> Catalog | None:
    """The catalog of FGVC Aircraft or ImageNet, which have no split file. None for other folders."""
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
    """ImageNet's catalog, with the val split as the test split, since the test labels are secret."""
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
