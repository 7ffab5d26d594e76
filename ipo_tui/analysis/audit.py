"""Labels that are likely wrong, near-duplicates, and the unlabelled images that would teach most."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ipo_tui.core.classifier import Floats, unit
from ipo_tui.data.edits import SIDES
from ipo_tui.data.groups import Copies
from ipo_tui.data.selection import Selection
from ipo_tui.data.spelling import counted
from ipo_tui.prompts.protocols import Progress
from ipo_tui.stored import stored


@dataclass(frozen=True)
class Suspect:
    path: str
    label: str
    suggested: str  # the likeliest other class
    score: float  # its probability against the label's, from 0 to 1; above 0.5 it is the likelier


@dataclass(frozen=True)
class Duplicate:
    paths: tuple[str, str]
    sides: tuple[str, str]

    @property
    def across_splits(self) -> bool:
        return self.sides[0] != self.sides[1]


@stored("audited")
class Audited:
    labels: tuple[Suspect, ...]  # training and validation images, the most doubtful first
    duplicates: tuple[Duplicate, ...]  # those across splits first

    @property
    def narration(self) -> str:
        doubtful = counted(sum(each.score > 0.5 for each in self.labels), "doubtful label")
        return f"audited the data: {doubtful}, {counted(len(self.duplicates), 'near-duplicate')}"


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


_NEIGHBOURS = 0.05  # the share of the images that one label is taken to speak for


def most_instructive(images: Floats, probabilities: Floats, labelled: Floats, count: int) -> list[int]:
    """Rows of images [images, dim]. Each is near many doubtful images that are far from any labelled one."""
    centre = np.vstack([images, labelled]).mean(0)
    images, labelled = unit(images - centre), unit(labelled - centre)
    distances = np.maximum(1 - images @ images.T, 0)
    width = max(float(np.quantile(distances, _NEIGHBOURS + 1 / len(images) * (1 - _NEIGHBOURS))), 1e-6)
    nearness = np.exp(-distances / width)
    covered = np.exp((images @ labelled.T - 1) / width).max(1, initial=0)
    best_two = np.sort(probabilities, axis=1)[:, -2:]
    doubt = 1 - (best_two[:, -1] - best_two[:, 0])
    chosen: list[int] = []
    for _ in range(min(count, len(images))):
        gains = np.maximum(nearness - covered, 0) @ doubt
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, nearness[chosen[-1]])
    return chosen
