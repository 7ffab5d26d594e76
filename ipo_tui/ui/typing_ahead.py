"""Keys that arrive together, as they do after a stall of the link, act as if typed one by one."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.worker import WorkType

Result = TypeVar("Result")


class TypeAheadApp(App[Result]):
    """Textual sends a key to whatever has the focus on arrival, even if an earlier key is about to move it.

    The text typed after `i` would then be taken for commands. Here each key waits for the one before it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.key_turn = asyncio.Lock()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            work: WorkType[None] = partial(self._in_turn, partial(super().on_event, event))
            self.run_worker(work)
        else:
            await super().on_event(event)

    async def _in_turn(self, deliver: Callable[[], object]) -> None:
        async with self.key_turn:
            self.call_later(deliver)
            await _caught_up(self)
            # The key bubbles, then the message of its action, then a screen that it opened takes the focus.
            for _ in range(3):
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _caught_up(node)


async def _caught_up(node: MessagePump) -> None:
    """Returns once the node has handled the messages that it has now, or is gone."""
    reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        gone = [] if isinstance(node, App) else [node.task]  # the app's end cancels this worker
        await asyncio.wait([reached, *gone], return_when=asyncio.FIRST_COMPLETED)
