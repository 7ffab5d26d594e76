"""The Classes tab. The images are swatches, which a tiny model tells apart."""

import pytest

from ipo_tui.prompts.sets import Sentence
from ipo_tui.ui.classes import read_sentence
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


@pytest.fixture
def described(tmp_path):
    rows = [f"{name},{name[0]}{n} tint" for name in ("blue", "green") for n in range(16)]
    (path := tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    return str(path)


async def test_sentences_are_added_edited_and_removed_and_novel_ones_stay_out_of_the_memory(new_run):
    async with watching(new_run(llm="none", strategy="full")) as person:
        await person.sees("2 classes have no description", "say what it looks like")
        await person.press("/", *"blue", "enter", "i", *"0.3 sky")
        await person.sees("The model sees: sky")
        await person.press("enter", "i", *"ice", "enter")
        await person.settles()
        assert [(x.text, x.pinned) for x in person.state.result.sentences] == [("sky", True), ("ice", False)]
        sky, ice = person.state.result.sentences
        assert person.state.result.centring and sky.weight == 0.3 and ice.weight != 0.2
        await person.press("right", "home", "e")
        await person.write("0.4 unlike grass")
        await person.press("enter", "down", "x")
        await person.settles()
        assert person.state.result.sentences == (Sentence("blue", "grass", -0.4, "human", True),)
        await person.press("left", "/", *"yellow", "enter", "i", *"lemon", "enter")
        await person.settles()
        assert person.state.steering.novel.sentences == (Sentence("yellow", "lemon", 0.2, "human"),)
        assert len(person.state.best.prompt_set.sentences) == 1
        await person.press("escape")
        await person.press("home")
        await person.sees("1 class has no description")


async def test_a_sentence_with_a_typed_weight_waits_for_a_fit(new_run):
    async with watching(new_run(llm="none", strategy="full")) as person:
        await person.sees("2 classes have no description")
        await person.press("i", *"0.3 sky", "enter")
        await person.sees("not weighed yet: type :reweigh")
        await person.choose("reweigh")
        await person.until(lambda: person.state.result.centring)


async def test_a_removed_sentence_stays_out_a_pin_outlasts_a_round_and_a_refit_is_no_row(new_run, described):
    async with watching(new_run(llm="none", strategy="full", classes=described)) as person:
        first, second, *_ = person.state.result.sentences
        await person.press("/", *first.label, "enter", "right")
        await person.sees(f"weight {first.weight:.2f}, AUROC", first.text)
        await person.press("enter")
        await person.sees(f"Best matches of “{first.text}”", "▀")
        await person.press("escape", "x", "u")
        await person.sees(f"Undid: removed “{first.text}”")
        await person.press("home", "x", ":", *"pin", "enter")
        await person.settles()
        await person.choose("class sentences")
        await person.until(lambda: person.state.rounds)
        again = person.state.candidates[person.state.rounds[0].candidate].prompt_set
        weights = {each.text: each.weight for each in again.sentences_of(first.label)}
        assert (first.text in weights, weights[second.text]) == (False, second.weight)
        await person.settles()
        await person.press("end", "down", "x", "right", "x", "1")
        await person.settles()
        refits = [each for each in person.state.candidates.values() if each.origin == "refit"]
        assert [each for each in person.screen.prompts.table.items if each in refits] == [person.state.best]


async def test_the_worst_class_is_first_and_a_new_name_is_scored_as_it_is_typed(new_run):
    async with watching(new_run(novel="none", llm="none")) as person:
        await person.sees("fails: tab 2")
        await person.press("2")
        outcomes, names = person.state.estimated.outcomes, [each.name for each in person.state.classes]
        right = {name: sum(x.correct for x in outcomes if x.truth == at) for at, name in enumerate(names)}
        worst = min(names, key=right.get)
        await person.sees(f"› {worst}", f"Mistakes {4 - right[worst]}", "▀▀▀▀")
        await person.press("e")
        await person.sees(f"recall {25 * right[worst]:.1f} (+0.0)")
        await person.write(next(each for each in names if each != worst))
        await person.press("enter")
        await person.sees("Another class is already called")
        assert person.state.steering.names == {}


@pytest.mark.parametrize(
    ("typed", "text", "weight"),
    [("-0.5 fur", "fur", -0.5), ("4 legs", "4 legs", 0.2), (".1 Unlike a road", "a road", -0.1)],
)
def test_a_typed_sentence_may_begin_with_a_weight_and_unlike(typed, text, weight):
    assert read_sentence("cat", typed) == Sentence("cat", text, weight, "human", pinned=weight != 0.2)
