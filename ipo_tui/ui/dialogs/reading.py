"""Dialogs that only show or ask: a page of text, a list to pick from, a question."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.widgets.rows import Rows

T = TypeVar("T")


class Page(Dialog):
    HINTS = (("↑↓", "scroll"),)

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title)
        self._content = content

    def body(self) -> ComposeResult:
        with VerticalScroll(classes="page"):
            yield Static(self._content)


class Picker(Dialog, Generic[T]):
    """Stays open beneath whatever `pick` opens, and shows `items` afresh as they change."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "pick", show=False)]
    HINTS = (("enter", "open"),)

    def __init__(
        self,
        title: str,
        items: Callable[[], Sequence[T]],
        draw: Callable[[T], Text],
        pick: Callable[[T], object],
        empty: str = "",
    ) -> None:
        super().__init__(title)
        self.box.add_class("large")
        self._rows = Rows(draw, empty)
        self._items, self._pick = items, pick

    def body(self) -> ComposeResult:
        yield self._rows

    def on_mount(self) -> None:
        self._update()
        self.set_interval(0.1, self._update)

    def _update(self) -> None:
        if (items := list(self._items())) != self._rows.items:
            self._rows.fill(items)

    def action_pick(self) -> None:
        if self._rows.current is not None:
            self._pick(self._rows.current)


class Question(Dialog):
    def __init__(
        self, title: str, text: str, answers: Mapping[str, tuple[str, Callable[[], object]]]
    ) -> None:
        super().__init__(title)
        self._text, self._answers = text, answers

    def body(self) -> ComposeResult:
        options = (Text.assemble((f" {key} ", f"bold {look.WARN}"), v[0]) for key, v in self._answers.items())
        yield Static(look.lines(self._text, "", *options))

    def on_key(self, event: events.Key) -> None:
        if answer := self._answers.get(event.key):
            event.stop()
            self.action_close()
            answer[1]()
