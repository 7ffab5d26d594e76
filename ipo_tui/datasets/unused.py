"""Finds the labelled images that a run left unused. It only counts them, so its data is read again."""

from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.carrying import entries_of
from ipo_tui.datasets.catalog import Entry
from ipo_tui.datasets.checking import Checker
from ipo_tui.datasets.edits import path_within, rows_of, sides_of_groups
from ipo_tui.datasets.labels import label_key
from ipo_tui.datasets.readers.layouts import read_catalog
from ipo_tui.datasets.selecting import hints_of
from ipo_tui.datasets.selection import Selection, short_digest
from ipo_tui.datasets.spelling import natural
from ipo_tui.datasets.splitting.groups import Groups
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.settings import Settings


def unused_images(
    selection: Selection, first: Selection, settings: Settings, progress: Progress
) -> list[Entry]:
    """Each with the side that it would have. `first` is the selection before any edit.

    Images that the data no longer holds are left out, and so are all if the data is gone.
    """
    had = {each.path for _, each in rows_of(first)}
    # A stored run may have no count of them.
    uncounted = not first.unused and (settings.shots != "all" or first.novel) and sum(first.found) > len(had)
    if not (selection.unused or uncounted):
        return []
    labels = {each.label for each in selection.classes}
    hints = replace(hints_of(replace(settings, classes=None)), labels=frozenset(map(label_key, labels)))
    try:
        catalog = read_catalog(settings.dataset, progress, hints=hints)
    except UserError:
        return []
    root, rows = Path(selection.root), rows_of(selection)
    known = had | {each.path for _, each in rows} | {each.path for each in selection.skipped}
    listed = (each._replace(path=path_within(root, catalog.root / each.path)) for each in catalog.entries)
    entries = [each for each in listed if each.path not in known and each.label in labels]
    checker, names = Checker(root, progress), {}
    if noted := set(selection.unused_digests):  # files that came later were never the run's
        digests = checker.digests("Finding unused images", [each.path for each in entries])
        entries = [each for each in entries if short_digest(digests.get(each.path, "")) in noted]
    if any(each.group for each in selection.val):  # a copy of a validation image is no training image
        groups = Groups(checker, progress)
        groups.add(entries, selection.pixels, entries_of(selection, (each for _, each in rows)))
        names = groups.names
    validated = {group for group, side in sides_of_groups(rows).items() if side == "val"}
    grouped = (each._replace(group=names.get(each.path, each.group)) for each in entries)
    return [
        each._replace(split="val" if each.group in validated else each.split or "train")
        for each in sorted(grouped, key=lambda each: natural(each.path))
    ]
