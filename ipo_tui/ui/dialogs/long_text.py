"""Text of several lines: a note, or the meta-prompt's template."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static, TextArea

from ipo_tui.errors import UserError
from ipo_tui.prompts.text import plain
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.external import edited


class LongTextDialog(Dialog):
    """Stays open, with the text, if `apply` raises a `UserError`."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("Typing")

    def __init__(self, title: str, text: str, apply: Callable[[str], None], hint: str) -> None:
        super().__init__(title)
        self.box.add_class("large")
        self._area = TextArea(plain(text), compact=True)
        self._apply = apply
        self._message = Static(look.prose(hint, look.DIM), classes="message")

    def body(self) -> ComposeResult:
        yield self._area
        yield self._message

    def action_external(self) -> None:
        self._area.text = edited(self, self._area.text)

    def action_submit(self) -> None:
        try:
            self._apply(self._area.text)
        except UserError as error:
            self._message.update(look.prose(str(error), look.BAD))
        else:
            self.action_close()
