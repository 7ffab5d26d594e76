"""Two prompt sets on the same images, and whether they differ by more than noise."""

from ipo_tui.analysis.subject import Side, Subject
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Estimate, Outcome, Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.stored import stored


@stored("compare")
class Compare:
    first: PromptSet
    second: PromptSet
    split: Side = "train"

    def run(self, subject: Subject) -> "Compared":
        return compare(
            subject.scorer(self.split, self.first, self.second), self.first, self.second, self.split
        )


@stored("compared")
class Compared:
    first: PromptSet
    second: PromptSet
    split: Side
    classes: tuple[str, ...]
    scores: tuple[Score, Score]
    fixed: tuple[Outcome, ...]  # wrong under `first` alone, as `first` saw them
    broken: tuple[Outcome, ...]  # wrong under `second` alone, as `second` saw them
    p_value: float
    estimates: tuple[Estimate, ...] = ()  # of both
    held_out: int = 0  # if cross-validation gave `fixed` and `broken`: on how many images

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

    @property
    def narration(self) -> str:
        return f"compared “{self.first.text}” with “{self.second.text}”"


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value: were the sets equally good, each changed image would be a coin toss."""
    from scipy.special import bdtr  # here, since every command imports this module

    return min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))


def compare(scorer: Scorer, first: PromptSet, second: PromptSet, split: Side = "train") -> Compared:
    """With masks, an image is fixed or broken by having fewer or more wrong pixels: a sign test."""
    pairs = list(zip(scorer.outcomes(first), scorer.outcomes(second), strict=True))
    fixed = tuple(a for a, b in pairs if b.errors < a.errors)
    broken = tuple(b for a, b in pairs if b.errors > a.errors)
    one, other = scorer.score([first, second])
    names = tuple(each.name for each in scorer.classes)
    return Compared(
        first, second, split, names, (one, other), fixed, broken, mcnemar(len(fixed), len(broken))
    )
