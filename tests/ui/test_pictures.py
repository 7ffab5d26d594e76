"""Pictures and the confusion matrix, which need no model."""

import io
import re
from base64 import b64decode

import pytest
from PIL import Image
from textual import events

from ipo_tui.analysis.confusion import confusion_matrix
from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import SEED, ClassName
from ipo_tui.run.creation import read_recording
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.confusions import ConfusionsDialog
from ipo_tui.ui.pictures import terminal
from ipo_tui.ui.pictures.drawing import draw
from ipo_tui.ui.pictures.terminal import Graphics
from ipo_tui.ui.screens.replay import ReplayScreen
from tests.ui.person import opened

KITTY, SIXEL, PLAIN, CELL = "\x1b_Gi=1;OK\x1b\\", "\x1b[?62;4;22c", "\x1b[?1;2c", "\x1b[6;18;9t"


@pytest.fixture(autouse=True)
def outside_tmux(monkeypatch):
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
    assert look.shortened("tomato early blight", 12) == "tom…y blight"
    assert look.cut("猫の写真の名前", 8).cell_len == 8


async def test_a_replay_shows_images_sentences_recorded_mistakes_and_a_hundred_classes():
    name, records = read_recording()
    async with opened(lambda: ReplayScreen(name, records, playing=False), size=(80, 24)) as person:
        await person.press("greater_than_sign", "V", "slash", "down", "enter")
        await person.sees(f"Images · {person.state.base_classes[0].name}", "1/16", "▀▀▀▀")
        await person.press("x", "1", "question_mark")
        await person.sees("Show one class")
        assert "Exclude" not in person.text
        await person.press("escape", "escape", "S")
        await person.sees("Templates and class sentences")
        await person.press("escape", "w")
        await person.sees("Accuracy by class", "▀▀▀▀")
        classes = [ClassName(str(index), f"kind {index}") for index in range(100)]
        pairs = [(index, index) for index in range(100)] + [(90, 70)] * 3 + [(5, 99)]
        matrix = confusion_matrix(SEED, "held_out", classes, [Outcome("x", *pair, 1) for pair in pairs])
        await person.app.push_screen(ConfusionsDialog(person.state, None, matrix))
        await person.sees("3 images of kind 90 taken for kind 70", "›3", "recall 25.0 and precision 100.0")
        await person.press("n")
        await person.sees("1 image of kind 5 taken for kind 99", "›1", " 100 recall")
        await person.press("enter")
        await person.sees("Cannot be shown")
