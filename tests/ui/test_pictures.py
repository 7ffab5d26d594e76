"""Pictures, which need no model."""

import io
import re
from base64 import b64decode

import pytest
from PIL import Image
from textual import events

from ipo_tui.errors import UserError
from ipo_tui.ui import graphics as terminal
from ipo_tui.ui import look
from ipo_tui.ui.graphics import Graphics, draw

KITTY, SIXEL, PLAIN, CELL = "\x1b_Gi=1;OK\x1b\\", "\x1b[?62;4;22c", "\x1b[?1;2c", "\x1b[6;18;9t"


@pytest.fixture(autouse=True)
def outside_tmux(monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.delenv(terminal.VARIABLE, raising=False)


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([PLAIN], Graphics("blocks")),
        (["\x1b_Gi=1;EINVAL:no\x1b\\", "\x1b[?4;6c"], Graphics("blocks")),
        ([KITTY, CELL, PLAIN], Graphics("kitty", (9, 18))),
        ([PLAIN, KITTY], Graphics("kitty")),  # tmux answers before the terminal outside it
        ([KITTY, SIXEL], Graphics("sixel")),
    ],
)
def test_replies_choose_the_graphics_and_never_become_keys(replies, expected):
    typed = f"a{''.join(replies)}b"
    parser, graphics = terminal.ReplyParser(), Graphics()
    messages = [each for part in (typed[:5], typed[5:]) for each in parser.feed(part)]
    for each in messages:
        if isinstance(each, terminal.TerminalReplied):
            graphics = terminal.after(graphics, each.reply)
    assert (graphics, [each.key for each in messages if isinstance(each, events.Key)]) == (
        expected,
        ["a", "b"],
    )


@pytest.mark.parametrize("term", ["tmux-256color", "screen"])
def test_with_ssh_inside_tmux_only_term_tells_and_no_sixels_are_sent(monkeypatch, term):
    monkeypatch.setenv("TERM", term)
    assert terminal.after(Graphics(), SIXEL) == Graphics("blocks")
    assert terminal.questions().startswith("\x1bPtmux;")


def test_a_line_of_half_blocks_holds_two_rows_of_pixels():
    image = Image.frombytes("RGB", (2, 2), bytes([1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]))
    [line] = draw(image, 2, 1, Graphics(), 1).lines
    cells = [(each.text, each.style.color.triplet.red, each.style.bgcolor.triplet.red) for each in line]
    assert cells == [("▀", 1, 3), ("▀", 2, 4)]


def test_an_unknown_kind_of_graphics_is_refused(monkeypatch):
    monkeypatch.setenv(terminal.VARIABLE, "iterm")
    with pytest.raises(UserError, match="kitty, sixel, blocks"):
        terminal.forced_protocol()


def test_kitty_gets_the_very_pixels_through_tmux(monkeypatch):
    monkeypatch.setenv("TMUX", "a socket")
    image = Image.effect_noise((120, 60), 80).convert("RGB")
    drawing = draw(image, 20, 20, Graphics("kitty", (10, 20)), 42)
    wrapped = re.findall(r"\x1bPtmux;((?:[^\x1b]|\x1b\x1b)*)\x1b\\", drawing.upload)
    commands = [each.replace("\x1b\x1b", "\x1b")[3:-2].split(";") for each in wrapped[1:]]
    assert (
        Image.open(io.BytesIO(b64decode("".join(data for _, data in commands)))).tobytes() == image.tobytes()
    )
    assert "i=42,c=20,r=5" in commands[0][0]
    assert [keys[-3:] for keys, _ in commands] == ["m=1"] * (len(commands) - 1) + ["m=0"]
    assert [line[1].text[1] for line in drawing.lines] == list("\u0305\u030d\u030e\u0310\u0312")


def test_sixels_stay_within_their_cells():
    drawing = draw(Image.new("RGB", (300, 400), "red"), 30, 10, Graphics("sixel", (9, 19)), 1)
    width, height = map(int, re.search(r'"1;1;(\d+);(\d+)', drawing.lines[-1][1].text).groups())
    assert (len(drawing.lines), width, height) == (10, 9 * len(drawing.lines[0][0].text), 186)


def test_a_cut_name_keeps_its_end_and_its_width():
    assert look.shortened("tomato early blight", 12) == "tomat…blight"
    assert look.cut("猫の写真の名前", 8).cell_len == 8
