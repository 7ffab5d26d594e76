"""Someone at the keyboard, who sees only what is on the screen."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens.live import LiveScreen


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def within(self, widget):
        x, y, width, height = widget.region
        return "\n".join(line[x : x + width] for line in self.text.split("\n")[y : y + height])

    async def press(self, *keys):
        await self.pilot.press(*keys)
        async with self.app.key_turn:  # taken in order, so after every key so far
            pass

    async def burst(self, *keys):
        """All at once, as after a stall of the link."""
        for key in keys:
            character = key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if character else key, character))
        await self.pilot.pause()
        await self.press()

    async def write(self, text):
        """Replaces the focused field's text, in one paste."""
        await self.press("end", "ctrl+u")
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()
        await self.press()

    async def until(self, condition):
        for _ in range(4000):
            if condition():
                return
            await asyncio.sleep(0.03)
        raise AssertionError(f"Gave up waiting. The screen:\n{self.text}")

    async def sees(self, *texts):
        await self.until(lambda: all(each in self.text for each in texts))

    async def inject(self, prompt):
        known = len(self.state.candidates)
        await self.press("i")
        await self.write(prompt)
        await self.press("enter")
        await self.until(lambda: len(self.state.candidates) > known)
        await self.pilot.pause()
        return list(self.state.candidates.values())[-1]

    @property
    def state(self):
        return next(each.state for each in self.app.screen_stack if hasattr(each, "state"))


@asynccontextmanager
async def opened(*first, size=(160, 48)):
    async with IpoApp(*first).run_test(size=size, notifications=True) as pilot:
        yield Person(pilot)


@asynccontextmanager
async def watching(folder, size=(160, 48)):
    async with opened(lambda: LiveScreen(folder), size=size) as person:
        await person.sees("★ a photo of <CLASS>")
        yield person
