"""Which graphics the terminal has, and an image as lines of cells in each kind of graphics.

The terminal is asked when the first picture is shown, and nothing waits for its answer. textual-image asks as
it is imported, and gives up after 0.1 s; over a slow link the replies then reach the app as key presses.
"""

import fcntl
import io
import os
import re
import struct
import subprocess
import termios
import unicodedata
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from rich.color import Color
from rich.segment import ControlType, Segment
from rich.style import Style
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

from ipo_tui.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

Protocol = Literal["kitty", "sixel", "blocks"]
VARIABLE = "IPO_TUI_PICTURES"

_REPLY = re.compile(r"\x1b_G[^\x1b]*\x1b\\|\x1b\[\?[\d;]*c|\x1b\[6;\d+;\d+t")
_START_OF_REPLY = re.compile(r"(?:\x1b_G[^\x1b]*\x1b?|\x1b\[(?:\?|6;)[\d;]*)\Z")


@dataclass(frozen=True)
class Graphics:
    protocol: Protocol = "blocks"
    cell: tuple[int, int] = (8, 16)  # width and height in pixels; small, so that sixels never spill


class TerminalReplied(Message):
    def __init__(self, reply: str) -> None:
        super().__init__()
        self.reply = reply


class ReplyParser(XTermParser):
    """Takes the terminal's replies out of the input. Textual's own parser would make keys of them."""

    _held = ""

    def feed(self, data: str) -> Iterable[Message]:
        text = self._held + data
        yield from map(TerminalReplied, _REPLY.findall(text))
        text = _REPLY.sub("", text)
        self._held = unfinished[0] if (unfinished := _START_OF_REPLY.search(text)) else ""
        if (keys := text.removesuffix(self._held)) or not data:  # no data is the end of the input
            yield from super().feed(keys)


def listen_for_replies() -> None:
    """Before the app runs. Textual's driver has no other way to be given a parser."""
    vars(linux_driver)["XTermParser"] = ReplyParser


def forced_protocol() -> Protocol | None:
    chosen = os.environ.get(VARIABLE, "")
    if chosen and chosen not in get_args(Protocol):
        raise UserError(f"{VARIABLE} is {chosen!r}; choose one of {', '.join(get_args(Protocol))}.")
    return next((each for each in get_args(Protocol) if each == chosen), None)


def _in_tmux() -> bool:
    """With SSH inside tmux, only `TERM` tells."""
    return "TMUX" in os.environ or os.environ.get("TERM", "").startswith(("tmux", "screen"))


def kitty_command(keys: str, payload: str = "") -> str:
    """tmux hands a wrapped one to the terminal outside, if `allow-passthrough` is on."""
    command = f"\x1b_G{keys};{payload}\x1b\\"
    return "\x1bPtmux;" + command.replace("\x1b", "\x1b\x1b") + "\x1b\\" if _in_tmux() else command


def questions() -> str:
    """For kitty graphics with placeholders, the size of a cell, and the device's attributes."""
    return kitty_command("a=q,U=1,i=1,s=1,v=1,f=24", "AAAA") + "\x1b[16t\x1b[c"


def reported_cell() -> tuple[int, int] | None:
    """From the terminal's size, which SSH passes on. xterm answers no question about it."""
    with suppress(OSError):
        rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
        if 0 < columns <= width and 0 < rows <= height:
            return width // columns, height // rows
    return None


def after(known: Graphics, reply: str) -> Graphics:
    """Sixel goes before kitty: WezTerm and Konsole answer for both, and lack kitty's placeholders."""
    numbers = [int(each) for each in re.findall(r"\d+", reply)]
    if reply.endswith("t") and all(numbers):
        return Graphics(known.protocol, (numbers[2], numbers[1]))
    if reply.endswith("c") and 4 in numbers[1:] and _sixels_get_through():
        return Graphics("sixel", known.cell)
    if reply.endswith(";OK\x1b\\") and known.protocol == "blocks":
        return Graphics("kitty", known.cell)
    return known


def _sixels_get_through() -> bool:
    """A tmux that was built with sixel says so, whatever the terminal outside it can do."""
    if not _in_tmux():
        return True
    if "TMUX" not in os.environ:  # it runs on another machine, and cannot be asked
        return False
    try:
        command = ["tmux", "display-message", "-p", "#{client_termfeatures}"]
        return "sixel" in subprocess.run(command, capture_output=True, text=True, timeout=1).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False


