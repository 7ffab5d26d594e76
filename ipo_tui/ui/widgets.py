"""The two widgets that nearly everything is made of. Each draws only the lines in view."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, zip_longest
from typing import Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ipo_tui.prompts.text import one_line
from ipo_tui.ui import look

T = TypeVar("T")
TALL = 30  # lines, from which panes have whole boxes
_NOTE = f"not bold {look.DIM}"
_FAR = 10**9
_CURSOR = Style(bgcolor="#3a3a3a")


def stride(key: str, page: int) -> int:
    """How many rows a key moves by. It is 0 for any other key."""
    rows = {"down": 1, "j": 1, "up": -1, "k": -1, "home": -_FAR, "g": -_FAR, "end": _FAR, "G": _FAR}
    return {**rows, "pagedown": page, "pageup": -page}.get(key, 0)


def sideways(key: str) -> int:
    return {"right": 1, "l": 1, "left": -1, "h": -1}.get(key, 0)


def retitle(pane: Widget, title: str, note: str = "") -> None:
    """Sets the text in a pane's border. The note is dim."""
    gap = " " if title and pane.app.size.height < TALL else ""  # Textual pads a title only between corners
    note = f" · {one_line(note)}" if note else ""
    if pane.border_title != (text := Content.assemble(gap, one_line(title), (note, _NOTE), gap)).markup:
        pane.border_title = text


