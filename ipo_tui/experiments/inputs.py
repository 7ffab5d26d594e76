"""Digests of the files that a job reads. They hold no path and no date, so a copy has the same."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from ipo_tui.datasets.catalog import Catalog, Hints
from ipo_tui.datasets.parallel import read_each
from ipo_tui.datasets.readers.known import set_at
from ipo_tui.datasets.readers.layouts import read_catalog
from ipo_tui.datasets.segmentation.masked import Masked, read_masked
from ipo_tui.datasets.selecting import classes_of, hints_of
from ipo_tui.paths import sweeps_folder
from ipo_tui.prompts.protocols import Progress
from ipo_tui.saving import save_if_possible
from ipo_tui.settings import Settings

_FOLDER_PREFIXES = ("hf:", "open_clip:local-dir:", "local:")


class Inputs:
    """Reads each data set and model folder once, however many jobs name it."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._data: dict[tuple[str, str, Hints], tuple[Catalog, Masked | None, str]] = {}
        self._models: dict[str, str] = {}

    def digest(self, settings: Settings) -> str:
        """Of the images, labels, splits, groups, masks, class names and descriptions, and of the models.

        Raises `UserError` for data or classes that a run would refuse. No image is decoded.
        """
        catalog, masked, data = self._data_of(settings)
        classes, novel, _ = classes_of(catalog, settings, masked)
        models = [self._model(spec) for spec in (settings.model, settings.llm, settings.captioner)]
        return digest_of(data, classes, novel, models)

    def _data_of(self, settings: Settings) -> tuple[Catalog, Masked | None, str]:
        key = dataset, kind, hints = settings.dataset, settings.kind, hints_of(settings)
        if key not in self._data:
            masked = read_masked(dataset, self._progress) if kind == "segmentation" else None
            catalog = masked.catalog if masked else read_catalog(dataset, self._progress, hints=hints)
            files = [str(catalog.root / each.path) for each in catalog.entries]
            # File names decide which images are drawn, and the folder above them all does not.
            start = len(os.path.commonpath(files).rstrip("/"))
            entries = [x._replace(path=file[start:]) for x, file in zip(catalog.entries, files, strict=True)]
            masks = [masked.masks[each.path] for each in catalog.entries] if masked else []
            known = set_at(Path(dataset))
            digest = digest_of(
                (entries, catalog.labels, catalog.coop_names, known and known.name),
                {name: [own.get(x.path) for x in catalog.entries] for name, own in catalog.clues.items()},
                [(each.digest, each.legend) for each in masks],
                self._contents(catalog.name, files),
            )
            self._data[key] = catalog, masked, digest
        return self._data[key]

    def _model(self, spec: str) -> str:
        """The digest of a local model's files. Any other model is known by its name."""
        for prefix in _FOLDER_PREFIXES:
            folder = Path(spec.removeprefix(prefix))
            if spec not in self._models and spec.startswith(f"{prefix}/") and folder.is_dir():
                names = sorted(each.name for each in folder.glob("[!.]*") if each.is_file())
                contents = self._contents(folder.name, [str(folder / name) for name in names])
                self._models[spec] = digest_of(prefix, names, contents)
        return self._models.get(spec, spec)

    def _contents(self, name: str, files: Sequence[str]) -> str:
        """Hashing a large set takes minutes, so it is repeated only if one of its files was touched."""
        remembered = sweeps_folder() / "digests" / digest_of([_status(each) for each in files])
        if remembered.exists():
            return remembered.read_text()
        digests = []
        with closing(read_each(_file_digest, files)) as results:
            for done, each in enumerate(results):
                self._progress(f"Hashing {name}", done, len(files))
                digests.append(each)
        digest = digest_of(digests)
        if None not in digests:
            save_if_possible(remembered, digest.encode())
        return digest


def digest_of(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()


def _status(file: str) -> tuple[bytes, int, int, int, int] | None:
    """Any write changes `st_ctime_ns`, which no copying tool can set back."""
    with suppress(OSError):
        status = Path(file).stat()
        return os.fsencode(file), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def _file_digest(file: str) -> str | None:
    """None for a file that cannot be read, which a run skips."""
    with suppress(OSError):
        if Path(file).is_file():
            with Path(file).open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
    return None
