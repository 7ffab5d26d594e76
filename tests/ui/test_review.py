"""The Review tab: from a picture on the screen to a mended run."""

import shutil

import pytest

from ipo_tui.api import Run
from ipo_tui.operations.analyses import Explain
from tests.data.colours import COLOURS
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


@pytest.fixture
def messy(colours, tmp_path):
    """With a blue image among the red ones, and a green one that is a test image too."""
    for colour in (each.name for each in colours.iterdir()):
        for number, path in enumerate(sorted((colours / colour).iterdir())):
            (folder := tmp_path / "data" / ("train" if number < 7 else "test") / colour).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(path, folder)
    (tmp_path / "data/train/blue/blue_00.png").rename(tmp_path / "data/train/red/stray.png")
    shutil.copy(tmp_path / "data/train/green/green_00.png", tmp_path / "data/test/green/twin.png")
    return {
        "dataset": str(tmp_path / "data"),
        "novel": "none",
        "llm": "none",
        "strategy": "full",
        "shots": "all",
    }


async def test_a_wrong_label_and_a_duplicate_are_mended_and_the_data_page_follows(new_run, messy):
    async with watching(new_run(**messy)) as person:
        await person.sees("1 label looks wrong: tab 3")
        await person.press("d")
        await person.sees("same image or object in train and test")
        await person.press("escape", "3")
        await person.sees(
            "stray.png", "→ blue", "Why blue, not red", "Similar blue", "Duplicates 1", "a label blue"
        )
        strips = person.app.screen._compositor.render_strips()
        assert next(x.style.color.triplet for x in strips[6] if "▀" in x.text) == pytest.approx(
            COLOURS["blue"], abs=25
        )
        await person.press("right", "a")
        await person.sees("stray.png stays red")
        assert person.session.facts.wrong_labels == 0
        await person.press("u")
        await person.sees("Look wrong 1")
        await person.press("home", "a")
        await person.sees("stray.png is labelled blue", "train = test", "›training · green")
        await person.press("x")
        await person.sees("green_00.png is excluded", "Nothing needs a look")
        await person.press("d")
        await person.sees("Using 27 train")
        assert "Warnings" not in person.text
        assert person.line_with("  red").split()[1:3] == ["7", "5"]


def test_a_mistake_is_explained_by_the_fit_that_made_it(new_run, messy, tmp_path):
    (file := tmp_path / "classes.csv").write_text(
        "label,description\n" + "".join(f"{x},{x} {n}\n" for x in ("blue", "red") for n in range(6))
    )
    run = Run(new_run(**messy, classes=str(file)).name)
    fitted = run.do(Explain("stray.png")).explanation
    held = run.do(Explain("stray.png", held_out=True, rival="red")).explanation
    [outcome] = [each for each in run.state.estimated.outcomes if "stray" in each.path]
    assert held.top[0] == ("blue", pytest.approx(outcome.confidence, abs=1e-3))
    assert dict(fitted.top)["red"] > dict(held.top)["red"]
    assert {each.label for each in held.reasons} <= {"blue", "red"}


async def test_a_flat_folder_opens_on_its_unlabelled_images_and_grows_by_a_class(new_run, colours, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for colour in ("blue", "green"):
        for number, path in enumerate(sorted((colours / colour).iterdir())[:4]):
            shutil.copy(path, flat / f"{colour}-{number}{path.suffix}")
    async with watching(new_run(dataset=str(flat), classes="blue,green", novel="none", llm="none")) as person:
        await person.sees("Unlabelled 8", "a label")
        browser = person.screen.review.browser
        first = browser.item
        await person.press("right", "a")
        await person.sees("Unlabelled 7")
        assert person.session.facts.class_of(first.paths[0]).label == first.guesses[1][0]
        assert browser.item.paths not in ((), first.paths)
        await person.press("e", *"gre", "enter")
        await person.sees("is labelled green", "Unlabelled 6")
        await person.press("2", "end", "enter")
        await person.write(str(colours / "red"))
        await person.press("down", *"red", "enter")
        await person.until(lambda: len(person.state.classes) == 3)
        await person.choose("review folder")
        await person.write(str(colours / "yellow"))
        await person.press("enter")
        await person.until(lambda: "".join(browser.item.paths).startswith(str(colours / "yellow")))
