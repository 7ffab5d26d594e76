"""Someone at the keyboard, who sees only what is on the screen."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from ipo_tui.ui.app import IpoApp
from ipo_tui.ui.screens import LiveScreen, RunScreen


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
        """All at once, as after a stall of the link."""
        for key in keys:
            character = key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if character else key, character))
        await self.pilot.pause(0)
        async with self.app.key_turn:  # taken in order, so after every key so far
            pass

    async def write(self, text):
        """Replaces the focused field's text, in one paste."""
        field = self.app.focused
        field.select_all()
        self.app.post_message(events.Paste(text))
        await self.press()

    async def choose(self, action):
        """From the palette."""
        await self.press(":", *action, "enter")

    async def settles(self):
        """Waits until the worker has served what was asked of it, and the screen shows that."""
        await self.until(lambda: not (self.session.waiting or self.session.running))
        await self.pilot.pause(0)

    async def until(self, condition):
        for _ in range(2000):
            if condition():
                return
            await asyncio.sleep(0.03)
        raise AssertionError(f"Gave up waiting. The screen:\n{self.text}")

    async def sees(self, *texts):
        await self.until(lambda: all(each in self.text for each in texts))

    async def inject(self, prompt):
        await self.press("i")
        await self.write(prompt)
        await self.press("enter")
        await self.settles()
        return list(self.state.candidates.values())[-1]

    def line_with(self, text):
        return next(each for each in self.text.split("\n") if text in each)

    @property
    def footer(self):
        return self.text.split("\n")[-1]

    @property
    def screen(self):
        """The run screen that is in front, or beneath the dialogs."""
        return next(each for each in reversed(self.app.screen_stack) if isinstance(each, RunScreen))

    @property
    def session(self):
        return self.screen.session

    @property
    def state(self):
        return self.screen.state


@asynccontextmanager
async def opened(*first, size=(80, 24)):
    async with IpoApp(*first).run_test(size=size) as pilot:
        yield Person(pilot)


@asynccontextmanager
async def watching(folder, size=(80, 24)):
    async with opened(lambda: LiveScreen(folder), size=size) as person:
        await person.until(lambda: person.state.estimated)
        await person.settles()
        yield person
