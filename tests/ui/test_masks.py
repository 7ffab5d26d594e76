import pytest

from ipo_tui.data.masks import class_colours
from tests.data.colours import COLOURS
from tests.data.scenes import scenes
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


def colours_under(person, caption):
    """Those of the picture that stands above a caption."""
    strips = person.app.screen._compositor.render_strips()
    row = next(
        y for y, strip in enumerate(strips) if "image" in strip.text and "prediction" in strip.text[30:]
    )
    left, right = (strips[row].text.rindex(word) for word in ("image", "truth"))
    start = strips[row].text.rindex(caption)
    segments = (each for strip in strips[:row] for each in strip.crop(start, start + right - left - 1))
    return {tuple(each.style.color.triplet) for each in segments if "▀" in each.text}


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_the_screen_says_miou_and_shows_image_truth_and_prediction(new_run, tmp_path, size):
    folder = new_run(dataset=str(scenes(tmp_path / "scenes")), kind="segmentation", novel="none")
    async with watching(folder, size) as person:
        await person.sees("4 mIoU and loss", "mIoU, loss on 12 train")
        await person.press("w")
        await person.sees("IoU by class", "▀▀▀▀", "12 training images")
        selection, worst = person.state.selection, person.app.screen.finding.mistakes[0]
        sample = next(each for each in selection.train if each.path == worst.path)
        palette = class_colours(selection)
        assert {palette[label] for label in sample.labels} <= colours_under(person, "truth")
        assert palette[worst.predicted] in colours_under(person, "prediction") <= set(palette)
        own = COLOURS[selection.classes[sample.label].label]
        assert any(each == pytest.approx(own, abs=25) for each in colours_under(person, "image"))
        await person.press("escape", "m")
        await person.inject("a sketch of <CLASS>")
        await person.press("c")
        await person.sees("sign test")
        await person.press("escape", "v")
        await person.sees("mIoU on", "The last prompt's IoU")
