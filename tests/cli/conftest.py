from pathlib import Path

import pytest

from ipo_tui.run.folder import RunFolder
from tests.cli.shell import Shell


@pytest.fixture
def cli(capsys, tiny_clip, colours):
    return Shell(capsys, tiny_clip, colours)


@pytest.fixture(scope="session")
def reference(tiny_clip):
    from tests.cli.reference import Reference

    return Reference(tiny_clip)


@pytest.fixture
def images_of():
    """The files of one side of a run's split."""

    def files(name, side):
        selection = RunFolder.named(name).state().selection
        return [Path(selection.root, sample.path) for sample in getattr(selection, side)]

    return files
