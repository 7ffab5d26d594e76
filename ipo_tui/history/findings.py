"""The results of analyses, as a run records them."""

from dataclasses import dataclass
from typing import Literal

from ipo_tui.prompts.cuts import Cut
from ipo_tui.prompts.scores import Outcome, Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.stored import stored

Split = Literal["train", "val"]


@stored("occluded")
class Occluded:
    prompt_set: PromptSet
    split: Split
    score: Score
    rows: tuple[tuple[Cut, Score], ...]


@dataclass(frozen=True)
class Confusion:
    truth: int
    predicted: int
    images: int


@stored("diagnosed")
class Diagnosed:
    prompt_set: PromptSet
    split: Split
    classes: tuple[str, ...]
    recall: tuple[tuple[int, int], ...]  # for each class: images right and in all, or its IoU's two terms
    confusions: tuple[Confusion, ...]
    mistakes: tuple[Outcome, ...]  # the most confident first; long lists are cut


@stored("compared")
class Compared:
    first: PromptSet
    second: PromptSet
    split: Split
    classes: tuple[str, ...]
    scores: tuple[Score, Score]
    fixed: tuple[Outcome, ...]  # wrong under `first` alone, as `first` saw them
    broken: tuple[Outcome, ...]  # wrong under `second` alone, as `second` saw them
    p_value: float

    @property
    def verdict(self) -> str:
        by_pixel = any(each.pixels for each in self.fixed + self.broken)
        fixes, breaks = ("improves", "worsens") if by_pixel else ("fixes", "breaks")
        counts = (
            f"B {fixes} {len(self.fixed)} and {breaks} {len(self.broken)} of {self.scores[0].images} images"
        )
        if self.p_value >= 0.05:
            return f"Within noise: {counts} (p = {self.p_value:.2f})."
        better = "B" if len(self.fixed) > len(self.broken) else "A"
        return f"{better} is better, beyond noise: {counts} (p = {self.p_value:.2g})."


@dataclass(frozen=True)
class Figures:
    """Test accuracies in percent. Base and novel each rank their own classes; `overall` ranks all.

    With masks they are mIoU, and all classes always compete.
    """

    prompt: str
    key: str  # tells prompt sets apart, for counting those tried on the test images
    base: float | None
    novel: float | None
    h: float | None
    overall: float | None
    balanced: float | None  # mean recall over all classes
    words_only: "Figures | None" = None  # of a set with a residual: the same without it

    @property
    def columns(self) -> tuple[float | None, ...]:
        return self.base, self.novel, self.h, self.overall, self.balanced

    @property
    def lines(self) -> list[tuple["Figures", str]]:
        """The rows of a table, each with its name."""
        words = [(self.words_only, "(the same, words alone)")] if self.words_only else []
        return [(self, self.prompt), *words]


@stored("evaluated")
class Evaluated:
    base_images: int
    novel_images: int
    rows: tuple[Figures, ...]
    recall: tuple[tuple[int, int], ...] = ()  # of the last row, for each class: right, in all
    linear_head: float | None = None  # base accuracy of a linear head tuned on the same shots
    overrides: tuple[str, ...] = ()  # settings that were not the run's: such figures count, and are not shown


Finding = Occluded | Diagnosed | Compared | Evaluated
