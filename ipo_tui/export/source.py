"""What the writer of an export is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.options import with_options
from ipo_tui.run.records import Record
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json
from ipo_tui.settings import Settings


@dataclass(frozen=True)
class ExportOptions:
    force: bool = False  # overwrite existing files
    precision: str | None = None  # of an ONNX file; fp32 by default
    model: str | None = None  # in place of the run's own, as is the device
    device: str | None = None


@dataclass(frozen=True)
class ExportSource:
    """The run that is exported, and the options of this export."""

    name: str
    records: Sequence[Record]
    state: RunState
    summary: Json
    options: ExportOptions
    progress: Progress

    @property
    def result(self) -> PromptSet:
        """The run's result. Raises `UserError` if the run has none yet."""
        if self.state.result is None or self.state.context is None:
            raise UserError(f"The run {self.name!r} has scored nothing yet; resume it first.")
        return self.state.result

    @property
    def settings(self) -> Settings:
        """The run's settings, with the model and device that the export was given."""
        given = {name: value for name in ("model", "device") if (value := getattr(self.options, name))}
        return with_options(self.state.settings, given)

    def make_folder(self, folder: Path) -> None:
        """Makes an export's folder, so that a bad name fails before the slow work."""
        _ = self.result  # a run without a result is refused first, and leaves no folder
        folder.mkdir(exist_ok=True)

    def require_free(self, path: Path) -> None:
        """Raises `UserError` for a file or folder that is not empty, unless the export may overwrite."""
        taken = any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size
        if taken and not self.options.force:
            raise UserError(f"{path} exists; give another name, or --force to overwrite it.")
