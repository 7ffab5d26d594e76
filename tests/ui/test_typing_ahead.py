from tests.ui.person import opened, watching


async def test_each_field_gets_its_own_text():
    async with opened() as person:
        await person.burst("n", *"parts", "tab", *"mine", "down", *"bolts")
        assert [field.value for field in person.app.screen.query("Input")][:3] == ["parts", "mine", "bolts"]


async def test_text_that_follows_the_key_of_a_dialog_is_never_taken_for_commands(new_run, threaded_workers):
    async with watching(new_run()) as person:
        await person.burst("n", *"be brief", "ctrl+s", "i", *"quux box {}", "enter")
        await person.until(lambda: len(person.state.candidates) == 2)
        assert {each.prompt_set.text for each in person.state.memory} == {
            "a photo of <CLASS>",
            "quux box <CLASS>",
        }
        assert person.state.steering.note == "be brief"
