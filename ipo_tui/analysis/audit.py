"""Labels that are likely wrong, and images that are nearly the same."""

from dataclasses import dataclass

from ipo_tui.analysis.subject import Subject
from ipo_tui.datasets.spelling import counted
from ipo_tui.stored import stored


@stored("audit")
class Audit:
    def run(self, subject: Subject) -> "Audited":
        return subject.audit()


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
