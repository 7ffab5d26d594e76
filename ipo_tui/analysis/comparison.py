"""Two prompt sets on the same images, and whether they differ by more than noise."""

from scipy.special import bdtr

from ipo_tui.history.findings import Compared, Split
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.sets import PromptSet


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value: were the sets equally good, each changed image would be a coin toss."""
    return min(1.0, 2 * float(bdtr(min(fixed, broken), fixed + broken, 0.5)))


def compare(scorer: Scorer, first: PromptSet, second: PromptSet, split: Split = "train") -> Compared:
    """With masks, an image is fixed or broken by having fewer or more wrong pixels: a sign test."""
    pairs = list(zip(scorer.outcomes(first), scorer.outcomes(second), strict=True))
    fixed = tuple(a for a, b in pairs if b.errors < a.errors)
    broken = tuple(b for a, b in pairs if b.errors > a.errors)
    one, other = scorer.score([first, second])
    names = tuple(each.name for each in scorer.classes)
    return Compared(
        first, second, split, names, (one, other), fixed, broken, mcnemar(len(fixed), len(broken))
    )
