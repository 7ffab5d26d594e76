"""The application: its theme, key map and way out."""

import traceback
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import WorkerFailed

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import redact
from ipo_tui.ui.actions import read_keymap
from ipo_tui.ui.palette import ActionProvider
from ipo_tui.ui.pictures.picture import GraphicsApp
from ipo_tui.ui.screens.home import HomeScreen
from ipo_tui.ui.typing_ahead import TypeAheadApp


class IpoApp(TypeAheadApp[str | UserError], GraphicsApp[str | UserError]):
    """Exits with a line to print, or with the error that stopped it."""

    TITLE = "ipo-tui"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {ActionProvider}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, first: Callable[[], Screen[None]] = HomeScreen) -> None:
        super().__init__()
        self._first = first()
        self._keys = read_keymap()

    def launch(self) -> int:
        outcome = self.run()
        if isinstance(outcome, UserError):
            raise outcome
        if outcome:
            print(outcome)
        return self.return_code or 0

    def on_mount(self) -> None:
        self.set_keymap(self._keys)
        self.push_screen(self._first)

    async def action_quit(self) -> None:
        if hasattr(self.screen, "action_leave"):
            await self.run_action("screen.leave")
        else:
            self.exit()

    def _fatal_error(self) -> None:
        # Textual's own crash screen prints local variables, and an API key may be among them.
        cause = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        self._exit_renderables.append(Text(redact("".join(traceback.format_exception(cause)))))
        self._close_messages_no_wait()
