"""A page of captioned pictures with a cursor. Only the files on the page are read."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.message import Message
from textual.widgets import Static

from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.pictures.picture import Picture

_LEAST = 19, 8  # columns and lines of a tile, with its caption
_MOST = 6, 3  # tiles across and down; with more room they grow


class Tile(Vertical):
    def __init__(self) -> None:
        self.picture, self.caption = Picture(), Static()
        super().__init__(self.picture, self.caption)


class Tiles(Container, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "move(1, 0)", show=False),
        Binding("left,h", "move(-1, 0)", show=False),
        Binding("down,j", "move(0, 1)", show=False),
        Binding("up,k", "move(0, -1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "page(-1000000000)", show=False),
        Binding("end,G", "page(1000000000)", show=False),
    ]

    class Moved(Message):
        """The cursor is on another image, or the run has changed."""

    def __init__(self, state: RunState, caption: Callable[[str, int], Text], paths: Sequence[str]) -> None:
        self._tiles = [Tile() for _ in range(_MOST[0] * _MOST[1])]
        super().__init__(*self._tiles)
        self._state, self._caption = state, caption
        self.paths, self.cursor = paths, 0
        self._across = self._down = 0
        self._steering = state.steering

    @property
    def current(self) -> str | None:
        return self.paths[self.cursor] if self.paths else None

    def fill(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.go(0)

    def on_mount(self) -> None:
        self.set_interval(0.05, self._follow)

    def on_resize(self) -> None:
        self._across, self._down = (
            max(1, min(most, room // least))
            for room, least, most in zip(self.size, _LEAST, _MOST, strict=True)
        )
        self.styles.grid_size_columns, self.styles.grid_size_rows = self._across, self._down
        self.styles.grid_rows = str(max(self.size.height // self._down, 2))
        self.go(self.cursor)

    def action_move(self, right: int, down: int) -> None:
        self.go(self.cursor + right + down * self._across)

    def action_page(self, pages: int) -> None:
        self.go(self.cursor + pages * self._across * self._down)

    def go(self, place: int) -> None:
        self.cursor = max(0, min(place, len(self.paths) - 1))
        self.post_message(self.Moved())
        if not (count := self._across * self._down):
            return
        first, width = self.cursor // count * count, self.size.width // self._across - 2
        for place, tile in enumerate(self._tiles, first):
            tile.display = place < first + count
            path = self.paths[place] if tile.display and place < len(self.paths) else None
            tile.picture.show(self._state.selection, path)
            caption = Text.assemble(" ", self._caption(path, width)) if path else Text()
            if path and place == self.cursor:
                caption = Text.assemble("›", caption[1:], style=f"bold reverse {look.ACCENT}")
            if caption != tile.caption.content:
                tile.caption.update(caption, layout=False)

    def _follow(self) -> None:
        if self._steering is not self._state.steering:
            self._steering = self._state.steering
            self.go(self.cursor)
