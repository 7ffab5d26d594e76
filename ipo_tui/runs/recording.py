"""The recorded run that comes with the package. Its images are the demo's, wherever those are installed."""

from collections.abc import Sequence
from dataclasses import replace

from ipo_tui.history.events import Created, Record
from ipo_tui.paths import RECORDING, bundled
from ipo_tui.runs.creation import demo_settings
from ipo_tui.store.history_file import read_history


def read_recording() -> tuple[str, list[Record]]:
    name, records = read_history(bundled(RECORDING))
    return name, with_images_in(demo_settings().dataset, records)


def with_images_in(folder: str, records: Sequence[Record]) -> list[Record]:
    first, created = records[0], records[0].event
    assert isinstance(created, Created)
    settings, selection = replace(created.settings, dataset=folder), replace(created.selection, root=folder)
    moved = replace(created, settings=settings, selection=selection)
    return [replace(first, event=moved), *records[1:]]
