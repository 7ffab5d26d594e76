"""The application: its theme, the order of its keys, and its way out."""

import asyncio
import signal
import traceback
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.worker import WorkerFailed, WorkType

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import redact
from ipo_tui.ui.dialogs import Dialog, KeyedApp, KeyedScreen, show_footer
from ipo_tui.ui.home import HomeScreen
from ipo_tui.ui.pictures import GraphicsApp
from ipo_tui.ui.widgets import TALL


class IpoApp(KeyedApp[str | UserError], GraphicsApp[str | UserError]):
    """Exits with a line to print, or with the error that stopped it."""

    TITLE = "ipo-tui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, first: Callable[[], Screen[None]] = HomeScreen) -> None:
        super().__init__()
        self._first = first()
        self.key_turn = asyncio.Lock()

    def launch(self) -> int:
        """Runs the app, and gives its exit status. Raises the `UserError` that stopped it."""
        # Under `nohup`, a screen would outlive its terminal, and keep a core busy reading from it.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        outcome = self.run()
        if isinstance(outcome, UserError):
            raise outcome
        if outcome:
            print(outcome)
        return self.return_code or 0

    def on_mount(self) -> None:
        self.push_screen(self._first)

    async def action_quit(self) -> None:
        """Leaves a run as its own key does. In a dialog it ends the app, so a second Ctrl-C always does."""
        screen = self.screen
        if isinstance(screen, KeyedScreen) and not isinstance(screen, Dialog):
            screen.act(next(each for each in screen.offers() if each.id == "quit"))
        else:
            self.exit()

    async def on_event(self, event: events.Event) -> None:
        """Each key waits for the one before it, so keys that arrive together act as if typed one by one.

        Textual sends a key to whatever has the focus on arrival, even if an earlier key is about to move it.
        The text typed after the key that opens an editor would then be taken for commands.
        """
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            work: WorkType[None] = partial(self._in_turn, partial(super().on_event, event))
            self.run_worker(work)
        else:
            await super().on_event(event)

    async def _in_turn(self, deliver: Callable[[], object]) -> None:
        async with self.key_turn:
            if self.message:
                self.message = None
                show_footer(self)
            self.call_later(deliver)
            await _caught_up(self)
            # The key bubbles, then the message of its action, then a screen that it opened takes the focus.
            for _ in range(3):
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _caught_up(node)

    def _fatal_error(self) -> None:
        # Textual's own crash screen prints local variables, and an API key may be among them.
        cause = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        self._exit_renderables.append(Text(redact("".join(traceback.format_exception(cause)))))
        self._close_messages_no_wait()


async def _caught_up(node: MessagePump) -> None:
    """Returns once the node has handled the messages that it has now, or is gone."""
    reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        gone = [] if isinstance(node, IpoApp) else [node.task]  # the app's end cancels this worker
        await asyncio.wait([reached, *gone], return_when=asyncio.FIRST_COMPLETED)
