import shutil

from ipo_tui.paths import home
from ipo_tui.run.catalogue import list_runs
from tests.ui.person import opened, watching


def fields(person):
    return {each.name: each.value for each in person.app.screen.query("Input")}


async def test_a_new_run_asks_for_a_folder_and_nothing_else(settings, threaded_workers):
    (home() / "config.toml").write_text(f'model = "{settings.model}"\nllm = "none"')
    async with opened() as person:
        await person.press("enter")
        assert fields(person) == {"folder": ""}
        await person.write(settings.dataset[:-2])
        await person.until(lambda: person.app.focused._suggestion)
        await person.press("tab", "enter")
        await person.sees("colours-1", "with examples", "4 classes have no description")
        await person.press("q", "s")
        await person.sees("Runs", "colours-1", "Watch a recorded run")


async def test_a_folder_without_labels_brings_a_field_for_the_classes_and_nothing_typed_is_lost(
    colours, tmp_path
):
    flat = shutil.copytree(colours / "red", tmp_path / "flat")
    async with opened() as person:
        await person.press("i")
        await person.write(str(flat))
        await person.press("enter")
        await person.sees("--classes")
        assert fields(person) == {"folder": str(flat), "classes": ""}
        await person.press(
            "escape", ":", *"new with", "enter", *"/", "down", *"mine", *["down"] * 5, *"openai:any"
        )
        assert [fields(person)[name] for name in ("folder", "name", "llm")] == ["/", "mine", "openai:any"]
        await person.press("enter")
        await person.sees("OPENAI_API_KEY")
    assert list_runs() == []


async def test_a_run_is_renamed_and_after_a_question_deleted(new_run):
    new_run()
    async with opened() as person:
        await person.sees("› colours-1")
        await person.press("e", *"mine", "enter")
        await person.sees("› mine")
        await person.press("x", "escape")
        assert [run.name for run in list_runs()] == ["mine"]
        await person.press("x", "y")
        await person.until(lambda: "mine" not in person.text)
    assert list_runs() == []


async def test_the_demo_takes_the_config_file_and_refuses_a_budget_that_it_cannot_count(service):
    (home() / "config.toml").write_text('llm = "openai:m"\nbudget = "1usd"')
    async with opened() as person:
        await person.press("down", "enter")
        await person.sees("No price is known for openai:m")
    assert list_runs() == []


async def test_classes_are_held_out_in_a_new_run_that_lacks_the_prompts_which_saw_them(
    new_run, threaded_workers
):
    async with watching(new_run(novel="none", llm="none"), (80, 24)) as person:
        await person.inject("all seen <CLASS>")
        await person.press("t")
        await person.sees("No class is novel")
        await person.press(":", *"novel", "enter")
        await person.write("pink")
        await person.press("enter")
        await person.sees("Hold classes out", "pink")
        await person.write("red,yellow")
        await person.press("enter")
        await person.sees("colours-2", "★")
        state = person.app.screen.state
        assert (state.novel_labels, len(state.memory)) == ({"red", "yellow"}, 1)


async def test_an_error_takes_the_cursor_to_the_field_that_it_names(settings):
    (home() / "config.toml").write_text(f'model = "{settings.model}"\nllm = "none"')
    async with opened() as person:
        await person.press("down", "down", "enter")
        await person.write(settings.dataset)
        await person.press(*["down"] * 7)
        await person.write("5")
        await person.press("up", "enter")
        await person.sees("--novel", "give half")
        assert (person.app.focused.name, fields(person)["folder"]) == ("novel", settings.dataset)
