"""Misclassified images: a list with their paths, and thumbnails of what the model saw."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from rich.color import Color
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from ipo_tui.datasets.segmentation.painting import class_colours
from ipo_tui.history.commands import Thumbnails
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import PromptSet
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
    def __init__(self, session: Session | None, empty: str, state: RunState | None = None) -> None:
        super().__init__()
        self._session = session
        self._legend = _legend(state) if state and state.selection.mask_indices else []
        self._prompt_sets: Mapping[str, PromptSet] = {}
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

    def fill(self, entries: Sequence[Entry], prompt_sets: Mapping[str, PromptSet] | None = None) -> None:
        """Where images have masks, the prompt sets' predictions are shown under these captions."""
        self._prompt_sets = prompt_sets or {}
        self.rows.fill(entries, 0)

    def on_rows_moved(self) -> None:
        entry = self.rows.current
        shown = sorted({label for *pair, _ in entry[1].pixels for label in pair}) if entry else []
        path = look.line(entry[1].path if entry else "", look.DIM)
        self._path.update(Text("  ").join([*(self._legend[label] for label in shown), path]))

    def _follow(self) -> None:
        assert self._session
        wanted, captions = self._with_masks() if self._legend else self._alone()
        if wanted != self._asked:
            self._asked, self._drawn = wanted, None
            self._pictures.styles.width = max(1, len(captions)) * (wanted.size + 1)
            self._pictures.update("")
            self._session.query(wanted)
        elif wanted != self._drawn and (answer := self._session.answer()):
            self._drawn = wanted
            if answer.problem:
                self._pictures.update(look.line(answer.problem, look.BAD))
                return
            grid = Table.grid(padding=(0, 1))
            for _ in captions:
                grid.add_column(width=wanted.size, no_wrap=True)
            grid.add_row(*(half_blocks(x, wanted.size) if x else Text("unreadable") for x in answer.pixels))
            grid.add_row(*(look.line(each, look.DIM) for each in captions))
            self._pictures.update(grid)

    def _alone(self) -> tuple[Thumbnails, list[str]]:
        """The selected image, and as many after it as fit."""
        size = max(8, min(48, 2 * (self.rows.size.height - 1)))
        count = max(1, (self.size.width - 50) // (size + 1))
        paths = tuple(outcome.path for _, outcome in self.rows.items[self.rows.cursor :][:count])
        return Thumbnails(paths, size), [PurePath(path).name for path in paths]

    def _with_masks(self) -> tuple[Thumbnails, list[str]]:
        """The selected image, its truth, and each prompt set's prediction."""
        captions = ["image", "truth", *self._prompt_sets] if self.rows.current else []
        across = (self.size.width - 24) // (2 + len(self._prompt_sets)) - 1
        size = max(8, min(48, 2 * (self.rows.size.height - 1), across // 2 * 2))
        paths = (self.rows.current[1].path,) if self.rows.current else ()
        return Thumbnails(paths, size, tuple(self._prompt_sets.values())), captions


def _legend(state: RunState) -> list[Text]:
    """For each base class, its name behind its colour."""
    colours, classes = class_colours(state.selection), state.classes
    return [
        Text.assemble(
            ("██", Style(color=Color.from_rgb(*colours[label]))), " ", look.line(classes[label].name)
        )
        for label in state.selection.base
    ]
