"""The run screen's panes, and the keys that only look. Live view and replay both build on it."""

import gc
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container

from ipo_tui.run.narration import narrate
from ipo_tui.run.records import Record
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import set_lines
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.grid import RunImagesDialog
from ipo_tui.ui.dialogs.pages import data_page, details_page
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.handlers.analysing import recorded
from ipo_tui.ui.panes.curves import CurvesPane
from ipo_tui.ui.panes.header import Header, StatusLine
from ipo_tui.ui.panes.meta import MetaPane
from ipo_tui.ui.panes.prompts import CandidatesPane, MemoryPane, PromptList
from ipo_tui.ui.screens.base import BaseScreen
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.key_bar import DataKeys, KeyBar


class RunScreen(BaseScreen):
    AUTO_FOCUS = "CandidatesPane"
    ALLOW_IN_MAXIMIZED_VIEW = "Header, StatusLine, KeyBar"
    BINDINGS: ClassVar[list[BindingType]] = [*bindings("Look"), *bindings("Panes", through="pane")]
    PANE_KEYS = "The memory"

    def __init__(self, state: RunState, preface: Sequence[str] = ()) -> None:
        super().__init__()
        gc.freeze()  # a collection that walks a long history would stall a key press
        self.state = state
        self.session: Session | None = None
        self.header, self.status_line, self.data_keys = Header(), StatusLine(), DataKeys()
        self.meta, self.curves = MetaPane(preface), CurvesPane()
        self.candidates, self.memory = CandidatesPane(), MemoryPane()
        self._list: PromptList = self.candidates

    def compose(self) -> ComposeResult:
        yield self.header
        with Container(id="panes"):
            yield Container(self.meta, self.curves, id="context")
            yield Container(self.candidates, self.memory, id="prompts")
        yield self.status_line
        yield self.data_keys
        yield KeyBar()

    def show_panes(self) -> None:
        for pane in (self.meta, self.candidates, self.memory, self.curves, self.data_keys):
            pane.show(self.state)

    def selected(self) -> Candidate | None:
        """Under the cursor of the list that last had the focus."""
        return self._list.current

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, PromptList):
            self._list = self.focused

    def action_details(self) -> None:
        if candidate := self.selected():
            self.app.push_screen(details_page(self.state, candidate))

    def action_data(self) -> None:
        self.app.push_screen(data_page(self.state))

    def action_images(self) -> None:
        self.app.push_screen(RunImagesDialog(self.state, self.session))

    def action_reply(self) -> None:
        self.meta.cycle(self.state)

    def action_findings(self) -> None:
        def draw(record: Record) -> Text:
            return Text.assemble(
                (f"step {record.step:<3} ", look.DIM), look.prompt(narrate(record.event, self.state))
            )

        def pick(record: Record) -> None:
            self.app.push_screen(recorded(self.state, self.session, record))

        self.app.push_screen(
            Picker("Recorded analyses", lambda: self.state.findings[::-1], draw, pick, "None yet.")
        )

    def action_copy(self) -> None:
        if candidate := self.selected():
            self.app.copy_to_clipboard(
                "\n".join(set_lines(self.state, self.state.completed(candidate.prompt_set)))
            )
            look.tell(self, "Copied. In tmux this needs `set -g set-clipboard on`.")

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def action_pane(self, id_: str) -> None:
        pane = (self.meta, self.candidates, self.memory, self.curves)[int(id_[-1]) - 1]
        if self.maximized:
            self.maximize(pane, container=False)
        self.set_focus(pane)
        self.on_descendant_focus()
