import pytest

from ipo_tui.ui.dialogs.comparison import word_diff
from ipo_tui.ui.pictures.drawing import half_blocks
from tests.data.colours import COLOURS
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_occlusion_lists_words_and_phrases_and_one_key_deletes_a_word(new_run):
    async with watching(new_run(), (80, 24)) as person:
        await person.press("o")
        await person.sees("green helps", "8 training images")
        dialog = person.app.screen
        assert [cut.removed(dialog.finding.prompt_set) for cut, _ in dialog.finding.rows] == [
            "a",
            "photo",
            "of",
        ]
        await person.press("p")
        await person.until(lambda: len(dialog.finding.rows) == 6)
        await person.press("d")
        await person.until(lambda: dialog.finding.prompt_set.text == "photo of <CLASS>")
        assert {each.prompt_set.text for each in person.state.memory} == {
            "a photo of <CLASS>",
            "photo of <CLASS>",
        }


async def test_why_shows_a_wrong_image_with_its_path_in_its_own_colours(new_run):
    async with watching(new_run(novel="none", val_shots=1)) as person:
        await person.press("w")
        await person.sees("Accuracy by class", "Most confused", "▀▀▀▀", "16 training images")
        wrong = person.app.screen.finding.mistakes[0]
        assert wrong.path in person.text
        segments = (each for strip in person.app.screen._compositor.render_strips() for each in strip)
        drawn = next(each.style.color.triplet for each in segments if "▀" in each.text)
        assert drawn == pytest.approx(COLOURS[wrong.path.split("/")[0]], abs=20)
        await person.press("V")
        await person.sees("4 validation images")


async def test_compare_shows_the_word_diff_and_says_when_it_is_noise(new_run):
    async with watching(new_run(shots=2)) as person:
        await person.press("m")
        await person.inject("a sketch of <CLASS>")
        await person.press("c")
        await person.sees("a [-photo-] {+sketch+} of <CLASS>", "Within noise")


async def test_test_figures_stand_beside_the_seeds_and_a_linear_head_with_the_count_of_tries(new_run):
    async with watching(new_run()) as person:
        await person.inject("a sketch of <CLASS>")
        await person.press("v")
        await person.sees("tried on the test images in this run: 2", "a linear head on the same shots")
        for row, prompt in zip(person.app.screen.finding.rows, ("photo", "sketch"), strict=True):
            [line] = [each for each in person.within(person.app.screen.box).split("\n") if prompt in each]
            assert line.split()[1:4] == [f"{value:.1f}" for value in (row.base, row.novel, row.h)]
        await person.press("escape", "f", "enter")
        await person.sees("a linear head on the same shots")
        assert len(person.state.findings) == 1


def test_a_line_of_half_blocks_holds_two_rows_of_pixels():
    text = half_blocks(bytes([1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]), 2)
    assert text.plain == "▀▀"
    assert [(span.style.color.triplet.red, span.style.bgcolor.triplet.red) for span in text.spans] == [
        (1, 3),
        (2, 4),
    ]


def test_a_word_diff_keeps_the_class_and_punctuation_apart():
    assert word_diff("a <CLASS>.", "a <CLASS>, seen").plain == "a <CLASS> [-.-] {+, seen+}"
