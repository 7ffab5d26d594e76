"""The labelling queue: one image at a time, with its likeliest classes on the number keys."""

from pathlib import Path, PurePath
from typing import ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from ipo_tui.data.edits import WAITING
from ipo_tui.operations.data import Exclude, Label, NextImages, Offered
from ipo_tui.prompts.figures import estimate_sentence
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.mending import MendingDialog
from ipo_tui.ui.pictures.picture import Picture
from ipo_tui.ui.session import Ended, Session
from ipo_tui.ui.widgets.key_bar import key_of
from ipo_tui.ui.widgets.label_bar import LabelBar


class QueueDialog(MendingDialog):
    """Between two images the number keys do nothing, so that no image is labelled unseen."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("The queue")
    HINTS = (("1-9", "label"),)

    def __init__(self, session: Session, under: str | None = None) -> None:
        super().__init__("")
        self.box.add_class("large")
        self._session, self._state, self._under = session, session.state, under
        self._picture, self._text = Picture(), Static(classes="beside")
        self._bar = LabelBar(session.state, session, ranked=True)
        self.offered: Offered | None = None
        self._at_random = False
        self._skipped: list[str] = []
        self._done: list[Offered] = []  # an undo brings the last of them back
        self._asked: object = None
        self._answer: Ended | None = None
        self._drawn: object = None

    def body(self) -> ComposeResult:
        yield Horizontal(self._picture, self._text, classes="with-picture")
        yield self._bar

    def on_mount(self) -> None:
        self.set_interval(0.03, self._follow)

    def on_screen_resume(self) -> None:
        self._asked = None  # the dialog above may have taken the place of our query

    def undone(self, ack: Ended) -> None:
        super().undone(ack)
        if self._done and self._waits(self._done[-1].path):
            self._show(self._done.pop())

    def mend(self, edit: Label | Exclude, said: str) -> None:
        super().mend(edit, said)
        self._bar.point_at(None)

    def refused(self) -> None:
        self._show(self.offered)

    def action_skip(self) -> None:
        if self.offered:
            self._skipped.append(self.offered.path)
        else:
            self._skipped.clear()
        self._show(None)

    def action_at_random(self) -> None:
        self._at_random = not self._at_random
        self._show(None)

    def _waits(self, path: str) -> bool:
        standing = self._bar.labels.of(path)
        return standing is not None and standing.side in WAITING

    def _show(self, offered: Offered | None) -> None:
        self.offered, self._asked, self._answer = offered, None, None
        path, top = (offered.path, offered.top) if offered else (None, ())
        self._picture.show(self._state.selection, path)
        self._bar.point_at(path, [label for label, _ in top])

    def _follow(self) -> None:
        if self.offered and not self._waits(self.offered.path):
            self._done.append(self.offered)
            self._show(None)
        if self.is_active and not self.offered:
            self._ask()
        doing = "" if self.offered else self._session.doing
        now = self.offered, self._answer, self._at_random, self._state.last.seq, doing, self._text.size
        if now != self._drawn:
            self._drawn = now
            self._describe(doing)

    def _ask(self) -> None:
        offer = NextImages(1, self._at_random, self._under, tuple(self._skipped))
        if (wanted := (offer, self._state.steering.edits)) != self._asked:
            self._asked, self._answer = wanted, None
            self._session.query(offer)
        elif answer := self._session.answer():
            self._answer = answer
            if answer.result:
                self._show(answer.result[0])

    def _describe(self, doing: str) -> None:
        selection, offered = self._state.selection, self.offered
        waiting = [Path(selection.root, each.path) for each in selection.unlabelled + selection.to_review]
        left = sum(not self._under or each.is_relative_to(self._under) for each in waiting)
        title = f"Review {PurePath(self._under).name}" if self._under else "Label"
        order = "at random" if self._at_random else "what teaches most"
        self.box.border_title = look.line(f"{title} · {order}")
        name = f"{look.shortened(PurePath(offered.path).name, 32)} · " if offered else ""
        self.box.border_subtitle = look.line(f"{name}{len(selection.train):,} labelled, {left:,} left")
        self._text.update(
            Group(self._choices(offered), "", *self._notes(offered)) if offered else self._idle(doing)
        )

    def _choices(self, offered: Offered) -> Table:
        probabilities, table = dict(offered.top), Table.grid(padding=(0, 1))
        for key, each in enumerate(self._bar.numbered, 1):
            table.add_row(
                Text(str(key), f"bold {look.WARN}"),
                Text(f"{probabilities.get(each.label, 0):4.0%}", look.DIM),
                look.cut(each.name, max(self._text.size.width - 7, 8), "bold" if key == 1 else ""),
            )
        return table

    def _notes(self, offered: Offered) -> list[Text]:
        if offered.at_random:
            note = "Drawn at random, so it counts in the estimate."
        else:
            note = f"Chosen to teach, so it is no fair test. {key_of(self, 'at_random')} draws at random."
        notes = [Text(note, look.DIM)]
        if self._state.estimated and self._state.estimate.accuracy is None:
            notes.append(look.line(estimate_sentence(self._state.estimate, ""), look.DIM))
        return notes

    def _idle(self, doing: str) -> Text:
        if self._answer is None:
            return look.line(doing or "Choosing an image…", look.DIM)
        if self._answer.error:
            return look.line(self._answer.error, look.BAD)
        again = f" {key_of(self, 'skip')} goes back to those that you skipped." * bool(self._skipped)
        return Text(f"No image is left.{again}")
