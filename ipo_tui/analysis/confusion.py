"""Which class each class's images are taken for."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from ipo_tui.analysis.mistakes import Confusion
from ipo_tui.analysis.subject import Subject
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.stored import stored

Images = Literal["held_out", "train", "test"]
MOST_IN_A_CELL = 60  # images that the record keeps; the counts are of all


@stored("count_confusions")
class CountConfusions:
    """Held-out images are those of the estimate; where there are none, it takes the training images."""

    prompt_set: PromptSet
    split: Images = "held_out"

    def run(self, subject: Subject) -> "ConfusionMatrix":
        if self.split == "test":
            whole, scorer = subject.on_test(self.prompt_set)
            return confusion_matrix(whole, "test", scorer.classes, scorer.outcomes(whole))
        scorer = subject.scorer("train", self.prompt_set)
        if self.split == "held_out" and (held := subject.estimated(self.prompt_set).outcomes):
            return confusion_matrix(self.prompt_set, "held_out", scorer.classes, held)
        return confusion_matrix(self.prompt_set, "train", scorer.classes, scorer.outcomes(self.prompt_set))


@stored("confusions_counted")
class ConfusionMatrix:
    """On test images it counts as a try. With masks, the counts are pixels."""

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
            right[cell.truth] += cell.images * (cell.truth == cell.predicted)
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
    counts, shown, kept = Counter[tuple[int, int]](), Counter[tuple[int, int]](), []
    for outcome in sorted(outcomes, key=lambda each: -each.confidence):
        counts.update({(truth, predicted): count for truth, predicted, count in outcome.tally})
        shown[outcome.truth, outcome.predicted] += 1
        kept += [outcome] * (shown[outcome.truth, outcome.predicted] <= MOST_IN_A_CELL)
    return ConfusionMatrix(
        prompt_set,
        split,
        tuple(each.name for each in classes),
        tuple(each.label for each in classes),
        tuple(Confusion(*pair, count) for pair, count in sorted(counts.items())),
        tuple(kept),
    )
