from contextlib import ExitStack, closing

import pytest

from ipo_tui.data.selector import select
from ipo_tui.run.creation import create_run
from ipo_tui.settings import Settings
from ipo_tui.worker.link import Link
from ipo_tui.worker.server import Worker
from tests.worker.served import Served


@pytest.fixture
def new_run(service, tiny_clip, colours):
    """Blue and green are base classes, red and yellow novel."""

    def create(name="r", source=None, **changes):
        usual = {"model": tiny_clip, "device": "cpu", "precision": "fp32", "llm": "openai:m"}
        usual |= {
            "dataset": str(colours),
            "captioner": "none",
            "shots": 4,
            "novel": "half",
            "strategy": "ipo",
        }
        settings = Settings(**usual | changes)
        return create_run(settings, select(settings), name, source)

    return create


@pytest.fixture
def serve(new_run, monkeypatch):
    monkeypatch.setattr("ipo_tui.worker.server._POLL", 0.002)
    with ExitStack() as stack:

        def start(*arguments, **changes):
            folder = new_run(*arguments, **changes)
            stack.enter_context(folder.lock())
            run = Served(
                stack.enter_context(closing(Link(folder))), stack.enter_context(Worker(folder, True))
            )
            run.worker.prepare()
            run.until(lambda: run.state.estimated)
            return run

        yield start
