"""Widgets that show images. They read the files themselves, so they need no model."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import App
from textual.containers import Container
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from ipo_tui.data.crops import file_of
from ipo_tui.data.images import UnreadableImage, load_image
from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.data.readers.unpacked import restore
from ipo_tui.data.selection import Selection
from ipo_tui.ui import graphics, look
from ipo_tui.ui.graphics import Drawing, Graphics, draw
from ipo_tui.ui.widgets import sideways, stride

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")
_LONGEST_SIDE = 1024
_READERS = ThreadPoolExecutor(2, "pictures")  # few, since a photo may decode to hundreds of megabytes
_NUMBERS = cycle(range(16, 256))
_AFTER_THE_TEXT = 0.03  # seconds, so that decoding does not hold up the frame that moves the cursor
_MOST_TILES = 12


class GraphicsApp(App[T]):
    def __init__(self) -> None:
        super().__init__()
        graphics.listen_for_replies()
        self._forced = graphics.forced_protocol()
        self.graphics = Graphics(self._forced or "blocks")
        self._asked = False

    def ask_about_graphics(self) -> None:
        if not self._asked and self._forced != "blocks":
            self._asked = True
            self.write_raw(graphics.questions())

    def write_raw(self, sequence: str) -> None:
        """Writes to the terminal, in turn with the frames."""
        if self._driver and sequence:
            self._driver.write(sequence)

    def on_terminal_replied(self, event: graphics.TerminalReplied) -> None:
        found = graphics.after(self.graphics, event.reply)
        self.graphics = Graphics(self._forced or found.protocol, graphics.reported_cell() or found.cell)
        self.screen.refresh()  # a terminal that does not know a question may have printed it
        for screen in self.screen_stack:
            for picture in screen.query(Picture):
                picture.redraw()


@dataclass(frozen=True)
class ImageFile:
    path: Path
    rule: PixelRule

    @classmethod
    def of(cls, selection: Selection, path: str) -> "ImageFile":
        return cls(Path(selection.root) / path, selection.pixels)


Pixels = ImageFile | bytes  # the bytes are a square's RGB rows
_Wanted = tuple[Pixels, int, int, Graphics]


class Picture(Widget):
    """One image, as large as fits, with a caption beneath it. The image is read in a thread."""

    ALLOW_SELECT = False

    class Ready(Message, bubble=False):
        def __init__(self, wanted: _Wanted, drawing: Drawing | str) -> None:
            super().__init__()
            self.wanted, self.drawing = wanted, drawing

    def __init__(self, centred: bool = False) -> None:
        super().__init__()
        self._centred = centred
        self.source: Pixels | None = None
        self._caption: Text | None = None
        self._wanted: _Wanted | None = None
        self._lines: list[Strip] = []
        self._in_pixels = False
        self._number = next(_NUMBERS)

    @property
    def _host(self) -> GraphicsApp[object]:
        return cast(GraphicsApp[object], self.app)

    def show(self, source: Pixels | None, caption: Text | None = None) -> None:
        caption = None if caption is None else Text.assemble(caption)
        if caption != self._caption:
            self.refresh(Region(0, self._caption_row, self.size.width, 1))
        self.source, self._caption = source, caption
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size.width, self.size.height - (0 if self._caption is None else 1)
        wanted = (self.source, width, height, self._host.graphics) if self.source else None
        if wanted != self._wanted:
            self._wanted, self._lines = wanted, []
            self.refresh()
            if wanted and width > 1 and height > 0:
                self._host.ask_about_graphics()
                self.set_timer(_AFTER_THE_TEXT, lambda: _READERS.submit(self._draw, wanted))

    @property
    def _caption_row(self) -> int:
        """Beneath the picture. While that is awaited, the caption stays where a square one would put it."""
        below = len(self._lines) or ((self.size.width + 1) // 2 if self.source else 0)
        return min(below, self.size.height - 1)

    def _draw(self, wanted: _Wanted) -> None:
        if wanted == self._wanted and self.is_attached:  # a held key passes many images by
            try:
                drawing: Drawing | str = draw(_read(wanted[0]), *wanted[1:], self._number)
            except UnreadableImage as error:
                drawing = f"Cannot be shown: {error.reason}."
            self.post_message(self.Ready(wanted, drawing))

    def on_picture_ready(self, event: Ready) -> None:
        if event.wanted != self._wanted:
            return
        width, drawing, backdrop = self.size.width, event.drawing, self.rich_style.background_style
        if isinstance(drawing, str):
            texts = (Text.assemble(each) for each in look.wrapped([look.line(drawing, look.DIM)], width))
            self._lines = [
                Strip(x.render(look.CONSOLE)).apply_style(backdrop).extend_cell_length(width, backdrop)
                for x in texts
            ]
        else:
            self._host.write_raw(drawing.upload)
            spare = width - Segment.get_line_length(drawing.lines[-1])
            left = Segment(" " * (spare // 2 if self._centred and self._caption is None else 0), backdrop)
            self._lines = []
            for line in drawing.lines:
                rest = Segment(" " * (width - len(left.text) - Segment.get_line_length(line)), backdrop)
                own = line if line[0].style else Segment.apply_style(line, backdrop)
                self._lines.append(Strip([left, *own, rest], width))
        self._in_pixels = isinstance(drawing, Drawing) and event.wanted[-1].protocol != "blocks"
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if y < len(self._lines) and self.app.no_color and not self._in_pixels:
            return self._lines[y]
        text = self._caption.copy() if self._caption is not None and y == self._caption_row else Text()
        text.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Strip(text.render(look.CONSOLE), self.size.width).apply_style(self.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        """The picture goes past Textual's slow filters. Graphics hide while a dialog lies over them."""
        strips = list(super().render_lines(crop))
        if self._in_pixels and not (self.screen.is_active and crop == self.size.region):
            return strips
        if self._in_pixels or not self.app.no_color:
            for row, line in enumerate(self._lines[crop.y : crop.y + len(strips)]):
                strips[row] = line if crop.width == self.size.width else line.crop(crop.x, crop.right)
        return strips


