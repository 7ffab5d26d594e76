"""A widget that shows one image file. It reads the file itself, so it needs no model."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from rich.segment import Segment
from rich.text import Text
from textual.app import App
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from ipo_tui.data.images import UnreadableImage, load_image
from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.data.readers.unpacked import restore
from ipo_tui.data.selection import Selection
from ipo_tui.ui import look
from ipo_tui.ui.pictures import terminal
from ipo_tui.ui.pictures.drawing import Drawing, draw
from ipo_tui.ui.pictures.terminal import Graphics

if TYPE_CHECKING:
    from PIL.Image import Image

Result = TypeVar("Result")
_LONGEST_SIDE = 1024
_READERS = ThreadPoolExecutor(2, "pictures")  # few, since a photo may decode to hundreds of megabytes
_NUMBERS = cycle(range(16, 256))


class GraphicsApp(App[Result]):
    def __init__(self) -> None:
        super().__init__()
        terminal.listen_for_replies()
        self._forced = terminal.forced_protocol()
        self.graphics = Graphics(self._forced or "blocks")
        self._asked = False

    def ask_about_graphics(self) -> None:
        if not self._asked and self._forced != "blocks":
            self._asked = True
            self.write_raw(terminal.questions())

    def write_raw(self, sequence: str) -> None:
        """In turn with the frames."""
        if self._driver and sequence:
            self._driver.write(sequence)

    def on_terminal_replied(self, event: terminal.TerminalReplied) -> None:
        found = terminal.after(self.graphics, event.reply)
        self.graphics = Graphics(self._forced or found.protocol, terminal.reported_cell() or found.cell)
        self.screen.refresh()  # a terminal that does not know a question may have printed it
        for screen in self.screen_stack:
            for picture in screen.query(Picture):
                picture.redraw()


Wanted = tuple[Path, PixelRule, int, int, Graphics]


class Picture(Widget):
    class Drawn(Message, bubble=False):
        def __init__(self, wanted: Wanted, drawing: Drawing | str) -> None:
            super().__init__()
            self.wanted, self.drawing = wanted, drawing

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._source: tuple[Path, PixelRule] | None = None
        self._wanted: Wanted | None = None
        self._lines: list[list[Segment]] = []
        self._in_pixels = False
        self._number = next(_NUMBERS)

    @property
    def _host(self) -> GraphicsApp[object]:
        return cast(GraphicsApp[object], self.app)

    def show(self, selection: Selection, path: str | None) -> None:
        self._source = None if path is None else (Path(selection.root) / path, selection.pixels)
        self.redraw()

    def on_mount(self) -> None:
        self._host.ask_about_graphics()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        wanted = (*self._source, width, height, self._host.graphics) if self._source else None
        if wanted != self._wanted:
            self._wanted, self._lines = wanted, []
            self.refresh()
            if wanted and width > 1 and height:
                _READERS.submit(self._draw, wanted)

    def _draw(self, wanted: Wanted) -> None:
        if wanted == self._wanted and self.is_attached:  # a held key passes many images by
            try:
                drawing: Drawing | str = draw(_read(*wanted[:2]), *wanted[2:], self._number)
            except UnreadableImage as error:
                drawing = f"Cannot be shown: {error.reason}."
            self.post_message(self.Drawn(wanted, drawing))

    def on_picture_drawn(self, event: Drawn) -> None:
        if event.wanted != self._wanted:
            return
        console, drawing = self.app.console, event.drawing
        if isinstance(drawing, str):
            wrapped = Text(drawing).wrap(console, self.size.width)
            self._lines = [list(Text.assemble((each.plain, look.DIM)).render(console)) for each in wrapped]
        else:
            self._host.write_raw(drawing.upload)
            self._lines = drawing.lines
        self._in_pixels = isinstance(drawing, Drawing) and event.wanted[-1].protocol != "blocks"
        self.refresh()

    def render_line(self, y: int) -> Strip:
        line = Strip(self._lines[y] if y < len(self._lines) and not self._in_pixels else [])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Graphics go past Textual's filters, and are hidden while a dialog lies over them."""
        strips = list(super().render_lines(crop))
        if self._in_pixels and self.screen.is_active and crop == self.size.region:
            backdrop = self.rich_style.background_style
            for y, line in enumerate(self._lines[: len(strips)]):
                rest = Segment(" " * (crop.width - Segment.get_line_length(line)))
                strips[y] = Strip(Segment.apply_style([*line, rest], backdrop), crop.width)
        return strips


def _read(path: Path, rule: PixelRule) -> "Image":
    try:
        restore(path)
        return _decoded(path, rule, path.stat().st_mtime)
    except OSError:
        return load_image(path, rule)  # which says why it cannot be read


@lru_cache(32)
def _decoded(path: Path, rule: PixelRule, changed_at: float) -> "Image":
    image = load_image(path, rule)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image
