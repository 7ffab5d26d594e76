"""Operations that look at how a prompt set does, and at the images that it gets wrong."""

from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.audit import Audited, duplicates
from ipo_tui.analysis.comparison import Compared, compare
from ipo_tui.analysis.confusion import (
    ConfusionMatrix,
    Images,
    MistakesFound,
    Side,
    confusion_matrix,
    find_mistakes,
)
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import Occluded, occlude
from ipo_tui.data.crops import file_of
from ipo_tui.data.edits import find_image, sides_by_path
from ipo_tui.data.images import file_digest
from ipo_tui.data.selection import UNLABELLED, Sample
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.base import Analysis, Change, Preview, Priority
from ipo_tui.operations.context import Changed, Context
from ipo_tui.prompts.scores import Estimated, Explanation, Outcome
from ipo_tui.prompts.sets import SEED, PromptSet, word_cuts
from ipo_tui.search.estimate import (
    compiled,
    fitted,
)
from ipo_tui.stored import stored


@stored("occlude")
class Occlude(Analysis[Occluded]):
    """Scores a prompt set without each of its words, templates and sentences."""

    prompt_set: PromptSet
    split: Side = "train"
    span: int = 1  # also remove runs of up to this many words

    def run(self, context: Context) -> Occluded:
        return occlude(context.scorer(self.split, self.prompt_set), self.prompt_set, self.span, self.split)


@stored("diagnose")
class FindMistakes(Analysis[MistakesFound]):
    prompt_set: PromptSet
    split: Side = "train"

    def run(self, context: Context) -> MistakesFound:
        return find_mistakes(context.scorer(self.split, self.prompt_set), self.prompt_set, self.split)


@stored("compare")
class Compare(Analysis[Compared]):
    """Compares the words of two prompt sets. A fitted set is judged on images held out of its fit."""

    first: PromptSet
    second: PromptSet
    split: Side = "train"

    def run(self, context: Context) -> Compared:
        sets, scorer = (self.first, self.second), context.scorer(self.split, self.first, self.second)
        usual = [_estimated(context, each, examples=False) for each in sets]
        held = []
        if self.split == "train" and any(each.centring for each in sets):
            for each, own in zip(sets, usual, strict=True):
                if own.estimate.method == "validation":
                    own = _estimated(context, each, examples=False, validation=False)
                held.append(own.outcomes)
        found = compare(scorer, *sets, self.split, held if all(held) else ())
        return replace(found, estimates=tuple(each.estimate for each in usual))


@dataclass(frozen=True)
class Inspected:
    occluded: Occluded  # with a row for each word of the first template
    compared: Compared | None


@stored("inspect")
class Inspect(Preview[Inspected]):
    """Occludes the words of a set's first template, and compares a single prompt with another."""

    prompt_set: PromptSet
    rival: PromptSet | None = None

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> Inspected:
        words, scorer = self.prompt_set.words_only, context.scorer("train", self.prompt_set)
        cuts = [each for each in word_cuts(words) if each.part == 0]
        whole, *scores = scorer.score([words, *(each.apply(words) for each in cuts)])
        occluded = Occluded(words, "train", whole, tuple(zip(cuts, scores, strict=True)))
        if self.rival and self.rival.is_single and words.is_single:  # a fitted set knows these images
            return Inspected(occluded, compare(scorer, self.rival, words))
        return Inspected(occluded, None)


@stored("list_outcomes")
class ListOutcomes(Preview[tuple[Outcome, ...]]):
    """What a prompt set's words make of each training image, for a run in which none can be held out."""

    prompt_set: PromptSet

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> tuple[Outcome, ...]:
        return tuple(context.scorer("train", self.prompt_set).outcomes(self.prompt_set))


@stored("evaluate")
class Evaluate(Analysis[Evaluated]):
    """Measures a prompt set beside the seed on the test images. The run counts the try."""

    prompt_set: PromptSet
    linear_head: bool = True

    priority = Priority.TEST

    def run(self, context: Context) -> Evaluated:
        whole, examples = context.state.completed(self.prompt_set), context.examples(self.prompt_set)
        rows = [SEED, whole] if examples or whole != SEED else [SEED]
        return context.models.scoring().on_test(rows, self.linear_head, examples)


@stored("count_try")
class CountTry(Change):
    """Records test figures that were measured with other settings or in a sweep, so that they count."""

    evaluated: Evaluated

    def run(self, context: Context) -> Changed:
        return context.record([self.evaluated])


