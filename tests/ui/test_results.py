"""The Results tab."""

import json

import pytest

from ipo_tui.run.steering import Thresholded
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_the_matrix_opens_a_cells_images_and_counts_a_try_on_the_test_images(new_run):
    async with watching(new_run(novel="none", llm="none")) as person:
        await person.press("4", "down", "enter")
        await person.sees("precision", "of 16 held-out images")
        found = person.screen.results.confusions.matrix.found
        worst = max((each for each in found.cells if each.truth != each.predicted), key=lambda x: x.images)
        await person.press("enter")
        await person.sees(f"{found.classes[worst.truth]} taken for {found.classes[worst.predicted]}")
        assert len(person.app.screen.browser.rows.items) == worst.images
        await person.press("x", "escape")
        await person.sees("of 15 held-out images")
        assert (person.state.tested, person.state.findings) == (set(), [])
        await person.press("t")
        await person.sees(f"of {len(person.state.selection.test)} test images")
        assert len(person.state.tested) == 1


async def test_a_row_of_the_curve_or_a_typed_share_sets_the_thresholds(new_run):
    async with watching(new_run(llm="none")) as person:
        await person.choose("thresholds")
        await person.sees("● 0.5", "green")
        await person.press("down", "a")
        await person.sees("● 0.6")
        await person.press("e", *"most", "enter")
        await person.sees("give a share")
        await person.write("90%")
        await person.press("enter")
        await person.settles()
        assert person.state.steering.thresholds == Thresholded(0.9, 0.6)


async def test_export_asks_before_it_overwrites_and_shows_a_refusal(new_run, tmp_path):
    (file := tmp_path / "my [b]result.json").write_text("mine")
    async with watching(new_run(llm="none")) as person:
        await person.press(":", *"export", "enter", *["down"] * 5)
        for path, keys, words in ((file, ["y"], "Wrote"), (tmp_path / "absent/x.json", [], "Cannot write")):
            await person.press("enter")
            await person.write(str(path))
            await person.press("enter")
            assert ("Write there?" in person.text) == bool(keys)
            await person.press(*keys)
            await person.sees(words)
    assert "a photo of <CLASS>" in json.dumps(json.loads(file.read_text()))


async def test_predict_lists_explains_sorts_and_saves(new_run, colours, tmp_path):
    async with watching(new_run(llm="none")) as person:
        await person.press(":", *"predict", "enter", "enter")
        await person.sees("No path is given")
        for text in (colours / "red", tmp_path / "sorted", "copy", tmp_path / "labels.csv"):
            await person.write(str(text))
            await person.press("enter" if str(text).endswith(".csv") else "down")
        await person.sees("red_00.png", "12 images:", "Wrote")
        await person.press("enter")
        await person.sees("the class names", "▀▀▀▀")
    assert len(list(tmp_path.glob("sorted/*/*.png"))) == 12
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 13
