"""Every image that a data set lists, whatever its layout, before any is opened."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import loose
from ipo_tui.kinds import LABELS, TAGS, Kind
from ipo_tui.prompts.sets import ClassName

Split = Literal["train", "val", "test"]

_SPLIT = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation|ate)?)?|dev)|(?P<test>test(?:ing)?))"
    r"(?:set|data|images|split)?"
)


class TagNames(NamedTuple):
    present: tuple[str, ...]
    uncertain: tuple[str, ...] = ()


class CatalogEntry(NamedTuple):
    path: str  # relative to the catalog's root, or absolute
    label: str
    split: Split | None = None
    group: str = ""
    tags: TagNames | None = None  # with tags, `label` is the one that the image is drawn for, or `NO_TAGS`


class Mark(StrEnum):
    """What a run's manifest may say of an image."""

    USED = "used"  # the run had the image, and has compared it with the others
    CORRECTED = "corrected"
    ADDED = "added"
    QUEUED = "queued"
    RANDOM = "random"  # offered at random by the queue, and still without a label
    TO_REVIEW = "to_review"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class RunManifest:
    """What a run's manifest holds besides the labelled images."""

    classes: tuple[ClassName, ...]
    images: list[CatalogEntry]  # every image, in the run's order
    aside: list[CatalogEntry]  # the excluded and the unlabelled images
    marks: dict[Mark, set[str]]  # the paths that have each mark
    thresholds: tuple[float, float] | None
    tag_thresholds: tuple[tuple[str, float], ...] = ()

    @property
    def validates(self) -> bool:
        """Whether the run had validation images."""
        used = self.marks[Mark.USED] - self.marks[Mark.EXCLUDED]
        return any(each.split == "val" and each.label and each.path in used for each in self.images)


@dataclass(frozen=True)
class Catalog:
    name: str
    root: Path
    labels: list[str]  # in class order
    entries: list[CatalogEntry]
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    coop_names: list[str] | None = None  # the class names, where the layout is CoOp's
    from_folders: bool = False  # the labels are the names of folders
    # For each column that may say which object an image shows, the value of each path.
    clues: dict[str, dict[str, str]] = field(default_factory=dict)
    run: RunManifest | None = None  # where the data is the manifest of a run

    @property
    def kind(self) -> Kind:
        return TAGS if any(x.tags for x in (self.run.images if self.run else self.entries[:1])) else LABELS


@dataclass(frozen=True)
class Hints:
    """What a person has said about data that can be read in several ways."""

    image_column: str = ""
    label_column: str = ""
    labels: frozenset[str] = frozenset()  # the `label_key` of each label in `--classes`
    tags: bool | None = None  # whether an image may have several labels; None lets the data decide

    @property
    def names_columns(self) -> bool:
        return bool(self.image_column or self.label_column)


NO_HINTS = Hints()


@lru_cache(maxsize=64)
def split_named(name: str) -> Split | None:
    """The split that `Train`, `valid` or `test_set` stands for."""
    match = _SPLIT.fullmatch(loose(name))
    if not match:
        return None
    return "train" if match["train"] else "val" if match["val"] else "test"


@lru_cache(maxsize=1024)
def split_in(name: str) -> Split | None:
    """The split that a word of the name stands for, as in `seg_train`. None for no split or several."""
    splits = {"train" if word == "trainval" else split_named(word) for word in words_of(name)} - {None}
    return splits.pop() if len(splits) == 1 else None


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case and without numbers."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
