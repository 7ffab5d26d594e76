"""Watch `predict` or `export` at work, and read what came of it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from ipo_tui.paths import save_export
from ipo_tui.run.subcommand import Subcommand
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.widgets.rows import Rows

_MOST_NOTES = 200


class SubcommandDialog(Dialog):
    DEFAULT_CSS = "SubcommandDialog #notes { height: auto; max-height: 60vh; }"

    def __init__(self, title: str, arguments: Sequence[str]) -> None:
        super().__init__(title)
        self._arguments = arguments
        self._notes, self._message = Static(), Static(classes="status")

    def body(self) -> ComposeResult:
        self._scroll = VerticalScroll(self._notes, id="notes")
        yield self._scroll
        yield self._message

    def on_mount(self) -> None:
        self._subcommand = Subcommand(self._arguments)
        self._timer = self.set_interval(0.1, self._follow)
        self._scroll.anchor()

    def on_unmount(self) -> None:
        self._timer.stop()
        self._subcommand.close()

    def finish(self, output: bytes) -> Text:
        """It has succeeded. Gives the last line to show."""
        return look.line("Done.", look.GOOD)

    def _follow(self) -> None:
        status, notes = self._subcommand.poll(), self._subcommand.notes
        if status is None:
            line = look.line(f"{self._subcommand.progress or 'Starting'}… Closing this stops it.", look.WARN)
        else:
            self._timer.stop()
            if status == 0:
                line = self.finish(self._subcommand.output)
            else:
                killed = f"It was ended by signal {-status}, perhaps for lack of memory."
                line = look.prose(notes.pop() if notes and status > 0 else killed, look.BAD)
        self._notes.update(look.lines(*notes[-_MOST_NOTES:]))
        self._message.update(line)


class PredictionsDialog(SubcommandDialog):
    """Its arguments ask for CSV."""

    DEFAULT_CSS = """
    PredictionsDialog #notes { max-height: 5; border-top: solid #6c6c6c; }
    PredictionsDialog #reasons { height: 6; border-top: solid #6c6c6c; }
    """
    HINTS = (("↑↓", "image"),)

    def __init__(self, arguments: Sequence[str], save_as: Path | None) -> None:
        super().__init__("Predictions", arguments)
        self.box.add_class("large")
        self._save_as, self._width = save_as, 0
        self._rows, self._reasons = Rows(self._line), Static(id="reasons")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._reasons
        yield from super().body()

    def finish(self, output: bytes) -> Text:
        rows = list(csv.DictReader(io.StringIO(output.decode())))
        self._width = min(24, max(len(row["label"]) for row in rows))
        self._rows.fill(rows)
        if not self._save_as:
            return super().finish(output)
        try:
            save_export(self._save_as, output)
        except OSError as error:
            return look.prose(f"Cannot write {self._save_as}: {error.strerror}.", look.BAD)
        return look.prose(f"Wrote {self._save_as}.", look.GOOD)

    def on_rows_moved(self) -> None:
        if row := self._rows.current:
            self._reasons.update(
                look.lines(look.line(row["path"], look.DIM), row.get("reasons") or row["mask"])
            )

    def _line(self, row: dict[str, str]) -> Text:
        verdict, style = ("", "") if "mask" in row else ("accepted", look.GOOD)
        if row.get("accepted") == "false":
            verdict, style = ("unsure", look.WARN) if row["known"] == "true" else ("none of these", look.BAD)
        label = look.line(row["label"])
        label.truncate(self._width, overflow="ellipsis", pad=True)
        return Text.assemble(
            (f"{verdict:14}" if verdict else "", style),
            f"{float(row.get('probability') or row['confidence']):.2f}  ",
            label,
            "  ",
            look.line(str(Path(*Path(row["path"]).parts[-2:]))),
        )
