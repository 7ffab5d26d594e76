"""An image as lines of cells, in each of the three ways that a terminal may draw it."""

import io
import unicodedata
from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.color import Color
from rich.segment import ControlType, Segment
from rich.style import Style
from rich.text import Text

from ipo_tui.ui.pictures.terminal import Graphics, kitty_command

if TYPE_CHECKING:
    from PIL.Image import Image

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


def half_blocks(pixels: bytes, size: int) -> Text:
    """Two rows of pixels to a line: the upper as the glyph's colour, the lower as its background."""
    lines = (Text.assemble(*((each.text, each.style or "") for each in row)) for row in _blocks(pixels, size))
    return Text("\n", no_wrap=True).join(lines)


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
    to_corner = f"\x1b[{columns}D" + f"\x1b[{rows - 1}A" * (rows > 1)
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
        kitty_command(f"{first * (not at)}q=2,m={int(at + _CHUNK < len(data))}", data[at : at + _CHUNK])
        for at in range(0, len(data), _CHUNK)
    )
    # A cell without marks continues the one to its left. Textual would turn a style's colour into RGB.
    colour = _control(f"\x1b[38;5;{number}m")
    cells = (_PLACEHOLDER + mark + _ROW_MARKS[0] + _PLACEHOLDER * (columns - 1) for mark in _ROW_MARKS[:rows])
    return Drawing([[colour, Segment(each)] for each in cells], upload)


def _control(sequence: str) -> Segment:
    """It takes no cell."""
    return Segment(sequence, None, [(ControlType.CURSOR_FORWARD, 0)])
