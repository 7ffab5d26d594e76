import contextlib
import json

import pytest

from ipo_tui.data.readers.coop import SETS
from ipo_tui.experiments.launchers import perform
from tests.cli.conftest import cli, images_of, reference  # noqa: F401
from tests.data.colours import colour_folders


class InProcess:
    """A launcher that spares each job the import of torch."""

    pause = 0

    def __init__(self):
        self.started = []

    def active(self):
        return set()

    def start(self, job):
        self.started.append(job)
        with contextlib.suppress(SystemExit):
            perform(job, {})
        return True

    def leave(self):
        pass


@pytest.fixture
def launcher(monkeypatch):
    own = InProcess()
    monkeypatch.setattr("ipo_tui.cli.sweep.LocalLauncher", lambda *_: own)
    return own


@pytest.fixture
def sweep_file(tmp_path, tiny_clip, colours):
    """Writes a sweep over `four` colours, and `six` if the text names it, that extends a shared file."""
    colour_folders(tmp_path / "six", 6)
    (tmp_path / "shared.toml").write_text(
        f"""sets = ["four"]
        seeds = [1]
        [set.four]
        path = {json.dumps(str(colours))}
        template = "a {{}} swatch"
        [settings]
        model = {json.dumps(tiny_clip)}
        device = "cpu"
        precision = "fp32"
        llm = "none"
        strategy = "ipo"
        shots = 4
        steps = 1
        novel = "half"
        """
    )

    def write(text=""):
        (tmp_path / "sweep.toml").write_text(f'extends = "shared.toml"\n{text}')
        return tmp_path / "sweep.toml"

    return write


@pytest.fixture
def data(private_home, tmp_path, monkeypatch):
    monkeypatch.setenv("IPO_TUI_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def coop_data(data):
    """The 11 sets' index files, empty."""
    for each in SETS:
        (data / each.folder).mkdir(parents=True)
        (data / each.folder / each.index).touch()
    return data
