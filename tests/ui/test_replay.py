import subprocess
import sys

from ipo_tui.paths import RECORDING, bundled
from ipo_tui.run.catalogue import list_runs
from ipo_tui.run.history_file import read_history
from ipo_tui.ui.screens.replay import ReplayScreen
from tests.ui.person import opened, watching


def panes(person):
    """Without the cursor, which is the viewer's own."""
    screen = person.app.screen
    drawn = (person.within(each) for each in (screen.meta, screen.candidates, screen.memory, screen.curves))
    return [text.replace("›", " ") for text in drawn]


async def test_a_replay_shows_each_step_as_it_was_live_and_forks_from_it(new_run, threaded_workers):
    folder, live = new_run(), []
    async with watching(folder) as person:
        for step in (1, 2, 3):
            await person.press("space")
            await person.sees("5 to review", f"Candidates · step {step}", "paused")
            await person.press("x")
            await person.sees("4 to review")
            await person.inject(f"my {step} <CLASS>")
            await person.press("A")
            await person.sees("Ready")
            person.app.clear_notifications()
            await person.pilot.pause(0.1)
            live.append(panes(person))
    async with opened(lambda: ReplayScreen(folder.name, folder.records(), playing=False)) as person:
        await person.press("right")
        for expected in live:
            await person.press("right")
            assert panes(person) == expected
        await person.press("left")
        assert panes(person) == live[1]
        await person.press("F", "y")
        await person.sees("fork-1", "step 2/100")
    fork = next(each.state for each in list_runs() if "fork" in each.name)
    assert (fork.steps_done, len(fork.memory)) == (2, 11)


async def test_the_home_screen_plays_the_bundled_run_with_its_analyses():
    _, records = read_history(bundled(RECORDING))
    async with opened(size=(80, 24)) as person:
        await person.sees("Watch a recorded run")
        await person.press("enter", "plus", "plus")
        await person.sees("(replay)", "▶ 4×", "★")
        await person.press("less_than_sign", "n")
        before = person.state.current_scores
        assert before[person.state.best.id].rank("accuracy") < before[person.state.seed.id].rank("accuracy")
        await person.press("greater_than_sign", "f", "enter")
        await person.sees("On the test images", "a linear head")
        assert person.state.last == records[-1]


def test_a_replay_imports_no_model_library():
    code = """
import sys
import ipo_tui.cli.search
from ipo_tui.runs.recording import read_recording
from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens.replay import ReplayScreen

async def watch(pilot):
    await pilot.press("greater_than_sign")
    pilot.app.exit(pilot.app.screen.position)

name, records = read_recording()
assert IpoApp(lambda: ReplayScreen(name, records)).run(headless=True, auto_pilot=watch) == len(records)
print(*{"torch", "transformers", "open_clip", "openai", "anthropic"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, "")


async def test_every_pane_can_fill_the_screen_and_go_back():
    _, records = read_history(bundled(RECORDING))
    async with opened(lambda: ReplayScreen("recorded", records, playing=False)) as person:
        screen = person.app.screen
        for key, pane in zip(
            "1234", (screen.meta, screen.candidates, screen.memory, screen.curves), strict=True
        ):
            await person.press(key, "z")
            assert screen.maximized is pane
            await person.press("z")
            assert screen.maximized is None
