"""Operations on a run's images: labelling, excluding and adding them, the queue, and what changed."""

from dataclasses import dataclass
from pathlib import Path

from ipo_tui.analysis.audit import most_instructive
from ipo_tui.analysis.changes import Changes
from ipo_tui.data.class_files import is_name_list
from ipo_tui.data.edits import DataEdit, Excluded, Relabelled, edited, find_image, sides_by_path
from ipo_tui.data.files import existing
from ipo_tui.data.selection import Sample
from ipo_tui.data.splits import draw
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.base import Change, Output, Preview
from ipo_tui.operations.context import Changed, Context
from ipo_tui.operations.search import Go
from ipo_tui.run.additions import addition, labelling
from ipo_tui.run.changes import between, since_last_change
from ipo_tui.run.folder import RunFolder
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
    label: str  # or the class's name. In a run of tags, all of the images' tags, as in `cat,sofa`
    at_random: bool = False  # the user drew the images at random, so they may count in the estimate

    def run(self, context: Context) -> Changed:
        state = context.state
        state.kind.require(Feature.LABEL)
        open_ended = bool(state.created.selection.unlabelled or state.selection.to_review)
        paths = _found(context, self.images)
        return _edit(
            context, labelling(state.kind, state.classes, paths, self.label, self.at_random, open_ended)
        )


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
        tops, probabilities = context.estimator().likeliest(scores, _LIKELIEST)
        count = sum(number(each) >= _SET_ASIDE for each in samples)
        labelled = scoring.scorers.train.examples()[0]
        images = features[:, : labelled.shape[1]]
        chosen = (
            most_instructive(images[:count], probabilities[:count], labelled, self.count) if count else []
        )
        drawn = list(range(count, len(samples)))
        rows = (drawn + chosen if self.at_random else chosen + drawn)[: self.count]
        return tuple(Offered(samples[row].path, tops[row], row >= count) for row in rows)


@stored("list_changes")
class ListChanges(Output[Changes]):
    """Compares the run's held-out predictions with those before its last change, or with another run's."""

    other: str | None = None  # the run that stands for "before"

    def run(self, context: Context) -> Changes:
        if self.other is None:
            found = since_last_change(RunFolder(context.journal.folder).records())
        else:
            found = between(RunFolder.named(self.other).state(), context.state, f"the run {self.other}")
        if found is None:
            raise UserError(
                "Nothing that you did has changed this run's fit yet; name another run to compare."
            )
        if not found.shared:
            raise UserError(
                f"{found.verdict} That takes labelled training images that both have, two a class or more."
            )
        return found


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
