"""What every dialog shares: a titled box, a footer, and a way out."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.widgets.key_bar import KeyBar


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Dialogs")
    HINTS: ClassVar[tuple[tuple[str, str], ...]] = ()

    def __init__(self, title: str) -> None:
        super().__init__()
        self.box = Vertical(classes="box")
        self.box.border_title = look.line(title)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.body()
        yield KeyBar(*self.HINTS)

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()
