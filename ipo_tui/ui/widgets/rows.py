"""A list that draws only the rows in view, so its length costs nothing."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ipo_tui.ui.look import DIM

T = TypeVar("T")


class Rows(ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "move(-1000000000)", show=False),
        Binding("end,G", "move(1000000000)", show=False),
    ]

    class Moved(Message):
        """The cursor is on another row."""

    def __init__(self, draw: Callable[[T], Text], empty: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.items: Sequence[T] = ()
        self.cursor = 0
        self.empty = empty
        self._draw = draw

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def fill(self, items: Sequence[T], cursor: int | None = None) -> None:
        self.items = items
        self.virtual_size = Size(0, len(items))
        self.go(self.cursor if cursor is None else cursor)

    def go(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.items) - 1))
        self._reveal(self.cursor)
        self.call_after_refresh(self._reveal, self.cursor)  # again, when the scroll range fits new rows
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, rows: int) -> None:
        self.go(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.go(self.cursor + pages * self.size.height)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.go(self.scroll_offset.y + offset.y)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if row < len(self.items):
            text = Text.assemble("›" if row == self.cursor else " ", self._draw(self.items[row]))
        else:
            text = Text.assemble((f" {self.empty}" if row == 0 else "", DIM))
        text.truncate(width, overflow="ellipsis", pad=True)
        strip = Strip(text.render(self.app.console), width)
        if row == self.cursor and self.items and self.has_focus:
            strip = strip.apply_style(Style(bold=True, bgcolor="#444444"))
        return strip.apply_style(self.rich_style)

    def _reveal(self, row: int) -> None:
        self.scroll_to_region(Region(0, row, 1, 1), animate=False, immediate=True, x_axis=False)
