"""Dialogs that only show or ask: a page of text, a list to pick from, a question."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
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
    """Stays open beneath whatever `pick` opens, and shows `items` afresh as they change.

    With `once`, typing filters it from the start, and it closes before `pick` is called.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings("A list"),
        Binding("enter", "pick", show=False, priority=True),
        Binding("down", "move(1)", show=False),  # while the filter has the focus
        Binding("up", "move(-1)", show=False),
    ]
    HINTS = (("enter", "choose"),)

    def __init__(
        self,
        title: str,
        items: Callable[[], Sequence[T]],
        draw: Callable[[T], Text],
        pick: Callable[[T], object],
        empty: str = "",
        once: bool = False,
    ) -> None:
        super().__init__(title)
        self.box.add_class("large")
        self._rows = Rows(draw, empty)
        self._filter = Input(placeholder="Type to filter", compact=True)
        self._filter.display = once
        self._items, self._draw, self._pick, self._once = items, draw, pick, once
        self._shown: object = None

    def body(self) -> ComposeResult:
        yield self._filter
        yield self._rows

    def on_mount(self) -> None:
        self._update()
        self.set_interval(0.1, self._update)
        self.set_focus(self._filter if self._once else self._rows)

    def on_input_changed(self) -> None:
        self._update(0)

    def _update(self, cursor: int | None = None) -> None:
        items, wanted = now = list(self._items()), self._filter.value.casefold().strip()
        if now == self._shown:
            return
        self._shown = now
        if wanted:
            texts = [(self._draw(each).plain.casefold().strip(), each) for each in items]
            found = [(text, each) for text, each in texts if all(word in text for word in wanted.split())]
            # So that "cat" and Enter take cat, and neither bobcat nor cattle.
            found.sort(key=lambda pair: (pair[0].split("  ")[0] != wanted, not pair[0].startswith(wanted)))
            items = [each for _, each in found]
        self._rows.fill(items, cursor)

    def action_narrow(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_move(self, rows: int) -> None:
        self._rows.action_move(rows)

    def action_pick(self) -> None:
        if (item := self._rows.current) is not None:
            if self._once:
                self.action_close()
            self._pick(item)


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
