"""Which images a prompt set gets wrong, and which class each class is taken for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import NO_TAGS, ClassName, PromptSet
from ipo_tui.stored import stored

Side = Literal["train", "val"]  # the splits that the search may see
Images = Literal["held_out", "train", "test"]
MOST_IN_A_CELL = 60  # images that the record keeps; the counts are of all
MAX_MISTAKES, MAX_CONFUSIONS = 500, 50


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


def classes_in(outcomes: Sequence[Outcome], classes: Sequence[ClassName]) -> tuple[ClassName, ...]:
    """What the outcomes index: the classes, and after tags one more, which stands for no tag."""
    return (*classes, ClassName(NO_TAGS, NO_TAGS)) if outcomes and outcomes[0].tags else tuple(classes)


def find_mistakes(scorer: Scorer, prompt_set: PromptSet, split: Side = "train") -> MistakesFound:
    outcomes = scorer.outcomes(prompt_set)
    classes = classes_in(outcomes, scorer.classes)
    wrong = sorted((each for each in outcomes if not each.correct), key=lambda each: -each.confidence)
    pairs = Counter((each.truth, each.predicted) for each in wrong).most_common(MAX_CONFUSIONS)
    return MistakesFound(
        prompt_set,
        split,
        tuple(each.name for each in classes),
        recall(outcomes, len(classes)),
        tuple(Confusion(truth, predicted, images) for (truth, predicted), images in pairs),
        tuple(wrong[:MAX_MISTAKES]),
    )


@stored("confusions_counted")
class ConfusionMatrix:
    """On test images it counts as a try. With masks, the counts are pixels, and with tags, tags."""

    prompt_set: PromptSet
    split: Images
    classes: tuple[str, ...]  # names
    labels: tuple[str, ...]
    cells: tuple[Confusion, ...]  # those that are not empty
    outcomes: tuple[Outcome, ...]  # the most confident first

    @property
    def narration(self) -> str:
        return f"counted the confusions of “{self.prompt_set.text}” on {self.images_name} images"

    @property
    def images_name(self) -> str:
        return {"held_out": "held-out", "train": "training", "test": "test"}[self.split]

    def by_class(self) -> list[tuple[int, int, int]]:
        """For each class: images right, images of it, and images taken for it."""
        right, truths, claims = Counter[int](), Counter[int](), Counter[int]()
        for cell in self.cells:
            if cell.truth == cell.predicted:
                right[cell.truth] += cell.images
            truths[cell.truth] += cell.images
            claims[cell.predicted] += cell.images
        return [(right[index], truths[index], claims[index]) for index in range(len(self.classes))]

    def precision_and_recall(self) -> list[tuple[float | None, float | None]]:
        return [
            (100 * right / claims if claims else None, 100 * right / truths if truths else None)
            for right, truths, claims in self.by_class()
        ]


def confusion_matrix(
    prompt_set: PromptSet, split: Images, classes: Sequence[ClassName], outcomes: Sequence[Outcome]
) -> ConfusionMatrix:
    classes = classes_in(outcomes, classes)
    counts, shown, kept = Counter[tuple[int, int]](), Counter[tuple[int, int]](), []
    for outcome in sorted(outcomes, key=lambda each: -each.confidence):
        for truth, predicted, count in outcome.tally:
            counts[truth, predicted] += count
        shown[outcome.truth, outcome.predicted] += 1
        if shown[outcome.truth, outcome.predicted] <= MOST_IN_A_CELL:
            kept.append(outcome)
    return ConfusionMatrix(
        prompt_set,
        split,
        tuple(each.name for each in classes),
        tuple(each.label for each in classes),
        tuple(Confusion(*pair, count) for pair, count in sorted(counts.items())),
        tuple(kept),
    )
