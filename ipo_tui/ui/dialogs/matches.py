"""The training images that a sentence matches best."""

from rich.text import Text
from textual.app import ComposeResult

from ipo_tui.prompts.scores import Outcome
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Explained
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.gallery import Gallery


class MatchesDialog(MendingDialog):
    def __init__(self, state: RunState, session: Session | None, subject: Explained) -> None:
        super().__init__(f"Best matches of “{subject.sentence}”")
        self.box.add_class("large")
        self._state, self._subject = state, subject
        self._gallery = Gallery(session, "A sentence of a novel class is matched with no image.", state)

    def body(self) -> ComposeResult:
        yield self._gallery

    def series(self) -> Series:
        return Series(self._gallery.paths, self._gallery.rows.cursor)

    def on_mount(self) -> None:
        labels, classes = {each.path: each.label for each in self._state.selection.train}, self._state.classes
        entries = []
        for path in filter(labels.__contains__, self._subject.evidence.matches):  # one may be excluded by now
            owner = classes[labels[path]]
            sign = ("✓ ", look.GOOD) if owner.label == self._subject.sentence.label else ("✗ ", look.BAD)
            place = self._state.selection.base.index(labels[path])
            entries.append((Text.assemble(sign, look.line(owner.name)), Outcome(path, place, place, 1)))
        self._gallery.fill(entries)
