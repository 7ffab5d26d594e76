"""Follows each tutorial as it is written, with a tiny model: its commands, files, keys and typed texts."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from textual import events

from ipo_tui import api
from ipo_tui.ui.app import IpoApp
from scripts.write_reference import DOCS
from tests.cli.shell import Shell
from tests.ui.conftest import threaded_workers  # noqa: F401
from tests.ui.person import Person

STEP = re.compile(
    r"<kbd>(?P<key>\w+)</kbd>|(?:as `(?P<file>\S+)`:\s+)?```(?P<kind>\w*)\n(?P<text>.*?)```", re.DOTALL
)


def missing(shown, printed):
    """The lines of `shown` that were not printed. Those with a figure or a gap depend on the model."""
    fixed = [" ".join(line.split()) for line in shown.splitlines() if not re.search(r"[\d…]", line)]
    return [line for line in fixed if line not in " ".join(printed.split())]


@pytest.fixture
def follow(capsys, tiny_clip, tmp_path, monkeypatch):
    cli, apps = Shell(capsys, tiny_clip, None), []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(DOCS.parent), prepend=os.pathsep)
    monkeypatch.setattr("ipo_tui.cli.search.require_terminal", lambda _: None)
    monkeypatch.setattr(IpoApp, "launch", lambda app: apps.append(app) or 0)

    def run(command):
        program, *arguments = shlex.split(command)
        if program != "ipo-tui":
            return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout
        done = cli(*arguments, *cli.scoring * (arguments[0] == "run"))
        assert done.status == 0, done.err
        return done.out + done.err

    async def follow(page):
        async with AsyncExitStack() as screen:
            for step in STEP.finditer((DOCS / page).read_text(encoding="utf-8")):
                if step["file"]:
                    Path(step["file"]).write_text(step["text"], encoding="utf-8")
                elif step["kind"] in ("sh", "console"):
                    await screen.aclose()
                    start = r"(?m)^\$ " if step["kind"] == "console" else r"(?m)^"
                    for entry in filter(None, re.split(start, step["text"])):
                        command, _, shown = entry.partition("\n")
                        assert missing(shown, run(command)) == []
                    if apps:
                        person = Person(await screen.enter_async_context(apps.pop().run_test(size=(100, 30))))
                        await person.sees("Space asks the LLM")
                elif step["kind"] == "text":
                    await person.sees("paste" if "<INS>" in step["text"] else "A new prompt")
                    person.app.post_message(events.Paste(step["text"].strip()))
                    await person.press()
                elif step["key"] in ("q", "s"):  # the app is gone after these
                    await person.pilot.press(step["key"])
                elif step["key"]:
                    await person.press(step["key"].lower())
                    await person.settles()
                else:
                    await person.sees(*re.findall(r"\d waiting|Against ★", step["text"]))

    return follow


async def test_a_folder_becomes_a_shipped_classifier(follow):
    await follow("tutorial.md")
    assert api.Run("shop").threshold()["probability"] == 0.8
    assert len(list(Path("sorted").glob("*/*.png"))) == 20


@pytest.mark.usefixtures("threaded_workers")
async def test_prompts_are_curated_on_the_screen_and_then_tested(follow):
    await follow("curating.md")
    summary = api.Run("curated").summary()
    assert sorted(each["status"] for each in summary["prompts"]) == ["accepted"] * 5 + ["rejected"]
    assert summary["prompts"][-1]["prompt"].endswith("a fashion item")
    assert summary["tried_on_test"]