_PLACEHOLDER = "\U0010eeee"
# Kitty numbers a placeholder's row by a mark: the combining marks above a letter, less those that compose.
_COMPOSING = {*range(0x300, 0x305), *range(0x306, 0x30D), 0x30F, 0x311, 0x313, 0x314, 0x342}
_ROW_MARKS = [
    chr(code)
    for code in range(0x300, 0x5C5)
    if unicodedata.combining(chr(code)) == 230
    and unicodedata.bidirectional(chr(code)) == "NSM"
    and not unicodedata.decomposition(chr(code))
    and code not in _COMPOSING
]
_CHUNK = 4096  # the most that one kitty command may carry


@dataclass(frozen=True)
class Drawing:
    lines: list[list[Segment]]
    upload: str = ""  # goes to the terminal before the lines do


def draw(image: "Image", columns: int, rows: int, graphics: Graphics, number: int) -> Drawing:
    """As large as fits, in its own proportions. A kitty terminal keeps it under `number`, from 1 to 255."""
    from PIL.Image import Resampling

    (across, down), protocol = graphics.cell, graphics.protocol
    if protocol == "sixel":
        columns -= 1  # the sixels are sent from the cell after the picture
    rows = min(rows, len(_ROW_MARKS)) if protocol == "kitty" else rows
    scale = min(columns * across / image.width, rows * down / image.height)
    columns, rows = max(1, round(image.width * scale / across)), max(1, round(image.height * scale / down))
    if protocol == "blocks":
        return Drawing(_blocks(image.resize((columns, 2 * rows), Resampling.LANCZOS).tobytes(), columns))
    size = columns * across, rows * down // 6 * 6  # a sixel is six pixels high
    if protocol == "sixel":
        return _sixels(image.resize(size, Resampling.LANCZOS), columns, rows)
    # A kitty terminal enlarges it by itself, which keeps the link free.
    return _kitty(image.resize(size, Resampling.LANCZOS) if scale < 1 else image, columns, rows, number)


def _blocks(pixels: bytes, width: int) -> list[list[Segment]]:
    """Two rows of pixels to a line: the upper as the glyph's colour, the lower as its background."""
    colours = [Color.from_rgb(*pixels[start : start + 3]) for start in range(0, len(pixels), 3)]
    rows = [colours[start : start + width] for start in range(0, len(colours), width)]
    return [
        [Segment("▀", Style(color=a, bgcolor=b)) for a, b in zip(upper, lower, strict=True)]
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]


def _sixels(image: "Image", columns: int, rows: int) -> Drawing:
    """Blank cells, and after the last of them the sixels, which are painted over them all."""
    # Its public modules would ask the terminal as they load.
    from textual_image._sixel import SixelOptions, image_to_sixels

    sixels = image_to_sixels(image, SixelOptions(quantize="adaptive"))
    to_corner = f"\x1b[{columns}D" + (f"\x1b[{rows - 1}A" if rows > 1 else "")
    lines = [[Segment(" " * columns)] for _ in range(rows)]
    lines[-1] += [_control(f"\x1b7{to_corner}{sixels}\x1b8"), Segment(" ")]
    return Drawing(lines)


def _kitty(image: "Image", columns: int, rows: int, number: int) -> Drawing:
    """Placeholders are text, so tmux keeps them in place. Their colour is the picture's number."""
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    data = b64encode(png.getvalue()).decode()
    first = f"a=T,U=1,f=100,i={number},c={columns},r={rows},"
    upload = kitty_command(f"a=d,d=I,i={number},q=2") + "".join(
        kitty_command(f"{'' if at else first}q=2,m={int(at + _CHUNK < len(data))}", data[at : at + _CHUNK])
        for at in range(0, len(data), _CHUNK)
    )
    # A cell without marks continues the one to its left. Textual would turn a style's colour into RGB.
    colour = _control(f"\x1b[38;5;{number}m")
    cells = (_PLACEHOLDER + mark + _ROW_MARKS[0] + _PLACEHOLDER * (columns - 1) for mark in _ROW_MARKS[:rows])
    return Drawing([[colour, Segment(each)] for each in cells], upload)


def _control(sequence: str) -> Segment:
    """It takes no cell."""
    return Segment(sequence, None, [(ControlType.CURSOR_FORWARD, 0)])
