import subprocess
import sys
from dataclasses import replace

from ipo_tui.analysis.confusion import confusion_matrix
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import SEED, ClassName
from ipo_tui.run.catalogue import list_runs
from ipo_tui.run.creation import read_recording
from ipo_tui.ui.screens import ReplayScreen
from tests.ui.person import opened, watching


def panes(person):
    """Without the cursor, which is the viewer's own."""
    tab = person.screen.prompts
    return [each.plain for each in tab.meta.lines], [each.id for each in tab.table.items]


async def test_a_replay_shows_each_step_as_it_was_live_and_forks_from_it(new_run, threaded_workers):
    folder, live = new_run(), []
    async with watching(folder) as person:
        for step in (1, 2):
            await person.press("space")
            await person.sees("5 waiting", f"step {step} ‖ paused")
            await person.press("x", ":", *"accept all", "enter")
            await person.settles()
            live.append(panes(person))
        assert len(person.state.memory) == 9
        await person.press("b")
        await person.sees("replay paused")
        assert panes(person) == live[0]
        await person.press("space")
        assert panes(person) == live[1]
        await person.press("x")
        await person.sees("A replay changes nothing")
        await person.press("b", ":", *"fork", "enter", "y")
        await person.sees("fork-1", "step 1")
    fork = next(each.state for each in list_runs() if "fork" in each.name)
    assert (fork.steps_done, len(fork.memory)) == (1, 5)


async def test_the_home_screen_plays_the_bundled_run_in_all_four_tabs():
    async with opened() as person:
        await person.press("end", "enter", ":", *"faster", "enter")
        await person.sees("▶ replay", "2× ", "★")
        await person.press(":", *"first", "enter", ":", *"next imp", "enter")
        scores, state = person.state.current_scores, person.state
        assert scores[state.best.id].rank("accuracy") < scores[state.seed.id].rank("accuracy")
        await person.press(":", *"last", "enter", "2")
        await person.sees("Photos", "▀▀▀▀")
        assert "add" not in person.footer
        await person.press("3")
        await person.sees("Inbox", "▀▀▀▀")
        await person.press("4")
        await person.sees("a linear head")
        await person.press(":", *"images", "enter", "/", *state.base_classes[0].name, "enter")
        await person.sees("16 images", "▀▀▀▀")


async def test_a_replay_opens_only_the_selected_prompts_occlusion_and_only_once_it_is_recorded():
    name, records = read_recording()
    record = next(each for each in records if isinstance(each.event, Occluded))
    async with opened(lambda: ReplayScreen(name, records, playing=False)) as person:
        table = person.screen.prompts.table
        for position, own, opens in (
            (record.seq - 1, True, False),
            (record.seq, False, False),
            (record.seq, True, True),
        ):
            person.screen.jump(position)
            rows = (
                at for at, x in enumerate(table.items) if (x.prompt_set == record.event.prompt_set) == own
            )
            table.go(next(rows))
            await person.press("o")
            await person.sees("What each word is worth" if opens else "recorded no occlusion of this prompt")
        assert person.app.screen.found == record.event


async def test_a_paused_replay_says_so_even_in_the_middle_of_a_step():
    name, records = read_recording()
    async with opened(lambda: ReplayScreen(name, records, playing=False)) as person:
        person.screen.jump(
            next(each.seq for each in records if getattr(each.event, "status", "") == "running")
        )
        await person.sees("replay paused")
        assert "stepping" not in person.text


async def test_notes_on_the_paper_stand_behind_a_key_and_a_matrix_of_a_hundred_classes_scrolls():
    name, (first, *rest) = read_recording()
    selection = replace(first.event.selection, warnings=("Unlike the paper: it is small.",))
    records = [replace(first, event=replace(first.event, selection=selection)), *rest]
    async with opened(lambda: ReplayScreen(name, records, playing=False)) as person:
        assert "small" not in person.text.split("Meta-prompt")[0]
        await person.press("d", "right")
        await person.sees("[Unlike the paper]", "It is small.")
        classes = [ClassName(str(index), f"kind {index}") for index in range(100)]
        pairs = [(index, index) for index in range(100)] + [(90, 70)] * 3 + [(5, 99)]
        outcomes = [Outcome("x", *pair, 1) for pair in pairs]
        person.screen.results.confusions.take(confusion_matrix(SEED, "held_out", classes, outcomes))
        await person.press("escape", "4", "down", "enter")
        await person.sees("3 of kind 90 taken for kind 70", "›3", "recall 25.0 and precision 100.0")
        await person.choose("next pair")
        await person.sees("1 of kind 5 taken for kind 99", "›1", " 100 recall")
        await person.press("enter")
        await person.sees("Cannot be shown")


def test_a_replay_imports_no_model_library():
    code = """
import sys
import ipo_tui.cli.search
from ipo_tui.run.creation import read_recording
from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens import ReplayScreen

async def watch(pilot):
    pilot.app.screen.jump(len(records))
    await pilot.press(*"2341")
    pilot.app.exit(pilot.app.screen.position)

name, records = read_recording()
assert IpoApp(lambda: ReplayScreen(name, records)).run(headless=True, auto_pilot=watch) == len(records)
print(*{"torch", "transformers", "open_clip", "openai", "anthropic"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, "")
