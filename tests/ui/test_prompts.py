"""The Prompts tab, with its editor and analyses."""

import shlex
import shutil
import sys
import threading
from contextlib import nullcontext

import pytest

from ipo_tui.api import Run
from ipo_tui.operations.prompts import Submit
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search import models
from ipo_tui.search.intake import Scorers
from ipo_tui.ui.findings import word_diff
from ipo_tui.ui.screens import LiveScreen
from tests.llm.loopback import text_of
from tests.ui.person import opened, watching
from tests.worker.served import until

pytestmark = pytest.mark.usefixtures("threaded_workers")

LONG = "a very faint map of <CLASS> as it is seen from a long way above on a clear and windless day"
REPLY = f"Here: <INS>{LONG}</INS> <INS>a <class> wall</INS> <INS>an aerial view</INS>"


def listed(person):
    return [each.prompt_set.text for each in person.screen.prompts.table.items]


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_candidates_wait_whole_above_the_memory_beside_the_meta_prompt_and_chart(
    new_run, service, size
):
    service.replies.append(REPLY)
    async with watching(new_run(), size) as person:
        assert "a accept" not in person.footer
        await person.press("space")
        await person.sees("2 candidates wait", "(no <CLASS>)", "a accept", "Against ★: fixes")
        tab, (first, second) = person.screen.prompts, listed(person)[:2]
        assert LONG in " ".join(person.within(tab.table).replace("│", " ").split())
        assert ({first, second}, listed(person)[2]) == ({LONG, "a <CLASS> wall"}, "a photo of <CLASS>")
        seed, wall = (person.state.current_scores[x.id] for x in (person.state.seed, tab.table.items[1]))
        assert f"{seed.accuracy:.1f} {seed.loss:.2f} a photo of <CLASS>" in person.within(tab.meta)
        assert f"{wall.accuracy - seed.accuracy:+.1f}".replace("-", "−") in person.line_with(
            f"  {second[:14]}"
        )
        chart = person.within(person.screen.query_one("#chart"))
        assert (chart.count("?"), "◆" in chart, "┤" in chart) == (2, True, True)  # one is the legend's
        await person.press("x", "a")
        await person.sees("2 in memory")
        await person.sees("Meta-prompt · next")
        assert f" {second[:14]}" in next(x for x in person.within(tab.meta).split("\n") if "+ " in x)
        await person.press("m")
        await person.sees("[Sent in step 1]", "A frozen image-text model")
        await person.press("right")
        await person.sees("<INS>a <class> wall</INS>")
        await person.press("escape", "space")
        await person.sees("5 candidates wait", "step 2")
        assert person.state.findings == []
        shown = {person.state.candidates[id_].prompt_set.text for id_ in person.state.steps[1].asked.shown}
    assert (shown, second in text_of(service.requests[1])) == ({second, "a photo of <CLASS>"}, True)


async def test_an_edit_takes_the_place_of_a_pending_candidate(new_run, service):
    service.replies.append("<INS>a map of <CLASS></INS>")
    async with watching(new_run()) as person:
        await person.press("space")
        await person.sees("1 candidate waits")
        await person.press("e", *" x", "enter")
        await person.sees("2 in memory")
        statuses = [person.state.status_of(each) for each in person.state.candidates.values()]
        assert statuses == ["accepted", "rejected", "accepted"]
        await person.press("enter")
        await person.sees("step 1, you, edited", "step 1, openai:loopback: a map of <CLASS>")
        await person.press("escape", "u")
        await person.sees("1 waiting")


async def test_a_draft_is_scored_as_typed_and_an_invalid_one_stays_in_the_editor(new_run):
    async with watching(new_run()) as person:
        await person.press("i", *"a photo", "enter")
        await person.sees("no <CLASS>", "A new prompt")
        await person.write("big " * 80 + "<CLASS>")
        await person.sees("83/77 tokens")
        await person.press("enter")
        assert person.app.focused.wrapped_document.height > 3
        await person.write("A {}")
        await person.sees("against ★", "4/77 tokens. The model sees: a blue", "8 train images")
        shown = person.text
        assert len(person.state.candidates) == 1
        await person.press("enter")
        await person.sees("2 in memory")
        added = person.screen.prompts.table.current
        assert (added.prompt_set.text, f"loss {added.proposal.score.loss:.2f}" in shown) == (
            "A <CLASS>",
            True,
        )


