"""A sweep's jobs and their results, which are stored under a digest of their inputs and shared by sweeps."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from ipo_tui.data.catalog import Catalog, Hints
from ipo_tui.data.parallel import read_each
from ipo_tui.data.readers.coop import set_at
from ipo_tui.data.readers.masks import Masked
from ipo_tui.data.selector import classes_of, hints_of, read_data
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.paths import save_if_possible, save_whole, sweeps_folder
from ipo_tui.plugins import POINTS, is_plugin, source_of
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.run.creation import template_of
from ipo_tui.run.short_paths import PATH_SETTINGS
from ipo_tui.settings import Settings

_FOLDER_PREFIXES = ("hf:", "open_clip:local-dir:", "local:")

FIXED = ("plain", "hand-written", "ensemble", "random-words", "linear-head")  # one job measures them all
BASELINES = (*FIXED, "random-search", "descriptions", "coop")


@dataclass(frozen=True)
class Protocol:
    """What a test figure depends on, besides the method."""

    settings: Settings
    model: ModelFacts
    device: str
    split_departure: str | None  # None is CoOp's whole split
    test_digest: str  # of the test images' contents and labels, or masks
    images: dict[str, int]
    classes: tuple[str, ...]  # in label order
    novel: tuple[int, ...]
    versions: dict[str, str]


@dataclass(frozen=True)
class Measured:
    method: str
    prompt: str
    base: float | None  # None for a lone class, which has no other to be ranked against
    novel: float | None = None
    h: float | None = None
    right: tuple[bytes, ...] = ()  # for the base and any novel test images: a byte for each, 1 if it is right


@dataclass(frozen=True)
class JobResult:
    """A job's figures on one set: its own, and then each target."""

    protocol: Protocol
    rows: tuple[Measured, ...]
    run: str  # the name of the run that measured them


class Inputs:
    """Reads each data set and model folder once, however many jobs name it."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._data: dict[tuple[str, str, Hints], tuple[Catalog, Masked | None, str]] = {}
        self._models: dict[str, str] = {}

    def digest(self, settings: Settings) -> str:
        """A digest of the images, labels, splits, groups, masks, classes, models, code and meta-prompt.

        Raises `UserError` for data or classes that a run would refuse. No image is decoded.
        """
        catalog, masked, data = self._data_of(settings)
        classes, novel, _ = classes_of(catalog, settings, masked)
        models = [self._model(spec) for spec in (settings.model, settings.llm, settings.captioner)]
        code = [source_of(spec) for point in POINTS if is_plugin(spec := getattr(settings, point))]
        return digest_of(data, classes, novel, models, code, settings.meta_prompt and template_of(settings))

    def _data_of(self, settings: Settings) -> tuple[Catalog, Masked | None, str]:
        key = dataset, _, hints = settings.dataset, settings.kind, hints_of(settings)
        if key not in self._data:
            catalog, masked = read_data(settings, hints, self._progress)
            catalog.kind.require(Feature.SWEEP, dataset)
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
        """A digest of the files' contents. It is remembered until a file changes, as hashing is slow."""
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


@dataclass(frozen=True)
class SweepJob:
    kind: Literal["search", "baselines", "descriptions", "coop"]
    settings: Settings
    attempt: int = 1
    baselines: tuple[str, ...] = ()
    template: str | None = None  # the hand-written one
    updates: int | None = None  # of CoOp; None is its own schedule
    targets: tuple[Settings, ...] = ()  # the other sets that the result is tried on
    inputs: tuple[str, ...] = ()  # the `Inputs.digest` of its own set, and then of each target

    @property
    def run(self) -> str:
        """The name of the job's run, which depends on its files' paths too, since a run records those.

        The name ignores the targets, so that asking for transfer later repeats no search.
        """
        data = re.sub(r"[^\w.-]+", "-", Path(self.settings.dataset).name)[:30]
        paths = [getattr(self.settings, name) for name in PATH_SETTINGS]
        return f"sweep-{data}-{self._named(self.inputs[:1], paths)}"

    @property
    def name(self) -> str:
        """The name of the job's results, which depends on the files' contents and not on their paths."""
        return f"sweep-{self._named(self.inputs, list(map(_portable, self.targets)))}"

    def _named(self, *more: object) -> str:
        method = self.settings.strategy if self.kind == "search" else self.kind
        facts = self.kind, _portable(self.settings), self.attempt, self.baselines, self.template, self.updates
        return f"{method}-seed{self.settings.seed}-{digest_of(facts, more)[:10]}"

    def require_unchanged(self, progress: Progress) -> None:
        """Raises `UserError` if the job's files have changed since it was planned."""
        now = Inputs(progress)
        for settings, planned in zip((self.settings, *self.targets), self.inputs, strict=False):
            if now.digest(settings) != planned:
                raise UserError(
                    f"{settings.dataset}, its classes, code or a model changed during the sweep; sweep again."
                )

    def file(self, ending: str) -> Path:
        return sweeps_folder() / f"{self.name}.{ending}"

    @property
    def finished(self) -> bool:
        return self.file("json").exists()

    def results(self) -> list[JobResult]:
        if not self.finished:
            return []
        try:
            return msgspec.json.decode(self.file("json").read_bytes(), type=list[JobResult])
        except msgspec.DecodeError as error:
            raise UserError(
                f"{self.file('json')} is damaged ({error}); delete it, and sweep again."
            ) from None

    def store(self, results: list[JobResult]) -> None:
        save_whole(self.file("json"), msgspec.json.encode(results))


def digest_of(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()


def _status(file: str) -> tuple[bytes, int, int, int, int] | None:
    """What tells whether a file changed.

    Any write changes `st_ctime_ns`, which no copying tool can set back.
    """
    with suppress(OSError):
        status = Path(file).stat()
        return os.fsencode(file), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def _file_digest(file: str) -> str | None:
    """The file's SHA-256, or None for an unreadable file, which a run skips."""
    with suppress(OSError):
        if Path(file).is_file():
            with Path(file).open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
    return None


def _portable(settings: Settings) -> dict[str, object]:
    """The settings without the device, and without the paths that `Inputs.digest` stands for."""
    return {name: value for name, value in vars(settings).items() if name not in (*PATH_SETTINGS, "device")}
