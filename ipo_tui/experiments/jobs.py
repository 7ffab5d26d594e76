"""A sweep's jobs and their results, which are kept by what they depend on and shared between sweeps."""

import hashlib
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

import msgspec

from ipo_tui.errors import UserError
from ipo_tui.paths import sweeps_folder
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

    @property
    def run(self) -> str:
        """Without the targets, so that asking for transfer later repeats no search."""
        data = re.sub(r"[^\w.-]+", "-", Path(self.settings.dataset).name)[:30]
        method = self.settings.strategy if self.kind == "search" else self.kind
        facts = self.kind, _changed(self.settings), self.attempt, self.baselines, self.template, self.updates
        return f"sweep-{data}-{method}-seed{self.settings.seed}-{_digest(facts)}"

    @property
    def name(self) -> str:
        return f"{self.run}-{_digest(list(map(_changed, self.targets)))}" if self.targets else self.run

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


def _changed(settings: Settings) -> dict[str, object]:
    """Without the defaults, so that a setting of a later release renames no job."""
    anywhere = replace(settings, device=Settings.device)
    values = ((each, getattr(anywhere, each.name)) for each in fields(Settings))
    return {each.name: value for each, value in values if value != each.default}


def _digest(facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:10]
