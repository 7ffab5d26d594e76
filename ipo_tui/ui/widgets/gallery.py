"""A list of images beside the selected one's picture. With masks, also its truth and predictions."""

from collections.abc import Mapping, Sequence

from rich.color import Color
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from ipo_tui.data.masks import class_colours
from ipo_tui.operations.analyses import Thumbnails
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.pictures.drawing import half_blocks
from ipo_tui.ui.pictures.picture import Picture
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.label_bar import LabelBar
from ipo_tui.ui.widgets.rows import Rows

Entry = tuple[Text, Outcome]


class Gallery(Vertical):
    def __init__(self, session: Session | None, empty: str, state: RunState | None = None) -> None:
        super().__init__()
        state = state or (session.state if session else None)
        assert state, "a gallery needs a state or a session"
        self._session, self._state = session, state
        self.bar = LabelBar(state, session)
        self._labels: dict[str, str] = {}  # as they were when the list was made
        self._legend = _legend(state) if state.selection.mask_indices else []
        self._prompt_sets: Mapping[str, PromptSet] = {}
        self.rows: Rows[Entry] = Rows(self._row, empty)
        self._pictures, self._path = Static(id="pictures"), Static(id="path")
        self._picture = Picture()
        self._painted = bool(self._legend and session)  # by the worker, since a prediction needs the model
        self._steering = state.steering
        self._asked: Thumbnails | None = None
        self._drawn: Thumbnails | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self.rows
            yield self._pictures if self._painted else self._picture
        yield self._path
        yield self.bar

    def on_mount(self) -> None:
        if self._session:
            self.set_interval(0.05, self._follow)

    def fill(self, entries: Sequence[Entry], prompt_sets: Mapping[str, PromptSet] | None = None) -> None:
        """Where images have masks, the prompt sets' predictions are shown under these captions."""
        self._prompt_sets = prompt_sets or {}
        standings = {outcome.path: self.bar.labels.of(outcome.path) for _, outcome in entries}
        self._labels = {path: each.owner.label for path, each in standings.items() if each and each.owner}
        self.rows.fill(entries, 0)

    @property
    def paths(self) -> list[str]:
        return [outcome.path for _, outcome in self.rows.items]

    @property
    def row_width(self) -> int:
        return min(self.app.size.width, 150) * 3 // 5 - 4

    def _row(self, entry: Entry) -> Text:
        return self.bar.labels.mark(entry[1].path, self._labels.get(entry[1].path)) + entry[0]

    def on_rows_moved(self) -> None:
        entry = self.rows.current
        shown = sorted({label for *pair, _ in entry[1].pixels for label in pair}) if entry else []
        path = look.line(entry[1].path if entry else "", look.DIM)
        self._path.update(Text("  ").join([*(self._legend[label] for label in shown), path]), layout=False)
        places = (entry[1].predicted, entry[1].truth) if entry else ()
        self.bar.point_at(entry and entry[1].path, list(filter(None, map(self.bar.labels.at, places))))
        if not self._painted:
            self._picture.show(self._state.selection, entry and entry[1].path)

    def _follow(self) -> None:
        assert self._session
        if self._steering is not self._state.steering:
            self._steering = self._state.steering
            self.rows.refresh()
        if not self._painted:
            return
        wanted, captions = self._with_masks()
        if wanted != self._asked:
            self._asked, self._drawn = wanted, None
            self._pictures.styles.width = max(1, len(captions)) * (wanted.size + 1)
            self._pictures.update("")
            self._session.query(wanted)
        elif wanted != self._drawn and (answer := self._session.answer()):
            self._drawn = wanted
            if answer.error:
                self._pictures.update(look.line(answer.error, look.BAD))
                return
            grid = Table.grid(padding=(0, 1))
            for _ in captions:
                grid.add_column(width=wanted.size, no_wrap=True)
            grid.add_row(*(half_blocks(x, wanted.size) if x else Text("unreadable") for x in answer.result))
            grid.add_row(*(look.line(each, look.DIM) for each in captions))
            self._pictures.update(grid)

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
