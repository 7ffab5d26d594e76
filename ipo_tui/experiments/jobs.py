"""A sweep's jobs and their results, which are kept by what they depend on and shared between sweeps."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from ipo_tui.errors import UserError
from ipo_tui.experiments.inputs import Inputs, digest_of
from ipo_tui.exports.short_paths import PATH_SETTINGS
from ipo_tui.paths import sweeps_folder
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.saving import save_whole
from ipo_tui.settings import Settings

BASELINES = ("plain", "hand-written", "ensemble", "linear-head", "coop")


@dataclass(frozen=True)
class Job:
    kind: Literal["search", "baselines", "coop"]
    settings: Settings
    attempt: int = 1
    baselines: tuple[str, ...] = ()
    template: str | None = None  # the hand-written one
    updates: int | None = None  # of CoOp; None is its own schedule
    targets: tuple[Settings, ...] = ()  # the other sets that the result is tried on
    inputs: tuple[str, ...] = ()  # the `Inputs.digest` of its own set, and then of each target

    @property
    def run(self) -> str:
        """Without the targets, so that asking for transfer later repeats no search.

        A run finds its files by their paths, so this name also depends on those.
        """
        data = re.sub(r"[^\w.-]+", "-", Path(self.settings.dataset).name)[:30]
        paths = [getattr(self.settings, name) for name in PATH_SETTINGS]
        return f"sweep-{data}-{self._named(self.inputs[:1], paths)}"

    @property
    def name(self) -> str:
        """Of the results. It depends on what the files hold, and not on where they are."""
        return f"sweep-{self._named(self.inputs, list(map(_portable, self.targets)))}"

    def _named(self, *more: object) -> str:
        method = self.settings.strategy if self.kind == "search" else self.kind
        facts = self.kind, _portable(self.settings), self.attempt, self.baselines, self.template, self.updates
        return f"{method}-seed{self.settings.seed}-{digest_of(facts, more)[:10]}"

    def require_unchanged(self, progress: Progress) -> None:
        """A job may wait for hours, and the results of other files must not be stored under its name."""
        now = Inputs(progress)
        for settings, planned in zip((self.settings, *self.targets), self.inputs, strict=False):
            if now.digest(settings) != planned:
                raise UserError(
                    f"{settings.dataset}, its classes or a model changed during the sweep; sweep again."
                )

    def file(self, ending: str) -> Path:
        return sweeps_folder() / f"{self.name}.{ending}"

    @property
    def finished(self) -> bool:
        return self.file("json").exists()

    def results(self) -> list["Result"]:
        if not self.finished:
            return []
        try:
            return msgspec.json.decode(self.file("json").read_bytes(), type=list[Result])
        except msgspec.DecodeError as error:
            raise UserError(
                f"{self.file('json')} is damaged ({error}); delete it, and sweep again."
            ) from None

    def store(self, results: list["Result"]) -> None:
        save_whole(self.file("json"), msgspec.json.encode(results))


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


@dataclass(frozen=True)
class Result:
    """A job's figures on one set: its own, and then each target."""

    protocol: Protocol
    rows: tuple[Measured, ...]
    run: str  # which measured them


def _portable(settings: Settings) -> dict[str, object]:
    """Without the device, and without the settings that `Inputs.digest` stands for."""
    return {name: value for name, value in vars(settings).items() if name not in (*PATH_SETTINGS, "device")}
