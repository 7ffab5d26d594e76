"""Which graphics the terminal has. It is asked when the first picture is shown, and nothing waits for it.

textual-image asks as it is imported, and gives up after 0.1 s. Over a slow link the replies then reach the
app as key presses. Its releases for Python 3.11 also do not pass through tmux.
"""

import fcntl
import os
import re
import struct
import subprocess
import termios
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

from ipo_tui.errors import UserError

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


def kitty_command(keys: str, payload: str = "") -> str:
    """tmux hands a wrapped one to the terminal outside, if `allow-passthrough` is on."""
    command = f"\x1b_G{keys};{payload}\x1b\\"
    return "\x1bPtmux;" + command.replace("\x1b", "\x1b\x1b") + "\x1b\\" if "TMUX" in os.environ else command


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
    if "TMUX" not in os.environ:
        return True
    try:
        command = ["tmux", "display-message", "-p", "#{client_termfeatures}"]
        return "sixel" in subprocess.run(command, capture_output=True, text=True, timeout=1).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
