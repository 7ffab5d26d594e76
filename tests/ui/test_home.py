from ipo_tui.paths import home
from ipo_tui.run.catalogue import list_runs
from tests.ui.person import opened


async def fill_in(person, **fields):
    for name, value in fields.items():
        order = [field.name for field in person.app.screen.query("Input")]
        await person.press(*["down"] * (order.index(name) - order.index(person.app.focused.name)))
        assert person.app.focused.name == name
        await person.write(value)
    await person.press("enter")


async def test_the_form_shows_the_data_lets_names_be_mended_and_opens_the_run_paused(
    settings, threaded_workers
):
    async with opened(size=(80, 24)) as person:
        await person.press("n")
        await fill_in(person, dataset=settings.dataset, name="mine", model=settings.model, llm="none")
        await person.sees("4 classes", "yellow", "enter start")
        assert list_runs() == []
        await person.press("D", "enter")
        await person.write("a cool hue\n\n a cool hue\nlike the sea")
        await person.press("ctrl+s", "escape")
        await person.sees("D writes them (3 to go)")
        await person.press("N", "enter", *" sky", "enter", "escape", "enter")
        await person.sees("mine", "paused", "none novel", "★ a photo of <CLASS>")
        assert (person.state.classes[0].label, person.state.classes[0].name) == ("blue", "blue sky")
        assert person.state.classes[0].descriptions == ("a cool hue", "like the sea")
        assert person.state.settings.strategy == "full"
        await person.press("q", "s")
        await person.sees("Runs", "mine", "Watch a recorded run")


async def test_a_mistake_in_the_form_is_named_and_nothing_typed_is_lost(settings, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    async with opened() as person:
        await person.press("n")
        await fill_in(person, dataset=str(empty), model=settings.model, llm="openai:any")
        await person.sees("OPENAI_API_KEY")
        await fill_in(person, llm="none")
        await person.sees("Runs", "no image")
        await person.press("n")
        assert person.app.focused.value == str(empty)
    assert list_runs() == []


async def test_a_run_is_renamed_and_after_a_question_deleted(new_run):
    new_run()
    async with opened(size=(80, 24)) as person:
        await person.sees("colours-1")
        await person.press("R")
        await person.write("mine")
        await person.press("enter")
        await person.until(lambda: "colours-1" not in person.text and "mine" in person.text)
        await person.press("D", "escape")
        assert [run.name for run in list_runs()] == ["mine"]
        await person.press("D", "y")
        await person.until(lambda: "mine" not in person.text)
    assert list_runs() == []


async def test_the_demo_takes_the_config_file_and_refuses_a_budget_that_it_cannot_count(service):
    (home() / "config.toml").write_text('llm = "openai:m"\nbudget = "1usd"')
    async with opened() as person:
        await person.press("d")
        await person.sees("No price is known for openai:m")
    assert list_runs() == []