async def test_typing_goes_on_while_scoring_and_an_old_score_never_shows(new_run, monkeypatch):
    score, gates = Scorers.score, {"one <CLASS>": threading.Event(), "one <CLASS>s": threading.Event()}
    reached = []

    def gated(scorers, prompt_sets):
        for each in prompt_sets:
            if each.text in gates:
                reached.append(each.text)
                gates[each.text].wait(60)
        return score(scorers, prompt_sets)

    monkeypatch.setattr(Scorers, "score", gated)
    async with watching(new_run()) as person:
        await person.press("i")
        await person.write("one <CLASS>")
        await person.until(lambda: reached)
        await person.press("s")
        await person.sees("one <CLASS>s")
        gates["one <CLASS>"].set()
        await person.until(lambda: len(reached) == 2)
        assert "against ★" not in person.text
        gates["one <CLASS>s"].set()
        await person.sees("against ★")


async def test_the_text_opens_in_the_persons_editor_and_survives_its_failure(new_run, monkeypatch):
    monkeypatch.delenv("VISUAL", raising=False)
    async with watching(new_run()) as person:
        monkeypatch.setattr(person.app, "suspend", nullcontext)  # the pilot has no terminal to give up
        await person.press("e")
        for code, expected in (
            ("open(sys.argv[1], 'a').write('at night')", "at night"),
            ("exit(3)", "Cannot edit"),
        ):
            monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", f"import sys; {code}"]))
            await person.press("ctrl+o")
            await person.sees(expected)
            assert person.app.screen.text == "a photo of <CLASS> at night"


async def test_a_prompt_is_stored_at_enter_while_the_model_loads(new_run, monkeypatch):
    folder, loaded = new_run(), threading.Event()
    Run(folder.name).do(Submit((PromptSet.of("first <CLASS>"),)))
    load = models.load_model
    monkeypatch.setattr(models, "load_model", lambda *given: loaded.wait(60) and load(*given))
    async with opened(lambda: LiveScreen(folder)) as person:
        await person.press("i", *"late {}", "enter")
        assert person.app.screen is person.screen
    loaded.set()
    until(lambda: "late <CLASS>" in [each.prompt_set.text for each in folder.state().memory])


async def test_the_preview_and_the_occlusion_agree_and_one_key_deletes_a_word(new_run):
    async with watching(new_run()) as person:
        await person.sees("Beneath each word")
        assert person.state.findings == []
        preview = person.within(person.screen.query_one("#selected")).split("\n")[2].split()
        await person.press("o")
        await person.sees("on 8 training images")
        dialog = person.app.screen
        worth = [dialog.found.score.accuracy - score.accuracy for _, score in dialog.found.rows]
        assert [float(each.replace("−", "-")) for each in preview] == pytest.approx(worth, abs=0.5)
        await person.choose("phrases")
        await person.until(lambda: len(dialog.found.rows) == 6)
        await person.press("x")
        await person.until(lambda: dialog.found.prompt_set.text == "photo of <CLASS>")
        assert len(person.state.memory) == 2
        await person.press("u")
        await person.until(lambda: dialog.found.prompt_set.text == "a photo of <CLASS>")


async def test_two_templates_are_compared_on_training_images_and_mistakes_switch_to_validation(new_run):
    async with watching(new_run(novel="none", val_shots=1), (120, 36)) as person:
        await person.choose("mark")
        await person.inject("a sketch of <CLASS>")
        await person.choose("compare")
        await person.sees("a [-photo-] {+sketch+} of <CLASS>", "of 16 images", "on training images")
        assert "held" not in person.text
        await person.press("escape", ":", *"mistakes", "enter")
        await person.sees("Mistakes on the training images", "Accuracy by class", "▀▀▀▀")
        assert person.state.findings[-1].event.mistakes[0].path.split("/")[1] in person.text
        await person.choose("split")
        await person.sees("Mistakes on the validation images")


