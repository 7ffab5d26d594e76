"""A person and the loop for each class."""

from ipo_tui.run.narration import narrate
from ipo_tui.ui.dialogs.sentences import SentencesDialog
from tests.ui.person import watching


async def test_a_removed_sentence_leaves_the_result_for_good_and_a_pin_outlasts_a_round(
    new_run, threaded_workers, tmp_path
):
    rows = [f"{name},{name[0]}{n} tint" for name in ("blue", "green") for n in range(16)]
    (tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    async with watching(new_run(llm="none", classes=str(tmp_path / "classes.csv")), (80, 24)) as person:
        await person.press("9")
        await person.sees("1 to review")
        await person.press("a")
        await person.until(lambda: person.state.result.centring)
        first, second, *_ = person.state.result.sentences
        await person.press("S")
        await person.sees("AUROC", "(classes)", "held out")
        await person.press("down", "down", "down", "m")
        await person.sees(f"Best matches of “{first.text}”", "▀")
        await person.press("escape", "x")
        await person.until(
            lambda: first not in person.state.result.sentences and not person.app.screen.waiting
        )
        for key, listed in (("u", True), ("U", False)):
            await person.press(key)
            await person.until(lambda listed=listed: (f" {first.text} (" in person.text) == listed)
            await person.until(lambda: not person.app.screen.waiting)
        await person.press("p")
        await person.sees("pinned")
        await person.until(lambda: not person.app.screen.waiting)
        await person.press("f")
        await person.until(lambda: not person.app.screen.waiting)
        assert isinstance(person.app.screen, SentencesDialog)
        await person.press("escape", "9")
        await person.until(lambda: len(person.state.rounds) == 2)
        again = person.state.candidates[person.state.rounds[1].candidate].prompt_set
        weights = {each.text: each.weight for each in again.sentences_of(first.label)}
        assert (first.text in weights, weights[second.text]) == (False, second.weight)


async def test_the_cursor_keeps_its_class_after_a_removal_and_follows_the_result_after_undo(
    new_run, threaded_workers, tmp_path
):
    rows = [f"{name},{name[0]}{n} tint" for name in ("blue", "green") for n in range(16)]
    (tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    folder = new_run(llm="none", classes=str(tmp_path / "classes.csv"), strategy="full", sentences=1)
    async with watching(folder, (80, 24)) as person:
        await person.until(lambda: person.state.estimated)
        result = person.state.best
        assert result.prompt_set.sentences_of("blue")
        await person.press("S", *["down"] * (len(result.prompt_set.templates) + 2))
        await person.until(lambda: not person.app.screen.waiting)
        await person.press("x")
        await person.sees("›blue")
        await person.press("escape", "u")
        await person.until(lambda: person.state.undone and person.app.screen.selected() == result)
        undid = narrate(person.state.last.event, person.state)
        assert undid == f"undid: removed “{result.prompt_set.sentences[0].text}”"
