"""Two prompt sets on the same images, and whether they differ by more than noise."""

from collections.abc import Sequence

import scipy

from ipo_tui.analysis.confusion import Side, classes_in
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Estimate, Outcome, Score
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.stored import stored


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
        by_pixel = any(each.pixels or each.tags for each in self.fixed + self.broken)
        fixes, breaks = ("improves", "worsens") if by_pixel else ("fixes", "breaks")
        images = f"{self.held_out} held-out images" if self.held_out else f"{self.scores[0].images} images"
        counts = f"B {fixes} {len(self.fixed)} and {breaks} {len(self.broken)} of {images}"
        if self.p_value >= 0.05:
            return f"Within noise: {counts} (p = {self.p_value:.2f})."
        better = "B" if len(self.fixed) > len(self.broken) else "A"
        return f"{better} is better, beyond noise: {counts} (p = {self.p_value:.2g})."

    @property
    def narration(self) -> str:
        return f"compared “{self.first.text}” with “{self.second.text}”"


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value: were the sets equally good, each changed image would be a coin toss."""
    return min(1.0, 2 * float(scipy.special.bdtr(min(fixed, broken), fixed + broken, 0.5)))


def compare(
    scorer: Scorer,
    first: PromptSet,
    second: PromptSet,
    split: Side = "train",
    held_out: Sequence[Sequence[Outcome]] = (),
) -> Compared:
    """With masks, an image is fixed or broken by having fewer or more wrong pixels: a sign test."""
    pairs = list(zip(*held_out or map(scorer.outcomes, (first, second)), strict=True))
    fixed = tuple(a for a, b in pairs if b.errors < a.errors)
    broken = tuple(b for a, b in pairs if b.errors > a.errors)
    one, other = scorer.score([first, second])
    names = tuple(each.name for each in classes_in(fixed + broken, scorer.classes))
    p_value, images = mcnemar(len(fixed), len(broken)), len(pairs) if held_out else 0
    return Compared(first, second, split, names, (one, other), fixed, broken, p_value, held_out=images)
