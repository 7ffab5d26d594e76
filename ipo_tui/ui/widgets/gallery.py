"""Misclassified images: a list with their paths, and thumbnails of what the model saw."""

from collections.abc import Sequence
from pathlib import PurePath

from rich.color import Color
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from ipo_tui.history.commands import Thumbnails
from ipo_tui.prompts.scores import Outcome
from ipo_tui.ui import look
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.rows import Rows

Entry = tuple[Text, Outcome]


def half_blocks(pixels: bytes, size: int) -> Text:
    """Two rows of pixels to a line: the upper as the glyph's colour, the lower as its background."""
    colours = [Color.from_rgb(*pixels[start : start + 3]) for start in range(0, len(pixels), 3)]
    rows = [colours[start : start + size] for start in range(0, len(colours), size)]
    return Text("\n", no_wrap=True).join(
        Text.assemble(*(("▀", Style(color=a, bgcolor=b)) for a, b in zip(upper, lower, strict=True)))
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    )


class Gallery(Vertical):
    def __init__(self, session: Session | None, empty: str) -> None:
        super().__init__()
        self._session = session
        self.rows: Rows[Entry] = Rows(lambda entry: entry[0], empty)
        self._pictures, self._path = Static(id="pictures"), Static(id="path")
        self._asked: Thumbnails | None = None
        self._drawn: Thumbnails | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self.rows
            yield self._pictures
        yield self._path

    def on_mount(self) -> None:
        if self._session:
            self.set_interval(0.05, self._follow)

    def fill(self, entries: Sequence[Entry]) -> None:
        self.rows.fill(entries, 0)

    def on_rows_moved(self) -> None:
        entry = self.rows.current
        self._path.update(look.line(entry[1].path if entry else "", look.DIM))

    def _follow(self) -> None:
        """Show the selected image, and as many after it as fit."""
        assert self._session
        size = max(8, min(48, 2 * (self.rows.size.height - 1)))
        count = max(1, (self.size.width - 50) // (size + 1))
        shown = self.rows.items[self.rows.cursor :][:count]
        wanted = Thumbnails(tuple(outcome.path for _, outcome in shown), size)
        if wanted != self._asked:
            self._asked, self._drawn = wanted, None
            self._pictures.styles.width = count * (size + 1)
            self._pictures.update("")
            self._session.link.query(wanted)
        elif wanted != self._drawn and (answer := self._session.link.answer()):
            self._drawn = wanted
            if answer.problem:
                self._pictures.update(look.line(answer.problem, look.BAD))
                return
            grid = Table.grid(padding=(0, 1))
            for _ in wanted.paths:
                grid.add_column(width=size, no_wrap=True)
            grid.add_row(*(half_blocks(each, size) if each else Text("unreadable") for each in answer.pixels))
            grid.add_row(*(look.line(PurePath(path).name, look.DIM) for path in wanted.paths))
            self._pictures.update(grid)