async def test_base_and_novel_figures_join_a_prompts_row_once_measured(new_run):
    async with watching(new_run()) as person:
        await person.inject("a sketch of <CLASS>")
        assert "novel" not in person.text
        await person.press("t")
        await person.sees("base novel", "Test, words alone: base")
        rows = dict(zip(("photo", "sketch"), person.state.findings[0].event.rows, strict=True))
        for word, row in rows.items():
            assert f"{row.base:6.1f}{row.novel:6.1f}  a {word} of" in person.text
        await person.press("4")
        await person.sees("2 prompts tried", "a linear head")
        assert "{0.base:5.1f} {0.novel:5.1f} {0.h:5.1f}".format(rows["sketch"]) in person.line_with("sketch")


async def test_prompts_are_pinned_banned_sorted_filtered_and_copied(new_run):
    async with watching(new_run()) as person:
        await person.press("i", *"{}", "enter", "i", *"a long dim photo of {}", "enter")
        await person.sees("3 in memory")
        for keys, shown in (
            ([*"pin", "enter"], "pin a long dim"),
            ([*"ban", "enter"], "2 in memory"),
            ([*"ban words", "enter", *"dim", "enter"], "2 in memory"),
        ):
            await person.press(":", *keys)
            await person.sees(shown)
            await person.press("u")
            await person.until(lambda shown=shown: shown not in person.text)
        await person.choose("redo")
        await person.sees("2 in memory")
        await person.press("u", ":", *"sort", "enter", *"short", "enter")
        await person.sees("3 in memory")
        assert listed(person) == ["<CLASS>", "a photo of <CLASS>", "a long dim photo of <CLASS>"]
        await person.press("/", *"photo origin:human", "enter", "y")
        assert listed(person) == [person.app.clipboard] == ["a long dim photo of <CLASS>"]


async def test_markup_and_escape_codes_stay_plain_text(new_run, service):
    service.replies.append("<INS>[bold]a \x1b[31m<CLASS>[/] [/x]</INS>\x1b]0;title\x07")
    async with watching(new_run()) as person:
        await person.press("2", "e")
        await person.write("[/red]sea")
        await person.press("enter")
        await person.until(lambda: person.text.count("[/red]sea") >= 2)  # in the list, and as a title
        await person.press("1", "space")
        await person.sees("1 candidate waits")
        for keys, shown in (
            (["m", "right"], "<INS>[bold]a <CLASS>[/] [/x]</INS>"),
            (["escape", ":", *"pin", "enter"], "Pinned “[bold]a <CLASS>[/] [/x]”"),
            (["o"], "on 8 training images"),
            (["escape", "4", "down"], "[/red]sea"),
        ):
            await person.press(*keys)
            await person.sees(shown)
            assert "\x1b" not in person.text


async def test_the_balanced_metric_is_the_figure_everywhere(new_run, colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "uneven")
    for colour, kept in (("blue", 4), ("green", 6), ("red", 8)):
        for path in sorted((data / colour).iterdir())[kept:]:
            path.unlink()
    async with watching(new_run(dataset=str(data), shots="all", novel="none", metric="balanced")) as person:
        score = person.state.current_scores[person.state.best.id]
        balanced = f"{score.balanced:.1f}"
        assert balanced != f"{score.accuracy:.1f}"
        await person.sees(f"train {balanced}", f"★{balanced:>6}", "Training balanced accuracy")
        await person.press("o")
        await person.sees(f"balanced accuracy {balanced}, loss")
    async with opened() as person:
        await person.sees(f" {balanced}     0  ")


def test_a_word_diff_keeps_the_class_and_punctuation_apart():
    assert word_diff("a <CLASS>.", "a <CLASS>, seen").plain == "a <CLASS> [-.-] {+, seen+}"