@stored("count_confusions")
class CountConfusions(Analysis[ConfusionMatrix]):
    """Held-out images are those of the estimate. Where there are none, the training images are used."""

    prompt_set: PromptSet | None = None  # None is the result
    split: Images = "held_out"

    @property
    def priority(self) -> Priority:
        return Priority.TEST if self.split == "test" else Priority.ANALYSIS

    def run(self, context: Context) -> ConfusionMatrix:
        words = self.prompt_set or context.best.prompt_set
        if self.split == "test":
            whole, scoring = context.state.completed(words), context.models.scoring()
            scoring.require(whole)
            scorer = scoring.all_on_test()
            outcomes = context.estimator().test_outcomes(
                scorer, whole, context.examples(words), lambda: _estimated(context, words)
            )
            return confusion_matrix(whole, "test", scorer.classes, outcomes)
        scorer = context.scorer("train", words)
        if self.split == "held_out" and (held := _estimated(context, words).outcomes):
            return confusion_matrix(words, "held_out", scorer.classes, held)
        return confusion_matrix(words, "train", scorer.classes, scorer.outcomes(words))


@stored("audit")
class Audit(Analysis[Audited]):
    """Checks every label against a prediction that did not see it, and finds near-duplicates."""

    priority = Priority.TEST

    def run(self, context: Context) -> Audited:
        selection = context.state.selection
        suspects = context.estimator().suspects() if selection.train else ()
        return Audited(suspects, duplicates(selection, context.progress))


@dataclass(frozen=True)
class ImageExplained:
    path: str  # in the run, or absolute
    explanation: Explanation


@stored("explain")
class Explain(Preview[ImageExplained]):
    """Finds the sentences and examples that decide an image's label."""

    image: str  # named as for `Label`, or the path of any other image
    prompt_set: PromptSet | None = None  # None is the result
    held_out: bool = False  # by the estimate's fit without this training image, if there was one
    rival: str | None = None  # a label to explain the first class against, in place of the second

    def run(self, context: Context) -> ImageExplained:
        selection, on_disk = context.state.selection, context.path(self.image)
        context.state.kind.require(Feature.EXPLAIN)
        try:
            path = find_image(selection, self.image, on_disk)
            side, sample = sides_by_path(selection)[path]
        except UserError:
            if not file_of(on_disk).is_file():
                raise
            path = str(on_disk)
            side, sample = "test", Sample(path, UNLABELLED, file_digest(on_disk))
        context.update()
        state, root = context.state, Path(selection.root)
        [image] = context.models.embedder().features(root, [sample])
        whole = state.completed(self.prompt_set or context.best.prompt_set)
        context.models.scoring().require(whole)
        # Training and validation images are only ever ranked among the base classes.
        classes = state.base_classes if side in ("train", "val") else state.classes
        result, fold = context.result(), None
        if self.held_out and side == "train" and not self.prompt_set:
            fold = context.estimator().fold_of(state.selection.train.index(sample))
        explainer = result.fold_explainer(fold, image) if fold else result.explainer(classes, whole)
        return ImageExplained(path, explainer.explain(image, str(root / path), self.rival))


@stored("thumbnails")
class Thumbnails(Preview[list[bytes]]):
    """Gives RGB rows for each image as the model sees it, or no bytes where the file cannot be read.

    An image with a mask is followed by that mask, and by the prediction of each of `prompt_sets`.
    """

    paths: tuple[str, ...]
    size: int
    prompt_sets: tuple[PromptSet, ...] = ()

    def run(self, context: Context) -> list[bytes]:
        return [each for path in self.paths for each in self._pictures(context, path)]

    def _pictures(self, context: Context, path: str) -> list[bytes]:
        embedder, state = context.models.embedder(), context.state
        selection = replace(state.selection, classes=state.classes)
        sample = next((each for each in selection.train + selection.val if each.path == path), None)
        if sample and sample.mask:
            from ipo_tui.vision.prediction import side_by_side

            scorers = context.models.scoring().scorers
            classifiers = [
                compiled(scorers, each, context.examples(each)).linear for each in self.prompt_sets
            ]
            return [x.tobytes() for x in side_by_side(embedder, selection, sample, classifiers, self.size)]
        try:
            return [embedder.view(Path(selection.root) / path, self.size).tobytes()]
        except UserError:
            return [b""]


def _estimated(
    context: Context, prompt_set: PromptSet, examples: bool = True, validation: bool = True
) -> Estimated:
    """The recorded estimate of a prompt set, or else a new one.

    With `examples`, the run's result has its examples. With `validation`, any validation images are used.
    """
    scorers, state = context.models.scoring().scorers, context.state
    examples = examples and state.uses_examples and context.is_result(prompt_set)
    known = state.estimated_for(prompt_set, examples) if validation or not scorers.val else None
    return (
        known
        or fitted(state, scorers, prompt_set.words_only, examples, context.progress, validation).estimated
    )
