"""Drives a real run on the demo's images through the app, and writes `screenshots/` and the recording.

The LLM is a large model that someone asks by hand. Each request appears in a folder under EXCHANGE, and the
script waits for a `reply.txt` there. A request that the present recording holds gets its recorded reply.
Run it from the repository's root.
"""

import argparse
import asyncio
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ipo_tui.operations.search import Respond
from ipo_tui.paths import RECORDING, cache_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import create_run, demo_settings, read_recording, select_for, with_images_in
from ipo_tui.run.history_file import history_text
from ipo_tui.run.records import Consulted, Replied, Requested, RunStatus
from ipo_tui.stored import digest
from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens import LiveScreen

STEPS, SIZE, SECONDS_A_FRAME = 3, (124, 36), 3
NOVEL = "sandal,sneaker,bag,ankle boot"  # which leaves the classes that look alike to the search
DRAFT = "a small greyscale picture of a {} on black"
ANIMATED = "prompts", "editor", "classes", "review", "results", "confusions"


def key_of(request):
    return digest(request.text, request.sheets)


def recorded_replies():
    replies, request = {}, None
    for record in read_recording()[1]:
        if isinstance(record.event, Requested):
            request = record.event
        elif request and isinstance(record.event, Replied | Consulted):
            replies[key_of(request)] = record.event.reply.text
    return replies


class Tour:
    def __init__(self, pilot, screen, exchange):
        self.pilot, self.screen, self.exchange = pilot, screen, exchange
        self.replies, self.answered, self.frames = recorded_replies(), 0, {}

    async def press(self, *keys):
        """Presses the keys, and waits until the run stands still. It answers any request meanwhile."""
        state, session, calm = self.screen.state, self.screen.session, 0
        await self.pilot.press(*keys)
        while calm < 10:
            if problem := self.screen.link.death or (state.run.status is RunStatus.FAILED):
                raise SystemExit(f"The run stopped: {state.run.reason or problem}")
            if state.request and state.request[0] != self.answered:
                self.answered = state.request[0]
                session.do(Respond(await self._reply(state.request[1])))
            busy = self.screen.link.waiting or session.running or state.request or not state.estimated
            calm = 0 if busy else calm + 1
            await asyncio.sleep(0.1)

    async def shoot(self, name):
        self.pilot.app.message = None
        self.pilot.app.screen.show()
        await self.pilot.pause(1)
        drawing = self.pilot.app.export_screenshot(title="ipo-tui", simplify=True)
        # Without its web fonts the picture loads nothing from elsewhere.
        self.frames[name] = re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.S)

    async def take(self):
        state = self.screen.state
        await self.press()
        await self.press(":", *"seeds", "enter")
        await self.press("space")
        await self.press("home", *["down"] * 4, "x")
        await self.press("i", *DRAFT)
        await self.shoot("editor")
        await self.press("enter")
        while state.steps_done < STEPS:
            await self.press("space")
        await self.press("home")
        await self.shoot("prompts")
        await self.press(":", *"accept all", "enter")
        await self.press("home", "o")
        await self.press("escape", "r")
        await self.press("2")
        await self.shoot("classes")
        await self.press("3")
        await self.shoot("review")
        await self.press("4", "t")
        await self.shoot("results")
        await self.press("down", "enter")
        await self.shoot("confusions")
        await self.pilot.press("q", "s")
        while self.screen.link.folder.locked:
            await asyncio.sleep(0.1)

    async def _reply(self, request):
        if known := self.replies.get(key_of(request)):
            return known
        folder = self.exchange / key_of(request)
        shutil.copytree(self.screen.link.folder.path / "request", folder, dirs_exist_ok=True)
        print(f"Waiting for {folder / 'reply.txt'}", flush=True)
        while not (folder / "reply.txt").exists():
            await asyncio.sleep(1)
        return (folder / "reply.txt").read_text(encoding="utf-8")


def animation(frames):
    """One SVG that shows each in turn. A viewer that cannot animate shows the first."""
    box, seconds = re.search(r'viewBox="[^"]*"', frames[0])[0], SECONDS_A_FRAME * len(frames)
    style = (
        f"@keyframes turn {{0% {{visibility: visible}} {100 / len(frames):.2f}%, to {{visibility: hidden}}}}"
        f".frame {{animation: turn {seconds}s step-end infinite}} .frame + .frame {{visibility: hidden}}"
    )
    groups = (
        f'<g class="frame" style="animation-delay: {SECONDS_A_FRAME * place}s">{frame}</g>'
        for place, frame in enumerate(frames)
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" {box}><style>{style}</style>{"".join(groups)}</svg>\n'


async def record(folder, exchange):
    screen = LiveScreen(folder)
    async with IpoApp(lambda: screen).run_test(size=SIZE) as pilot:
        await (tour := Tour(pilot, screen, exchange)).take()
    return tour.frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exchange", type=Path, metavar="EXCHANGE")
    exchange = parser.parse_args().exchange
    os.environ["IPO_TUI_CACHE"] = str(cache_folder())
    with tempfile.TemporaryDirectory() as home:
        os.environ["IPO_TUI_HOME"] = home
        settings = replace(demo_settings(), llm="manual", strategy="full", steps=STEPS, novel=NOVEL)
        folder = create_run(settings, select_for(settings, None, silent), "fashion-mnist")
        frames = asyncio.run(record(folder, exchange))
        records = with_images_in("data/fashion-mnist", folder.records())
    Path("data", RECORDING).write_text(history_text(folder.name, records), encoding="utf-8")
    shutil.rmtree("screenshots")
    Path("screenshots").mkdir()
    for name, drawing in (frames | {"tour": animation([frames[name] for name in ANIMATED])}).items():
        Path(f"screenshots/{name}.svg").write_text(drawing, encoding="utf-8")


if __name__ == "__main__":
    main()
