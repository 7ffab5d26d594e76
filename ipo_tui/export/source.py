"""What the writer of an export is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import Record
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json


@dataclass(frozen=True)
class ExportOptions:
    force: bool = False  # overwrite what is there
    precision: str | None = None  # of an ONNX file; fp32 by default
    model: str | None = None  # in place of the run's own, as is the device
    device: str | None = None


@dataclass(frozen=True)
class Source:
    name: str
    records: Sequence[Record]
    state: RunState
    summary: Json
    options: ExportOptions
    progress: Progress

    @property
    def result(self) -> PromptSet:
        if self.state.result is None or self.state.context is None:
            raise UserError(f"The run {self.name!r} has scored nothing yet; resume it first.")
        return self.state.result
