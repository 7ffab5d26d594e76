"""Near-duplicates: the copies and frames of one picture among a run's images."""

from pathlib import Path

from ipo_tui.analysis.audit import Duplicate
from ipo_tui.datasets.edits import SIDES
from ipo_tui.datasets.selection import Selection
from ipo_tui.datasets.splitting.groups import Copies
from ipo_tui.prompts.protocols import Progress


def duplicates(selection: Selection, progress: Progress) -> tuple[Duplicate, ...]:
    """Each copy with the first image of its picture, a training image if there is one.

    Pairs across splits come first. The images are compared afresh, since a table's group may hold other views
    of an object, and a stored run may have no groups.
    """
    sides = {each.path: side for side in SIDES for each in getattr(selection, side)}
    copies = Copies(Path(selection.root), progress)
    copies.add(list(sides), selection.pixels)
    firsts: dict[int, str] = {}
    pairs = [(firsts.setdefault(picture, path), path) for path, picture in copies.sets().items()]
    found = (Duplicate((first, path), (sides[first], sides[path])) for first, path in pairs if first != path)
    return tuple(sorted(found, key=lambda each: not each.across_splits))
