"""The paper's 11 data sets: where CoOp's data folder keeps each, and its hand-written template."""

import os
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.datasets.spelling import loose
from ipo_tui.errors import UserError
from ipo_tui.paths import data_folder, typed_path

DOWNLOADED_SPLIT = "split_torchvision.json"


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
        """CoOp's own copy goes before a download."""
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
    """The set that a DATASET argument names. A file or folder of that name goes first."""
    return None if os.path.lexists(dataset) else known_set(dataset)


def dataset_path(dataset: str) -> Path:
    if not (known := meant_set(dataset)):
        return typed_path(dataset)
    if found := known.find(data_folder()):
        return found
    download = f"; `ipo-tui run {known.name}` can also download it" * known.downloads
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
