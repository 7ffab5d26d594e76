"""Operations on a run's images: labelling, excluding and adding them, and the queue of unlabelled ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from ipo_tui.analysis.audit import most_instructive
from ipo_tui.data.class_files import is_name_list
from ipo_tui.data.edits import DataEdit, Excluded, Relabelled, edited, find_image, sides_by_path
from ipo_tui.data.files import existing
from ipo_tui.data.labels import find_label
from ipo_tui.data.selection import Sample
from ipo_tui.data.splits import draw
from ipo_tui.errors import UserError
from ipo_tui.operations.base import Change, Preview
from ipo_tui.operations.context import Changed, Context
from ipo_tui.operations.search import Go
from ipo_tui.run.additions import addition, relabelling
from ipo_tui.run.records import RunStatus
from ipo_tui.run.steering import SEARCH, Drawn
from ipo_tui.search.estimate import compiled
from ipo_tui.search.scoring import MOST_UNLABELLED
from ipo_tui.stored import stored

# The queue takes the hard images, so a random draw from what it leaves would flatter the classifier.
_SET_ASIDE = 0.2
_LIKELIEST = 9  # labels that come with an offered image


@stored("label")
class Label(Change):
    """Gives images a label. In a run where images came without labels, it may name a new class."""

    images: tuple[str, ...]  # each a path in the run, a path on disk, or a file name that one image has
    label: str  # or the class's name
    at_random: bool = False  # the user drew the images at random, so they may count in the estimate

    def run(self, context: Context) -> Changed:
        state = context.state
        state.settings.require_labels(
            "The labels of a segmentation run are its masks; mend those, and use `run --from`."
        )
        open_ended = state.created.selection.unlabelled or state.selection.to_review
        label = self.label if open_ended else find_label(state.classes, self.label)
        return _edit(context, relabelling(state.classes, _found(context, self.images), label, self.at_random))


@stored("exclude")
class Exclude(Change):
    """Leaves images out of the run. They are named as for `Label`."""

    images: tuple[str, ...]
    restore: bool = False  # bring them back instead

    def run(self, context: Context) -> Changed:
        return _edit(context, Excluded(_found(context, self.images), not self.restore))


@stored("add_images")
class Add(Change):
    """Adds new images and classes, and finds moved or changed files.

    A finished `full` run then asks its LLM for the new classes' sentences, as it did for the others.
    """

    path: str  # a data set as for `run`, a folder of images, or one image
    label: str | None = None  # of all the images; it may be new
    classes: str | None = None  # names and descriptions of the new classes, as for `--classes`
    review: bool = False  # put the images in the labelling queue

    def run(self, context: Context) -> Changed:
        state, classes = context.state, self.classes
        if classes is not None and not is_name_list(classes):
            classes = str(context.path(classes))
        found = addition(state, context.path(self.path), self.label, classes, self.review, context.progress)
        if state.settings.scores_descriptions and found.added.classes:
            context.models.scoring().require_descriptions(found.added.classes)
        changes = [_edit(context, each) for each in found.edits]
        if not changes:
            context.update()
            return Changed("found nothing new", notes=found.notes)
        finished = state.settings.strategy == "full" and state.run.status is RunStatus.FINISHED
        describing = bool(finished and found.added.classes and state.settings.llm_describes)
        if describing:
            Go(True, ("sentences",)).run(context)
        records = tuple(seq for each in changes for seq in each.records)
        return Changed(changes[-1].message, records, describing, found.notes)


@dataclass(frozen=True)
class Offered:
    path: str
    top: tuple[tuple[str, float], ...]  # the likeliest labels, with their probabilities
    at_random: bool


@stored("next_images")
class NextImages(Preview[tuple[Offered, ...]]):
    """Chooses unlabelled images to label. The run remembers which of them were drawn at random."""

    count: int = 1
    at_random: bool = False  # for the estimate; otherwise those that would teach most
    under: str | None = None  # only images in this folder
    skipped: tuple[str, ...] = ()

    def run(self, context: Context) -> tuple[Offered, ...]:
        if self.count < 1:
            raise UserError(f"count is {self.count}; give 1 or more.")
        folder = Path("/") if self.under is None else existing(context.path(self.under), "a folder")
        context.update()
        offers, known = self._offers(context, folder), context.state.steering.drawn
        if drawn := tuple(each.path for each in offers if each.at_random and each.path not in known):
            context.record([Drawn(drawn, follows=SEARCH)])
        return offers

    def _offers(self, context: Context, folder: Path) -> tuple[Offered, ...]:
        state, scoring = context.state, context.models.scoring()
        selection, skipped = state.selection, set(self.skipped)

        def number(sample: Sample) -> float:
            return draw("estimate", state.settings.seed, sample.digest)

        waiting = [
            each
            for each in selection.unlabelled + selection.to_review
            if each.path not in skipped and Path(selection.root, each.path).is_relative_to(folder)
        ]
        aside = sorted((each for each in waiting if number(each) < _SET_ASIDE), key=number)[: self.count]
        rest = sorted((each for each in waiting if number(each) >= _SET_ASIDE), key=lambda each: each.digest)
        rest = [] if self.at_random and len(aside) == self.count else rest[: max(MOST_UNLABELLED, self.count)]
        samples, features = scoring.readable(rest + aside)
        if not samples:
            return ()
        scores = compiled(scoring.scorers, context.best.prompt_set, state.examples).linear.logits(features)
        probabilities = scipy.special.softmax(
            scores / (state.estimated.temperature if state.estimated else 1), axis=1
        )
        count = sum(number(each) >= _SET_ASIDE for each in samples)
        labelled = scoring.scorers.train.examples()[0]
        images = features[:, : labelled.shape[1]]
        chosen = (
            most_instructive(images[:count], probabilities[:count], labelled, self.count) if count else []
        )
        drawn, classes = list(range(count, len(samples))), state.base_classes

        def offered(row: int) -> Offered:
            likeliest = np.argsort(-scores[row], kind="stable")[:_LIKELIEST]
            top = tuple((classes[each].label, float(probabilities[row, each])) for each in likeliest)
            return Offered(samples[row].path, top, row >= count)

        return tuple(map(offered, (drawn + chosen if self.at_random else chosen + drawn)[: self.count]))


def _found(context: Context, images: tuple[str, ...]) -> tuple[str, ...]:
    if not images:
        raise UserError("Give at least one image.")
    selection = context.state.selection
    return tuple(dict.fromkeys(find_image(selection, each, context.path(each)) for each in images))


def _edit(context: Context, edit: DataEdit) -> Changed:
    state = context.state
    if isinstance(edit, Relabelled) and edit.label in state.novel_labels:
        sides = sides_by_path(state.selection)
        if any(sides[path][0] != "test" for path in edit.paths):
            raise UserError(
                f"{edit.label} is a novel class, which has no training images; exclude the image."
            )
    after = edited(state.created.selection, (*state.steering.edits, edit))
    if not after.train and not after.unlabelled:
        raise UserError("That would leave no training image.")
    return context.steer(edit)
