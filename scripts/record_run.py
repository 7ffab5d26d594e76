"""Drives a real demo run through the app, and writes `screenshots/` and the bundled recording from it.

It uses the default models, and takes a few minutes on two cores. Run it from the repository's root.
"""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual.pilot import Pilot

from ipo_tui.history.events import PromptStatus, RunStatus
from ipo_tui.paths import RECORDING, cache_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.runs.creation import create_run, demo_settings, select_for
from ipo_tui.runs.folder import RunFolder
from ipo_tui.runs.recording import with_images_in
from ipo_tui.store.history_file import history_text
from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens.live import LiveScreen

STEPS, SIZE = 6, (132, 36)
DRAFT = "a small greyscale picture of a {} on black"


class Tour:
    def __init__(self, pilot: Pilot[Any], screen: LiveScreen) -> None:
        self.pilot, self.screen = pilot, screen

    async def press(self, *keys: str, until: Callable[[], object] | None = None) -> None:
        """By default, waits until the run has recorded something and stands still again."""
        before = self.screen.state.last.seq
        await self.pilot.press(*keys)
        while not (until() if until else self.screen.state.last.seq > before and not self._running):
            if problem := self.screen.link.death or (self.screen.state.run.status is RunStatus.FAILED):
                raise SystemExit(f"The run stopped: {self.screen.state.run.reason or problem}")
            await asyncio.sleep(0.1)

    async def shoot(self, name: str) -> None:
        self.pilot.app.clear_notifications()
        await self.pilot.pause(1.5)
        drawing = self.pilot.app.export_screenshot(title="ipo-tui")
        # Without its web fonts the picture loads nothing from elsewhere.
        Path(f"screenshots/{name}.svg").write_text(re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.S))

    async def take(self) -> None:
        state = self.screen.state
        await self.press(until=lambda: state.best)
        await self.press("space")
        await self.press("end", "x")
        await self.press("r", until=lambda: state.steps_done == STEPS - 1)
        await self.press("r")
        await self.press("i", *DRAFT, until=lambda: (draft := self.screen.link.answer()) and draft.score)
        await self.shoot("editor")
        await self.press("enter")
        await self.press("space")
        await self.shoot("run")
        await self.press("A")
        await self.press("3", "home", "o")
        await self.shoot("occlusion")
        await self.press("escape", "w")
        await self.shoot("mistakes")
        await self.press("escape", "c")
        await self.shoot("comparison")
        await self.press("escape", "9")
        if state.having(PromptStatus.PENDING):  # none where sentences do not help the base classes
            await self.press("A")
        await self.press("3", "home", "S")
        await self.shoot("sentences")
        await self.press("escape", "v")
        await self.shoot("evaluation")
        await self.press("escape", "q", "s", until=lambda: not self.screen.link.folder.locked)

    @property
    def _running(self) -> bool:
        return self.screen.state.run.status is RunStatus.RUNNING


async def record(folder: RunFolder) -> None:
    screen = LiveScreen(folder)
    async with IpoApp(lambda: screen).run_test(size=SIZE) as pilot:
        await Tour(pilot, screen).take()


def main() -> None:
    os.environ["IPO_TUI_CACHE"] = str(cache_folder())
    Path("screenshots").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["IPO_TUI_HOME"] = home
        settings = replace(demo_settings(), steps=STEPS)
        folder = create_run(settings, select_for(settings, None, silent), "fashion-mnist")
        asyncio.run(record(folder))
        records = with_images_in("data/fashion-mnist", folder.records())
    Path("data", RECORDING).write_text(history_text(folder.name, records), encoding="utf-8")


if __name__ == "__main__":
    main()
