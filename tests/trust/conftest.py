"""Real processes: the command, the screen and the detached worker."""

import os
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from ipo_tui.data.selector import select
from ipo_tui.run.creation import create_run
from ipo_tui.settings import Settings
from tests.trust.processes import Client, scripted


@pytest.fixture
def light(service, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("light")), prepend=":")
    service.default = scripted


@pytest.fixture
def client(light, colours):
    """Creates a run, whose worker will be a light process."""

    def kill_worker(own):
        with suppress(Exception):  # a test may have left the run unreadable
            os.kill(own.heartbeat().pid, signal.SIGKILL)

    with ExitStack() as stack:

        def create(name="r", **changes):
            usual = {"dataset": str(colours), "llm": "openai:m", "captioner": "none", "shots": 4}
            settings = Settings(**usual | {"strategy": "ipo"} | changes)
            own = stack.enter_context(closing(Client(create_run(settings, select(settings), name))))
            stack.callback(kill_worker, own)
            return own

        yield create
