import pytest

from ipo_tui.errors import UserError
from ipo_tui.paths import home
from ipo_tui.ui.actions import ACTIONS, read_keymap
from tests.llm.loopback import text_of
from tests.ui.person import watching

pytestmark = pytest.mark.usefixtures("threaded_workers")


async def test_a_note_a_caption_a_template_and_new_settings_reach_the_llm(new_run, service):
    async with watching(new_run()) as person:
        await person.press("n", *"be odd", "ctrl+s", "C", "enter", *"flat", "enter", "escape")
        await person.press("T", *"$no ", "ctrl+s")
        await person.sees("$no is no placeholder")
        await person.press("home", "delete", "ctrl+s", "comma")
        await person.write("anthropic:other")
        await person.press("down", "2", "enter")
        await person.sees("now go to anthropic:other")
        await person.press("space")
        await person.sees("2 to review")
    sent = text_of(service.requests[0])
    assert service.requests[0]["model"] == "other"
    assert sent.startswith("no A frozen")
    assert all(part in sent for part in ("be odd", "- flat", "Write 2 "))


async def test_pins_bans_and_names_are_undone_and_redone(new_run):
    async with watching(new_run()) as person:
        await person.inject("a dim <CLASS>")
        for keys, applied in (
            (["p"], lambda: "pin a dim <CLASS>" in person.text),
            (["b"], lambda: "Memory · 1" in person.text),
            (["B", *"dim", "enter"], lambda: "Memory · 1" in person.text),
            (["N", "enter", *"ish", "enter", "escape"], lambda: person.state.classes[0].name == "blueish"),
        ):
            for pressed, wanted in ((keys, True), (["u"], False), (["U"], True), (["u"], False)):
                await person.press(*pressed)
                await person.until(lambda applied=applied, wanted=wanted: applied() == wanted)
        assert (person.state.steering.pins, len(person.state.memory)) == (frozenset(), 2)


async def test_the_memory_is_sorted_filtered_and_copied(new_run):
    def listed():
        return [each.prompt_set.text for each in person.app.screen.memory.items]

    async with watching(new_run()) as person:
        for prompt in ("<CLASS>", "a long photo of the <CLASS>"):
            await person.inject(prompt)
        await person.press("3", "s", "s", "s")
        assert listed() == ["<CLASS>", "a photo of <CLASS>", "a long photo of the <CLASS>"]
        await person.press("slash")
        await person.write("photo origin:human")
        await person.press("enter", "y")
        assert listed() == [person.app.clipboard] == ["a long photo of the <CLASS>"]


async def test_markup_and_escape_codes_stay_plain_text(new_run, service):
    service.replies.append("<INS>[bold]a \x1b[31m<CLASS>[/] [/x]</INS>\x1b]0;title\x07")
    async with watching(new_run()) as person:
        await person.press("N", "enter")
        await person.write("[/red]sea")
        await person.press("enter")
        await person.sees("[/red]sea")
        await person.press("escape", "space")
        await person.sees("1 to review")
        for keys, shown in (
            (["t"], "<INS>[bold]a <CLASS>[/] [/x]</INS>"),
            (["p"], "Pinned “[bold]a <CLASS>[/] [/x]”"),
            (["w"], "Mistakes: [bold]a <CLASS>[/] [/x]"),
            ([], "[/red]sea"),
            (["escape", "o"], "green helps"),
            (["escape", "d"], "Settings"),
        ):
            await person.press(*keys)
            await person.sees(shown)
            assert "\x1b" not in person.text


async def test_a_rebound_key_works_and_shows_in_the_footer_the_help_and_the_palette(new_run):
    (home() / "keys.toml").write_text('\ufeffinject = "f2"\r\n')
    async with watching(new_run()) as person:
        await person.sees("f2 inject")
        await person.press("i")
        assert "Inject a prompt" not in person.text
        await person.press("f2")
        await person.sees("Inject a prompt")
        await person.press("escape", "question_mark")
        await person.sees(f"f2 {ACTIONS['inject'].help}")
        await person.press("escape", "colon", *"inj")
        await person.until(lambda: "f2 inject: Write" in person.text and "accept: " not in person.text)
        await person.press("enter")
        await person.sees("Inject a prompt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("accept =", "not valid TOML"), ('acept = "y"', "no action"), ("accept = 3", "in quotes")],
)
def test_a_bad_key_file_is_refused_with_its_cause(text, cause):
    (home() / "keys.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_keymap()
