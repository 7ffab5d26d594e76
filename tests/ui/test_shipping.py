"""Thresholds, predict and export from the screen."""

import json

import pytest

from ipo_tui.run.steering import Thresholded
from tests.ui.person import watching


async def test_a_row_of_the_curve_or_a_typed_share_sets_the_thresholds(new_run, threaded_workers):
    async with watching(new_run(llm="none"), (80, 24)) as person:
        await person.press("H")
        await person.sees("Below probability 0.5,", "100.0", "green", "(red,")
        await person.press("down", "enter")
        await person.sees("Below probability 0.6,")
        await person.press("e")
        await person.write("most")
        await person.press("enter")
        await person.sees("give a share")
        await person.write("90%")
        await person.press("enter")
        await person.sees("keeps 90%")
        assert person.state.steering.thresholds == Thresholded(0.9, 0.6)


async def test_export_asks_before_it_overwrites_and_shows_a_refusal(new_run, threaded_workers, tmp_path):
    (file := tmp_path / "my [b]result.json").write_text("mine")
    async with watching(new_run(llm="none"), (80, 24)) as person:
        for path, words in ((file, "Done."), (tmp_path / "absent/x.json", "Cannot write")):
            await person.press("E")
            await person.write(str(path))
            await person.press("enter")
            if path == file:
                await person.sees("Write there?")
                await person.press("y")
            await person.sees(words)
            await person.press("escape")
    assert "a photo of <CLASS>" in json.dumps(json.loads(file.read_text()))


@pytest.mark.slow  # a new process imports torch
async def test_predict_lists_sorts_and_saves(new_run, threaded_workers, colours, tmp_path):
    async with watching(new_run(llm="none"), (80, 24)) as person:
        await person.press("I", "enter")
        await person.sees("No path is given")
        for text in (colours / "red", tmp_path / "sorted", "copy", tmp_path / "labels.csv"):
            await person.write(str(text))
            await person.press("enter" if str(text).endswith(".csv") else "down")
        await person.sees("red/red_00.png", "the class names", "Wrote")
    assert len(list(tmp_path.glob("sorted/*/*.png"))) == 12
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 13
