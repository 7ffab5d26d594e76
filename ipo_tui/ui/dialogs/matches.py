"""The training images that a sentence matches best."""

from rich.text import Text
from textual.app import ComposeResult

from ipo_tui.exports.sentences import Explained
from ipo_tui.prompts.scores import Outcome
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.gallery import Gallery


class MatchesDialog(Dialog):
    def __init__(self, session: Session, subject: Explained) -> None:
        super().__init__(f"Best matches of “{subject.sentence}”")
        self.box.add_class("large")
        self._state, self._subject = session.state, subject
        self._gallery = Gallery(
            session, "A sentence of a novel class is matched with no image.", session.state
        )

    def body(self) -> ComposeResult:
        yield self._gallery

    def on_mount(self) -> None:
        labels, classes = {each.path: each.label for each in self._state.selection.train}, self._state.classes
        entries = []
        for path in self._subject.evidence.matches:
            owner = classes[labels[path]]
            sign = ("✓ ", look.GOOD) if owner.label == self._subject.sentence.label else ("✗ ", look.BAD)
            entries.append(
                (Text.assemble(sign, look.line(owner.name)), Outcome(path, labels[path], labels[path], 1))
            )
        self._gallery.fill(entries)
