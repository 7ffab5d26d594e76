"""From a picture on the screen to a mended run. The images are swatches, which a tiny model tells apart."""

import shutil

import pytest

from ipo_tui.ui.dialogs.queue import QueueDialog
from ipo_tui.ui.screens.live import LiveScreen
from tests.ui.person import opened, watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


def label_of(state, path):
    return next(state.classes[each.label].label for each in state.selection.train if each.path == path)


async def test_a_wrong_label_is_found_mended_and_undone_with_single_keys(new_run, colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "data")
    folder = new_run(dataset=str(data), novel="none", llm="none", shots=6)
    async with watching(folder, (80, 24)) as person:
        state = person.state
        path = state.selection.train[0].path
        await person.sees("Estimate ", "on 24 cross-validated")
        await person.press("V", "3")
        await person.sees("3✓red", "→ red")
        await person.until(lambda: not person.app.screen.bar.session.refitting)
        await person.sees(f"Estimate {state.estimate.accuracy:.1f} (")
        assert (path.split("/")[0], label_of(state, path)) == ("blue", "red")
        await person.press("escape", "W")
        await person.sees("red → blue", path.split("/")[1])
        await person.press("a")
        await person.sees("✎ now blue")
        await person.press("x")
        await person.sees("⊘ excluded")
        await person.press("u")
        await person.sees("✎ now blue")
        await person.press("enter")
        await person.sees("blue · training", "the class names in the")
        await person.press("c", *"yel", "enter")
        await person.sees("yellow · training")
        assert (label_of(state, path), state.selection.excluded) == ("yellow", ())
    assert (data / path).exists()


async def test_the_matrix_opens_a_cells_images_and_counts_a_try_on_the_test_images(new_run):
    async with watching(new_run(novel="none", llm="none"), (80, 24)) as person:
        await person.press("M")
        await person.sees("precision", "of 16 held-out images")
        matrix = person.app.screen.finding
        worst = max((each for each in matrix.cells if each.truth != each.predicted), key=lambda x: x.images)
        await person.press("enter")
        await person.sees(f"{matrix.classes[worst.truth]} taken for {matrix.classes[worst.predicted]}")
        assert len(person.app.screen.tiles.paths) == worst.images
        await person.press("x", "escape")
        await person.sees("of 15 held-out images")
        assert not person.state.tested
        await person.press("t", "y")
        await person.sees("A counted try: 1 prompt")


async def test_a_flat_folder_opens_on_the_queue_and_grows_by_a_class(new_run, colours, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for colour in ("blue", "green"):
        for number, path in enumerate(sorted((colours / colour).iterdir())[:3]):
            shutil.copy(path, flat / f"{colour}-{number}{path.suffix}")
    folder = new_run(dataset=str(flat), classes="blue,green", novel="none", llm="none")
    async with opened(lambda: LiveScreen(folder), size=(80, 24)) as person:
        await person.sees("0 labelled, 6 left", "% green")
        queue = person.app.screen
        first = queue.offered
        await person.burst("2", "1")  # the second comes before the next image is shown
        await person.sees("1 labelled, 5 left", "% green")
        assert label_of(person.state, first.path) == first.top[1][0]
        assert person.state.selection.queued == (first.path,) * (not first.at_random)
        await person.press("u")
        await person.until(lambda: queue.offered == first)
        await person.press("space")
        await person.until(lambda: queue.offered not in (None, first))
        await person.press("escape", "O")
        await person.write(str(colours / "red"))
        await person.press("down", *"red", "enter")
        await person.sees("red (new class)")
        await person.press("D", "enter")
        await person.write("a warm hue")
        await person.press("ctrl+s", "escape", "enter")
        await person.sees("3 classes")
        assert person.state.classes[2].descriptions == ("a warm hue",)
        await person.press("F")
        await person.write(str(colours / "yellow"))
        await person.press("enter")
        await person.sees("to review")
        await person.press("enter")
        await person.until(lambda: isinstance(person.app.screen, QueueDialog) and person.app.screen.offered)
        assert person.app.screen.offered.path.startswith(str(colours / "yellow"))


async def test_a_failing_name_is_pointed_to_and_scored_as_it_is_typed(new_run):
    async with watching(new_run(novel="none", llm="none"), (80, 24)) as person:
        await person.sees("N name fails: ")
        worst = person.state.estimated.failing_names[0]
        await person.press("N")
        await person.sees(f"! {worst.label}  the name finds {worst.recall:.0f}%")
        await person.press("enter")
        await person.sees(f"recall {worst.recall:.1f} (+0.0)")
        await person.write(next(each.name for each in person.state.classes if each.label != worst.label))
        await person.press("enter")
        await person.sees("Another class is already called")
        assert person.state.steering.names == {}


async def test_an_image_at_full_size_stands_beside_its_nearest_examples(new_run, threaded_workers):
    async with watching(new_run(llm="none", strategy="full", novel="none"), (80, 24)) as person:
        await person.until(lambda: person.state.examples)
        await person.press("V", "enter")
        await person.sees("the examples", "The nearest examples of blue")
        await person.until(lambda: "▀" in person.within(person.app.screen.query_one(".examples")))
