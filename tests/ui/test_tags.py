"""Tags and what changed, in the four tabs."""

import pytest

from tests.data.colours import swatch
from tests.data.tagged import lights
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_a_missing_tag_is_found_and_typed_and_the_results_follow(new_run, tmp_path):
    data = lights(tmp_path / "data", wrong=[3, 10, 22])
    folder = new_run(dataset=str(data), novel="none", llm="none", strategy="full", shots="all")
    async with watching(folder) as person:
        await person.press("2")
        await person.sees("Tags · AP", "wrongly said")
        await person.press("3")
        await person.sees("Its tags", "The result says")
        path = person.screen.review.browser.item.paths[0]
        assert path in ("3.png", "10.png", "22.png")
        await person.press("e")
        await person.write("red, cyan")
        await person.press("enter")
        await person.sees("names no one class")
        await person.write("green, red?")
        await person.press("enter")
        await person.settles()
        assert person.session.facts.class_of(path).label == "green|red?"

        await person.choose("thresholds")
        await person.press("e")
        await person.write("0.8")
        await person.press("down", "enter")
        await person.sees("*0.80")
        assert person.state.steering.thresholds.tags == (("blue", 0.8),)
        await person.choose("changes")
        await person.sees(f"labelled {path}", "F1 of", "40 held-out images")


async def test_what_changed_shows_the_images_that_a_new_class_took(new_run, tmp_path):
    for number in range(24):  # it looks just like another
        swatch(tmp_path / f"more/crimson/{number}.png", "red")
    async with watching(new_run(novel="none", llm="none", strategy="full", shots=6)) as person:
        await person.choose("changes")
        await person.sees("Nothing that you did")
        await person.choose("add images")
        await person.write(str(tmp_path / "more"))
        await person.press("down", "down", "enter")
        await person.until(lambda: len(person.state.classes) == 5)
        await person.choose("changes")
        await person.sees("✗ crimson", "accuracy of", "▀▀▀▀")
        await person.press("enter")
        await person.sees("broken red", "→ crimson")