class Tiles(Container, can_focus=True):
    """A page of captioned pictures with a cursor. Only the files on the page are read.

    A key that would move the cursor off the tiles is left for the widget's parent.
    """

    def __init__(self, tile: Callable[[str, int], tuple[Pixels, Text]], id: str) -> None:
        """`tile` gives the image and the caption for a path and a width."""
        self._pictures = [Picture() for _ in range(_MOST_TILES)]
        super().__init__(*self._pictures, id=id, classes="pane")
        self.paths: Sequence[str] = ()
        self.cursor, self.empty = 0, ""
        self._tile, self._across, self._down = tile, 1, 1

    @property
    def current(self) -> str | None:
        return self.paths[self.cursor] if self.paths else None

    def fill(self, paths: Sequence[str], cursor: int | None = None) -> None:
        self.paths = paths
        self._go(self.cursor if cursor is None else cursor)

    def on_resize(self) -> None:
        width, height = self.size
        self._down = max(1, min(height // 9, 3))
        self._across = max(1, min(round((width + 1) / max(2 * (height // self._down) - 1, 8)), 4))
        self.styles.grid_size_columns, self.styles.grid_size_rows = self._across, self._down
        self.styles.grid_rows = str(max(height // self._down, 2))
        self._go(self.cursor)

    def on_key(self, event: events.Key) -> None:
        across, rows = sideways(event.key), stride(event.key, self._down)
        column, place = self.cursor % self._across + across, self.cursor + across + rows * self._across
        if abs(rows) > 1 or (place != self.cursor and 0 <= column < self._across and place >= 0):
            before = self.cursor
            self._go(place)
            if self.cursor != before:
                event.stop()

    def on_click(self, event: events.Click) -> None:
        if event.widget in self._pictures:
            page = self._across * self._down
            self._go(self.cursor // page * page + self._pictures.index(event.widget))

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._go(self.cursor)

    def _go(self, place: int) -> None:
        self.cursor, page = max(0, min(place, len(self.paths) - 1)), self._across * self._down
        first, width = self.cursor // page * page, (self.size.width + 1) // self._across - 1
        for place, picture in enumerate(self._pictures, first):
            picture.display = place < first + page
            if not picture.display or place >= len(self.paths):
                picture.show(None, Text(self.empty, look.DIM) if place == 0 else None)
            elif place == self.cursor and self.has_focus:
                source, caption = self._tile(self.paths[place], width - 1)
                picture.show(source, Text(f"›{caption.plain}".ljust(width), f"reverse {look.KEY}"))
            else:
                picture.show(*self._tile(self.paths[place], width))


def _read(source: Pixels) -> "Image":
    if isinstance(source, bytes):
        from PIL.Image import frombytes

        side = isqrt(len(source) // 3)
        return frombytes("RGB", (side, side), source)
    try:
        restore(file := file_of(source.path))
        return _decoded(source, file.stat().st_mtime)
    except OSError:
        return load_image(source.path, source.rule)  # which says why it cannot be read


@lru_cache(48)
def _decoded(file: ImageFile, changed_at: float) -> "Image":
    image = load_image(file.path, file.rule)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image
