"""Watch `predict` or `export` at work, and read what came of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from ipo_tui.export.predictions import Predicted, csv_lines, reason_lines
from ipo_tui.operations.deployment import Export, Predict
from ipo_tui.paths import save_export
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.session import Ended, Session
from ipo_tui.ui.widgets.rows import Rows


class OutputDialog(Dialog):
    def __init__(self, title: str, session: Session, operation: Export | Predict) -> None:
        super().__init__(title)
        self._session, self._operation = session, operation
        self._message = Static(classes="status")

    def body(self) -> ComposeResult:
        yield self._message

    def on_mount(self) -> None:
        self._timer = self.set_interval(0.1, self._follow)
        self._session.send(self._operation, self._ended)

    def on_unmount(self) -> None:
        self._session.link.withdraw(type(self._operation))

    def finish(self, result: Any) -> Text:
        return look.lines(*result.warnings, *result.notes, look.line("Done.", look.GOOD))

    def _follow(self) -> None:
        self._message.update(look.line(f"{self._session.doing} Closing this stops it.", look.WARN))

    def _ended(self, ended: Ended) -> None:
        self._timer.stop()
        self._message.update(look.prose(ended.error, look.BAD) if ended.error else self.finish(ended.result))


class PredictionsDialog(OutputDialog):
    DEFAULT_CSS = "PredictionsDialog #reasons { height: 6; border-top: solid #6c6c6c; }"
    HINTS = (("↑↓", "image"),)

    def __init__(self, session: Session, operation: Predict, save_as: Path | None) -> None:
        super().__init__("Predictions", session, operation)
        self.box.add_class("large")
        self._save_as = save_as
        self._rows, self._reasons = Rows(self._line), Static(id="reasons")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._reasons
        yield from super().body()

    def finish(self, result: Sequence[Predicted]) -> Text:
        self._rows.fill([each for each in result if not each.error])
        if not self._save_as:
            return look.line("Done.", look.GOOD)
        try:
            save_export(self._save_as, "".join(csv_lines(result)).encode())
        except OSError as error:
            return look.prose(f"Cannot write {self._save_as}: {error.strerror}.", look.BAD)
        return look.prose(f"Wrote {self._save_as}.", look.GOOD)

    def on_rows_moved(self) -> None:
        if row := self._rows.current:
            self._reasons.update(
                look.lines(look.line(row.path, look.DIM), row.mask_file or "; ".join(reason_lines(row)))
            )

    def _line(self, row: Predicted) -> Text:
        label, confidence = row.top[0]
        name = Path(*Path(row.path).parts[-2:])
        return look.line(f"{row.verdict or '':14}{row.probability or confidence:.2f}  {label}  {name}")
