import pytest

from ipo_tui.data.masks import class_colours
from tests.data.scenes import scenes
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


def colours_of(pixels):
    return {tuple(pixels[at : at + 3]) for at in range(0, len(pixels), 3)}


async def test_the_screen_says_miou_and_shows_image_truth_and_prediction(new_run, tmp_path):
    async with watching(
        new_run(dataset=str(scenes(tmp_path / "scenes")), kind="segmentation", novel="none")
    ) as person:
        await person.sees("Training mIoU", "12 training images")
        await person.press("2")
        await person.sees("Classes · IoU", "→ ")
        await person.press("right", "right", "enter")
        await person.sees("image", "truth", "prediction", "▀▀▀▀", "██")
        browser, selection = person.app.screen.browser, person.state.selection
        _, truth, prediction = (each.source for each in browser.query("#photo Picture") if each.source)
        sample = next(each for each in selection.train if (each.path,) == browser.item.paths)
        palette = class_colours(selection)
        assert {palette[label] for label in sample.labels} <= colours_of(truth)
        assert colours_of(prediction) <= set(palette)
        await person.press("escape", "1")
        await person.inject("a sketch of <CLASS>")
        await person.choose("compare")
        await person.sees("sign test")
        await person.press("escape", "3", "4", "t")
        await person.sees("mIoU on", "The last test's IoU")
        await person.press("down")
        await person.sees("training pixels")
