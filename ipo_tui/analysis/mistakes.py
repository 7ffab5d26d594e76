"""Which classes and images a prompt set gets wrong."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ipo_tui.analysis.subject import Side, Subject
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.stored import stored

MAX_MISTAKES, MAX_CONFUSIONS = 500, 50


@stored("diagnose")
class FindMistakes:
    prompt_set: PromptSet
    split: Side = "train"

    def run(self, subject: Subject) -> "MistakesFound":
        return find_mistakes(subject.scorer(self.split, self.prompt_set), self.prompt_set, self.split)


@dataclass(frozen=True)
class Confusion:
    truth: int
    predicted: int
    images: int


@stored("diagnosed")
class MistakesFound:
    prompt_set: PromptSet
    split: Side
    classes: tuple[str, ...]
    recall: tuple[tuple[int, int], ...]  # for each class: images right and in all, or its IoU's two terms
    confusions: tuple[Confusion, ...]
    mistakes: tuple[Outcome, ...]  # the most confident first; long lists are cut

    @property
    def narration(self) -> str:
        return f"looked at the errors of “{self.prompt_set.text}”"


def recall(outcomes: Sequence[Outcome], classes: int, absent: bool = False) -> tuple[tuple[int, int], ...]:
    """For each class: images right and images in all; or with masks, intersection and union.

    A class that no mask shows has no union, unless `absent` asks for it.
    """
    right, whole, claimed = [0] * classes, [0] * classes, [0] * classes
    for outcome in outcomes:
        for truth, predicted, count in outcome.tally:
            whole[truth] += count
            if truth == predicted:
                right[truth] += count
            elif outcome.pixels:
                claimed[predicted] += count
    rows = zip(right, whole, claimed, strict=True)
    return tuple((hits, own + other if own or absent else 0) for hits, own, other in rows)


def find_mistakes(scorer: Scorer, prompt_set: PromptSet, split: Side = "train") -> MistakesFound:
    outcomes = scorer.outcomes(prompt_set)
    wrong = sorted((each for each in outcomes if not each.correct), key=lambda each: -each.confidence)
    pairs = Counter((each.truth, each.predicted) for each in wrong).most_common(MAX_CONFUSIONS)
    return MistakesFound(
        prompt_set,
        split,
        tuple(each.name for each in scorer.classes),
        recall(outcomes, len(scorer.classes)),
        tuple(Confusion(truth, predicted, images) for (truth, predicted), images in pairs),
        tuple(wrong[:MAX_MISTAKES]),
    )
