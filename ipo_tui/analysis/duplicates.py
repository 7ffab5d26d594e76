"""Near-duplicates: the copies and frames of one picture among a run's images."""

from pathlib import Path

import numpy as np

from ipo_tui.analysis.audit import Duplicate
from ipo_tui.core.classifier import Floats
from ipo_tui.datasets.edits import SIDES
from ipo_tui.datasets.selection import Selection
from ipo_tui.datasets.splitting.groups import Copies
from ipo_tui.prompts.protocols import Progress

_AROUND = 5  # the neighbour whose distance is the usual one, so that up to five copies are still found
_AT_ONCE = 2**24  # distances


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


def near_duplicates(features: Floats, ratio: float) -> dict[tuple[int, int], float]:
    """Pairs of rows of features [images, dim], with their distance over the usual one, if under `ratio`."""
    count = len(features)
    if count < 2:
        return {}
    features = features - features.mean(0)
    squares, around = np.square(features).sum(1), min(_AROUND, count - 1)
    neighbours, distances = np.zeros((count, around), np.int64), np.zeros((count, around))
    for rows in np.array_split(np.arange(count), -(-(count**2) // _AT_ONCE)):
        far = squares - 2 * features[rows] @ features.T
        far[np.arange(len(rows)), rows] = np.inf
        neighbours[rows] = np.argpartition(far, around - 1)[:, :around]
        distances[rows] = np.linalg.norm(features[rows, None] - features[neighbours[rows]], axis=2)
    usual = distances.max(1)
    ratios = distances / np.maximum(np.minimum(usual[:, None], usual[neighbours]), 1e-9)
    return {
        (min(row, other := int(neighbours[row, place])), max(row, other)): float(ratios[row, place])
        for row, place in np.argwhere(ratios < ratio).tolist()
    }