class Canvas(Widget):
    """Shows the lines that `draw` gives for its width and height, and repaints only those that change."""

    ALLOW_SELECT = False

    def __init__(
        self, draw: Callable[[int, int], Iterable[Text]], id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw = draw
        self._drawn: list[Text] = []
        self.resized: Callable[[], None] = self.redraw

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height and self.display):
            return
        # A `Text` is compared without its own style, so that becomes a span.
        lines = [Text.assemble(each) for each in islice(self._draw(width, height), height)]
        changed = [y for y, (old, new) in enumerate(zip_longest(self._drawn, lines)) if old != new]
        self._drawn = lines
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_resize(self) -> None:
        self.resized()

    def on_show(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        width, text = self.size.width, self._drawn[y].copy() if y < len(self._drawn) else Text()
        text.truncate(width, overflow="ellipsis", pad=True)
        return Strip(text.render(look.CONSOLE), width).apply_style(self.rich_style)


class Reader(Canvas, can_focus=True):
    """A text that scrolls. `lines` gives all its lines for a width, and is asked again after `reload`."""

    def __init__(self, lines: Callable[[int], list[Text]], id: str | None = None, classes: str = "") -> None:
        super().__init__(self._window, id, classes)
        self._source, self._width = lines, 0
        self.lines: list[Text] = []
        self.top = 0

    def reload(self) -> None:
        self._width = 0
        self.redraw()

    def scroll_by(self, rows: int) -> None:
        self.top += rows
        self.redraw()

    def on_key(self, event: events.Key) -> None:
        if rows := stride(event.key, self.size.height - 1):
            event.stop()
            self.scroll_by(rows)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_by(2)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_by(-2)

    def _window(self, width: int, height: int) -> list[Text]:
        if width != self._width:
            self._width, self.lines = width, self._source(width - 1)
        count = len(self.lines)
        self.top = max(0, min(self.top, count - height))
        return _with_thumb(self.lines[self.top : self.top + height], width, self.top, height, count)


class Rows(Canvas, Generic[T], can_focus=True):
    """A list with a cursor. `row` gives an item's lines for a width.

    A key that would move the cursor past either end is left for the widget's parent.
    """

    def __init__(
        self,
        row: Callable[[T, int], Text | list[Text]],
        moved: Callable[[], object] = lambda: None,
        id: str | None = None,
        classes: str = "",
    ) -> None:
        super().__init__(self._window, id, classes)
        self.items: Sequence[T] = ()
        self.cursor, self.empty = 0, ""
        self.heading: Text | None = None
        self.selectable: Callable[[T], bool] = lambda _: True
        self.marks_cursor = True  # also while another widget has the focus
        self._row, self._moved, self._top = row, moved, 0
        self._rows_by_line: list[int] = []

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def fill(self, items: Sequence[T], cursor: int | None = None) -> None:
        """Replaces the items, without calling `moved`."""
        self.items = items
        self._place(self.cursor if cursor is None else cursor, 1)

    def keep(self, items: Sequence[T], key: Callable[[T], object]) -> None:
        """Replaces the items. The cursor stays on the item with its `key`, or else on its row."""
        held = key(self.items[self.cursor]) if self.items else None
        self.fill(items, next((row for row, each in enumerate(items) if key(each) == held), None))

    def go(self, row: int) -> bool:
        """Moves the cursor, and says whether it moved."""
        before = self.cursor
        self._place(row, 1 if row >= before else -1)
        if self.cursor != before:
            self._moved()
        return self.cursor != before

    def on_key(self, event: events.Key) -> None:
        rows = stride(event.key, max(len(set(self._rows_by_line)) - 1, 1))
        if rows and (self.go(self.cursor + rows) or abs(rows) > 1):
            event.stop()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            for row in self._rows_by_line[offset.y : offset.y + 1]:
                self.go(max(row, 0))

    def on_mouse_scroll_down(self) -> None:
        self.go(self.cursor + 1)

    def on_mouse_scroll_up(self) -> None:
        self.go(self.cursor - 1)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def _place(self, row: int, direction: int) -> None:
        row, count = max(0, min(row, len(self.items) - 1)), len(self.items)
        ahead, behind = range(row, count), range(min(row, count - 1), -1, -1)
        orders = (ahead, behind) if direction > 0 else (behind, ahead)
        self.cursor = next((x for order in orders for x in order if self.selectable(self.items[x])), row)
        self.redraw()

    def _window(self, width: int, height: int) -> list[Text]:
        if not self.items:
            return look.wrapped([look.prose(self.empty, look.DIM)], width)
        head = [Text.assemble("  ", self.heading)] if self.heading else []
        room, count, drawn = height - len(head), len(self.items), dict[int, list[Text]]()

        def lines_of(row: int) -> list[Text]:
            if row not in drawn:
                drawn[row] = self._lines_of(row, width)
            return drawn[row]

        def first_that_fits(last: int, least: int) -> int:
            first, used = last, len(lines_of(last))
            while first > least and (used := used + len(lines_of(first - 1))) <= room:
                first -= 1
            return first

        above = self.cursor - 1 if self.cursor and not self.selectable(self.items[self.cursor - 1]) else _FAR
        self._top = first_that_fits(self.cursor, min(self._top, self.cursor, above))
        if count - self._top < room:
            self._top = min(self._top, first_that_fits(count - 1, 0))
        lines: list[Text] = []
        self._rows_by_line, row = [-1] * len(head), self._top
        while row < count and len(lines) < room:
            lines += lines_of(row)
            self._rows_by_line += [row] * len(lines_of(row))
            row += 1
        return head + _with_thumb(lines[:room], width, self._top, row - self._top, count)

    def _lines_of(self, row: int, width: int) -> list[Text]:
        item = self.items[row]
        lines = found if isinstance(found := self._row(item, width - 3), list) else [found]
        if not self.selectable(item):
            return lines
        marked = row == self.cursor and (self.has_focus or self.marks_cursor)
        signs = ["› " if marked else "  "] + ["  "] * len(lines)
        lines = [Text.assemble((sign, look.KEY), each) for sign, each in zip(signs, lines, strict=False)]
        if marked and (self.has_focus or not self.can_focus):
            for each in lines:
                each.truncate(width - 1, overflow="ellipsis", pad=True)
                each.stylize_before(_CURSOR)
        return lines


def _with_thumb(lines: list[Text], width: int, first: int, shown: int, count: int) -> list[Text]:
    """Marks in the last column which part of a longer list is in view."""
    if shown >= count:
        return lines
    size = max(1, len(lines) * shown // count)
    start = round((len(lines) - size) * first / (count - shown))
    lines = [Text.assemble(each) for each in lines]
    for each in lines[start : start + size]:
        each.truncate(width - 1, overflow="ellipsis", pad=True)
        each.append("▐", look.FAINT)
    return lines
