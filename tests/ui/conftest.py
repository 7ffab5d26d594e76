"""A real run for the app to show: a tiny model, colour swatches, and a loopback LLM."""

import threading
from contextlib import closing
from dataclasses import replace

import pytest

from ipo_tui.operations.search import Quit
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import create_run, select_for
from ipo_tui.settings import Settings
from ipo_tui.worker.link import Link
from ipo_tui.worker.server import serve_until_idle
from tests.vision.tiny import tiny_open_clip


@pytest.fixture(scope="package")
def settings(tmp_path_factory, colours):
    model = tiny_open_clip(tmp_path_factory.mktemp("model"))
    usual = {"llm": "openai:loopback", "strategy": "ipo", "shots": 4, "novel": "half", "precision": "fp32"}
    return Settings(str(colours), model=model, **usual)


@pytest.fixture
def new_run(settings, service):
    def create(**changes):
        own = replace(settings, **changes)
        return create_run(own, select_for(own, None, silent))

    return create


@pytest.fixture
def threaded_workers(monkeypatch, service):
    """The real worker in a thread, since a new process spends seconds on importing torch."""
    threads = {}

    def start_worker(link):
        link.death = None
        if link.folder not in threads or not threads[link.folder].is_alive():
            threads[link.folder] = threading.Thread(target=serve_until_idle, args=(link.folder,), daemon=True)
            threads[link.folder].start()

    monkeypatch.setattr(Link, "start_worker", start_worker)
    yield
    for folder, thread in threads.items():
        with closing(folder.open()) as database:
            database.send(Quit())
        thread.join(30)
