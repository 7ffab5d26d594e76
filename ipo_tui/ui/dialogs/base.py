"""What every dialog shares: a titled box, a footer, help, the palette, undo, and a way out."""

from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.command import CommandPalette
from textual.containers import Vertical
from textual.screen import ModalScreen

from ipo_tui.operations.history import Redo, Undo
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.widgets.key_bar import KeyBar

if TYPE_CHECKING:
    from ipo_tui.ui.session import Ended, Session


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Dialogs", "Undo", "Anywhere")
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("undo", "redo") or self._live_session is not None

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_help(self) -> None:
        from ipo_tui.ui.dialogs.pages import help_page  # which is a dialog itself

        self.app.push_screen(help_page(self))

    def action_palette(self) -> None:
        self.app.push_screen(CommandPalette(placeholder="Find an action"))

    def action_undo(self) -> None:
        if session := self._live_session:
            session.send(Undo(), self.undone)

    def action_redo(self) -> None:
        if session := self._live_session:
            session.send(Redo(), self.undone)

    def undone(self, ack: "Ended") -> None:
        """The worker has served an undo or a redo from this dialog."""
        if session := self._live_session:
            session.report(ack)

    @property
    def _live_session(self) -> "Session | None":
        return next(filter(None, (getattr(each, "session", None) for each in self.app.screen_stack)), None)
