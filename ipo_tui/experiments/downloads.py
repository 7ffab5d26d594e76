"""Downloads a known set through torchvision, and lists it as CoOp would."""

import json
import random
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ipo_tui.data.readers.coop import DOWNLOADED_SPLIT, KnownSet, Rows, meant_set
from ipo_tui.errors import UserError
from ipo_tui.paths import data_folder
from ipo_tui.prompts.text import one_line
from ipo_tui.run.options import with_options
from ipo_tui.settings import Settings

# CoOp's names, where they are not the folders'. None leaves a folder out.
_CALTECH = {
    "BACKGROUND_Google": None,
    "Faces_easy": None,
    "Faces": "face",
    "Leopards": "leopard",
    "Motorbikes": "motorbike",
    "airplanes": "airplane",
}
_EUROSAT = {
    "AnnualCrop": "Annual Crop Land",
    "HerbaceousVegetation": "Herbaceous Vegetation Land",
    "Highway": "Highway or Road",
    "Industrial": "Industrial Buildings",
    "Pasture": "Pasture Land",
    "PermanentCrop": "Permanent Crop Land",
    "Residential": "Residential Buildings",
    "SeaLake": "Sea or Lake",
}
_SHARES = {"train": (0, 0.5), "val": (0.5, 0.7), "test": (0.7, 1)}  # CoOp's, for a set with no split
_WITH_SPLITS = {
    "oxford_pets": ("OxfordIIITPet", {"train": "trainval", "test": "test"}),
    "oxford_flowers": ("Flowers102", {"train": "train", "val": "val", "test": "test"}),
    "food101": ("Food101", {"train": "train", "test": "test"}),
    "dtd": ("DTD", {"train": "train", "val": "val", "test": "test"}),
}


def with_dataset(settings: Settings, options: Mapping[str, str], note: Callable[[str], None]) -> Settings:
    """As `with_options`. Once the other options are valid, a known set that is not here is downloaded."""
    settings = with_options(settings, {name: text for name, text in options.items() if name != "dataset"})
    if "dataset" not in options:
        return settings
    download_if_missing(options["dataset"], note)
    return with_options(settings, {"dataset": options["dataset"]})


def download_if_missing(dataset: str, note: Callable[[str], None]) -> None:
    """Downloads the known set that `dataset` names, if it is missing and torchvision has it."""
    known, data = meant_set(dataset), data_folder()
    if not known or not known.downloads or known.find(data):
        return
    target = known.download_folder(data)
    note(f"Downloading {known.name} through torchvision to {target}")
    # torchvision takes a half-unpacked folder for a whole one, so the folder gets its name last.
    draft = target.with_suffix(".part")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        with redirect_stdout(sys.stderr):
            _download(known, draft).rename(target)
    except (OSError, RuntimeError) as error:
        reason = one_line(str(error))[:200].rstrip(".")
        raise UserError(f"Cannot download {known.name} ({reason}); {known.missing(data)}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _download(known: KnownSet, root: Path) -> Path:
    """Downloads a set into `root`, and returns the folder that holds it in CoOp's layout."""
    from torchvision import datasets

    if known.name == "fgvc_aircraft":  # CoOp uses its own split
        datasets.FGVCAircraft(root, download=True)
        return root / "fgvc-aircraft-2013b" / "data"
    if known.name == "caltech101":
        datasets.Caltech101(root, download=True)
        splits = _drawn(root, root / "caltech101" / "101_ObjectCategories", _CALTECH)
    elif known.name == "eurosat":
        datasets.EuroSAT(root, download=True)
        splits = _drawn(root, root / "eurosat" / "2750", _EUROSAT)
    else:
        kind, names = _WITH_SPLITS[known.name]
        loaded = {ours: getattr(datasets, kind)(root, own, download=True) for ours, own in names.items()}
        splits = {split: _rows(root, each) for split, each in loaded.items()}
    (root / DOWNLOADED_SPLIT).write_text(json.dumps(splits))
    return root


def _rows(root: Path, dataset: Any) -> Rows:
    # No public attribute has the paths, and indexing the set would decode every image.
    files = getattr(dataset, "_image_files", None) or dataset._images
    return [
        (str(Path(file).relative_to(root)), label, dataset.classes[label].lower())
        for file, label in zip(files, dataset._labels, strict=True)
    ]


def _drawn(root: Path, images: Path, names: Mapping[str, str | None]) -> dict[str, Rows]:
    named = [(each, names.get(each.name, each.name)) for each in sorted(images.iterdir()) if each.is_dir()]
    splits: dict[str, Rows] = {split: [] for split in _SHARES}
    for label, (folder, name) in enumerate((folder, name) for folder, name in named if name):
        files = sorted(folder.glob("*.jpg"))
        random.Random(label).shuffle(files)
        for split, (start, end) in _SHARES.items():
            own = files[round(start * len(files)) : round(end * len(files))]
            splits[split] += [(str(file.relative_to(root)), label, name) for file in own]
    return splits
