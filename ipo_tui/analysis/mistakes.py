"""Which classes and images a prompt set gets wrong."""

from collections import Counter
from collections.abc import Sequence

from ipo_tui.history.findings import Confusion, Diagnosed, Split
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import PromptSet

MAX_MISTAKES, MAX_CONFUSIONS = 500, 50


def recall(outcomes: Sequence[Outcome], classes: int) -> tuple[tuple[int, int], ...]:
    right = Counter(each.truth for each in outcomes if each.correct)
    images = Counter(each.truth for each in outcomes)
    return tuple((right[index], images[index]) for index in range(classes))


def diagnose(scorer: Scorer, prompt_set: PromptSet, split: Split = "train") -> Diagnosed:
    outcomes = scorer.outcomes(prompt_set)
    wrong = sorted((each for each in outcomes if not each.correct), key=lambda each: -each.confidence)
    pairs = Counter((each.truth, each.predicted) for each in wrong).most_common(MAX_CONFUSIONS)
    return Diagnosed(
        prompt_set,
        split,
        tuple(each.name for each in scorer.classes),
        recall(outcomes, len(scorer.classes)),
        tuple(Confusion(truth, predicted, images) for (truth, predicted), images in pairs),
        tuple(wrong[:MAX_MISTAKES]),
    )
