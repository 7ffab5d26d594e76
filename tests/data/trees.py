"""Builds small trees of images, and reads a selection back as plain values."""

from ipo_tui.data.catalog import Hints
from ipo_tui.data.readers.layouts import read_catalog
from ipo_tui.data.selector import select
from ipo_tui.prompts.protocols import silent
from ipo_tui.settings import Settings
from tests.data.colours import swatch


def tree(folder, *paths):
    """Writes a different image at each path. A path that ends in a slash gets four."""
    for path in paths:
        for name in [f"{path}{index}.png" for index in range(4)] if path.endswith("/") else [path]:
            swatch(folder / name, seed=name)
    return folder


def selected(dataset, previous=None, **options):
    return select(Settings(str(dataset), **{"shots": 16} | options), previous=previous)


def paths(samples):
    return {sample.path for sample in samples}


def labels(selection):
    return [item.label for item in selection.classes]


def reasons(selection):
    return {item.path: item.reason for item in selection.skipped}


def warning(selection, words):
    (found,) = (text for text in selection.warnings if words in text)
    return found


def listed(folder, *names):
    """Empty files, which do for a catalog, since it opens no image."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def written(path, *lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)
    return path


def catalog(dataset, **hints):
    return read_catalog(str(dataset), silent, hints=Hints(**hints))
