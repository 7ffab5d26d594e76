"""What the HTML report's sections show: figures, classes, mistakes, cautions and how to reproduce it."""

import base64
import io
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ipo_tui import __version__
from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.confusion import ConfusionMatrix, recall
from ipo_tui.analysis.coverage import wilson
from ipo_tui.analysis.evaluation import Figures
from ipo_tui.data.edits import Added, Excluded, Relabelled, sides_by_path
from ipo_tui.data.images import load_unchanged
from ipo_tui.data.parallel import read_each
from ipo_tui.data.selection import Sample, Selection, images_by_class
from ipo_tui.data.spelling import counted, some
from ipo_tui.kinds import LABELS, MASKS, TAGS, Feature
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import Estimated, Outcome, Score
from ipo_tui.prompts.sets import SEED, ClassName, fill
from ipo_tui.run.records import HUMAN_ORIGIN, HeldOut, RunStatus
from ipo_tui.run.short_paths import short_path, short_settings
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import (
    Explained,
    asked_llms,
    current_findings,
    evaluations,
    explained,
    held_out_of,
    recorded_figures,
    usage_text,
)
from ipo_tui.settings import OPTIONS, Settings, flag

if TYPE_CHECKING:
    from PIL.Image import Image


MOST_IN_MATRIX, MOST_PAIRS, MOST_ERRORS, MOST_MASKS = 20, 15, 12, 6
MOST_GUESSES = 8
SMALL, LARGE = 112, 256  # pixels on a picture's longer side
_MOST_PICTURES = 900  # about 4 MB
_MOST_IN_A_ROW = 3
_RESAMPLES = 1000
_WEAK = 50  # percent
_SOURCES = {
    "human": "written by a person",
    "classes": "from the class descriptions",
    "llm": "written by a language model",
    "rival": "another class's sentence, which counts against this one",
    "vocabulary": "picked from a built-in word list",
}
_ALWAYS = ("model", "llm", "strategy", "shots", "seed")  # options that the command names at their default too
_OF_THE_MACHINE = ("device", "llm_device")  # options that the command leaves out


@dataclass(frozen=True)
class Share:
    """In percent, with its 95% interval where one is known."""

    value: float
    interval: tuple[float, float] | None = None
    counts: tuple[int, int] | None = None  # images right, and in all

    @classmethod
    def of(cls, right: int, count: int) -> "Share | None":
        return cls(100 * right / count, wilson(right, count), (right, count)) if count else None


@dataclass(frozen=True)
class Answers:
    """The result's answers on one split. Indices are into `matrix.classes`; with masks, counts are pixels."""

    images: Literal["held-out", "validation", "training", "test"]
    matrix: ConfusionMatrix
    outcomes: Sequence[Outcome]  # of test images, only those that the record kept
    masks: "Mapping[str, Sequence[Image]]" = field(default_factory=dict)  # image, truth and prediction

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        return Counter({(each.truth, each.predicted): each.images for each in self.matrix.cells})

    @property
    def totals(self) -> list[int]:
        return [truths for _, truths, _ in self.matrix.by_class()]

    @property
    def confusions(self) -> list[tuple[int, int, int]]:
        """Truth, prediction and count, the most frequent first."""
        return [(*pair, count) for pair, count in self.counts.most_common() if pair[0] != pair[1]]

    @property
    def shown_classes(self) -> list[int]:
        """The classes of the matrix: all, or if they are too many, those of the most frequent confusions."""
        if len(self.matrix.classes) <= MOST_IN_MATRIX:
            return list(range(len(self.matrix.classes)))
        return list(dict.fromkeys(x for *pair, _ in self.confusions for x in pair))[:MOST_IN_MATRIX]

    @property
    def errors(self) -> list[Outcome]:
        """The wrong answers, the most confident first; with masks, the largest share of wrong pixels."""
        return sorted((each for each in self.outcomes if not each.correct), key=lambda x: -x.confidence)

    def recalls(self) -> dict[str, Share | None]:
        """Each class's recall, by label."""
        return self._labelled([Share.of(right, truths) for right, truths, _ in self.matrix.by_class()])

    def precisions(self) -> dict[str, Share | None]:
        return self._labelled([Share.of(right, claims) for right, _, claims in self.matrix.by_class()])

    def ious(self) -> dict[str, Share | None]:
        """Each class's IoU, by label. It has an interval only if the outcomes hold every image's pixels."""
        whole = sum(count for each in self.outcomes for *_, count in each.tally) == sum(self.totals)
        intervals = _iou_intervals(self.outcomes, len(self.matrix.classes)) if whole else {}
        return self._labelled(
            [
                Share(100 * right / (truths + claims - right), intervals.get(index)) if truths else None
                for index, (right, truths, claims) in enumerate(self.matrix.by_class())
            ]
        )

    def taken_for(self) -> dict[str, str]:
        """By label, the name of the class that its missed images are most often taken for."""
        labels, names = self.matrix.labels, self.matrix.classes
        return {labels[truth]: names[predicted] for truth, predicted, _ in reversed(self.confusions)}

    def sure_of(self, least: float) -> tuple[Share | None, Share | None]:
        """The share of images with at least this probability, and how many of those are right."""
        sure = [each.correct for each in self.outcomes if each.confidence >= least]
        return Share.of(len(sure), len(self.outcomes)), Share.of(sum(sure), len(sure))

    def _labelled(self, shares: Sequence[Share | None]) -> dict[str, Share | None]:
        return dict(zip(self.matrix.labels, shares, strict=True))


@dataclass(frozen=True)
class Measurements:
    """What a report knows of the result beside the recorded test figures. No test image is in it."""

    estimated: Estimated | None
    seen: Answers | None = None
    guesses: Mapping[str, Sequence[str]] = field(default_factory=dict)  # unlabelled images, by their answer
    problem: str | None = None  # why something could not be measured


def _iou_intervals(outcomes: Sequence[Outcome], classes: int) -> dict[int, tuple[float, float]]:
    """The 95% interval of the IoU of each class that two images or more show, by resampling images."""
    hits, unions = np.array([recall([each], classes, absent=True) for each in outcomes]).transpose(2, 0, 1)
    count = len(outcomes)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    showing = Counter(truth for each in outcomes for truth in {truth for truth, _, _ in each.tally})
    found = {}
    for index in (each for each in showing if showing[each] > 1):
        hit, union = draws @ hits[:, index], draws @ unions[:, index]
        low, high = np.percentile(100 * hit[union > 0] / union[union > 0], [2.5, 97.5])
        found[index] = float(low), float(high)
    return found


class ImageMeasure:
    """How a classifier's figures are reported: as shares of images."""

    of_masks = False
    weak_caution = "It finds under half of the images of {}."

    def held_out(self, state: RunState) -> HeldOut | None:
        """The held-out figures of the result's parts."""
        assert state.best
        return held_out_of(state, state.best)

    def overall(self, percent: float, images: int) -> Share:
        return Share(percent, wilson(percent * images / 100, images))

    def overall_of(self, answers: Answers) -> Share | None:
        return Share.of(sum(right for right, _, _ in answers.matrix.by_class()), sum(answers.totals))

    def of_class(self, right: int, count: int) -> Share | None:
        return Share.of(right, count)

    def by_class(self, answers: Answers) -> dict[str, Share | None]:
        return answers.recalls()

    def on_test(self, answers: Answers) -> dict[str, Share | None]:
        return self.by_class(answers)

    def precisions(self, answers: Answers) -> dict[str, Share | None]:
        return answers.precisions()


class MaskMeasure(ImageMeasure):
    """How a segmenter's figures are reported: as IoUs of pixels."""

    of_masks = True
    weak_caution = "The masks overlap the true ones by less than half for {}."

    def held_out(self, state: RunState) -> None:
        """None, since a round's held-out figures are accuracies of single patches."""

    def overall(self, percent: float, images: int) -> Share:
        return Share(percent)  # an interval needs each image's pixels, which no record has

    def overall_of(self, answers: Answers) -> None:
        """None, since the share of right pixels is no mIoU."""

    def of_class(self, right: int, count: int) -> Share | None:
        return Share(100 * right / count) if count else None

    def by_class(self, answers: Answers) -> dict[str, Share | None]:
        return answers.ious()

    def precisions(self, answers: Answers) -> dict[str, Share | None]:
        return {}


class TagMeasure(ImageMeasure):
    """How figures of tags are reported: as average precisions on test images, which have no interval."""

    weak_caution = "Its average precision, or before a test its recall, is under a half for {}."

    def overall(self, percent: float, images: int) -> Share:
        return Share(percent)

    def overall_of(self, answers: Answers) -> None:
        """None, since the share of right tags is no mean average precision."""

    def on_test(self, answers: Answers) -> dict[str, Share | None]:
        return {}  # outcomes give no average precision

    def of_class(self, right: int, count: int) -> Share | None:
        return Share(100 * right / count) if count else None


def measure_of(state: RunState) -> ImageMeasure:
    return {LABELS: ImageMeasure, TAGS: TagMeasure, MASKS: MaskMeasure}[state.kind]()


@dataclass(frozen=True)
class Part:
    """The plain prompt, or the result with one more of its parts."""

    name: str
    training: float | None = None
    held_out: float | None = None
    test: Share | None = None
    figures: Figures | None = None


@dataclass(frozen=True)
class ClassRow:
    of: ClassName
    novel: bool
    found: Share | None  # recall or IoU, on images that are not test images
    precision: Share | None
    test: Share | None  # recall or IoU
    taken_for: str | None

    @property
    def weakness(self) -> float:
        share = self.test or self.found
        return -share.value if share else -101


def parts(state: RunState, on_test: Answers | None) -> list[Part]:
    """The rows of the table of parts, from the plain prompt to the whole result."""
    assert state.best and state.result
    result, metric, scores = state.result, state.settings.metric, state.current_scores
    measure = measure_of(state)
    held = measure.held_out(state)
    by_words, with_residual = (held.words, held.with_residual) if held else (None, None)
    if state.examples:
        by_words, with_residual = state.estimate.words_alone, state.estimate.accuracy
    score, seed = scores.get(state.best.id), scores.get(state.seed.id) if state.seed else None
    plain, whole = ((recorded_figures(state, each.key) or [None])[0] for each in (SEED, result))

    def part(name: str, score: Score | None, held_out: float | None, figures: Figures | None) -> Part:
        training = score.objective(metric) if score and state.selection.train else None
        return Part(name, training, held_out, _overall(state, figures), figures)

    rows = [part("The class names in a plain prompt", seed, None, plain)] if result != SEED else []
    if held and result.sentences and not state.examples:
        rows.append(Part("The class names in the templates", held_out=held.templates))
    if state.has_examples:
        words, both = (score, None) if state.examples else (score and score.words_only, score)
        rows.append(part("The words alone", words, by_words, whole and whole.words_only))
        last = part("The result: words with examples", both, with_residual, whole)
    else:
        last = part("The result: words alone", score, by_words, whole)
    if last.test is None and on_test and (share := measure.overall_of(on_test)):
        last = Part(last.name, last.training, last.held_out, share)
    return [*rows, last]


def linear_head(state: RunState) -> float | None:
    return next((each.linear_head for each in evaluations(state) if each.linear_head is not None), None)


def class_rows(state: RunState, seen: Answers | None, on_test: Answers | None) -> list[ClassRow]:
    """A row for each class, the weakest first. Empty where no class has a figure."""
    measure, novel = measure_of(state), set(state.selection.novel)
    found = measure.by_class(seen) if seen else {}
    precisions = measure.precisions(seen) if seen else {}
    test = _test_recalls(state) or (measure.on_test(on_test) if on_test else {})
    rivals = (seen.taken_for() if seen else {}) | (on_test.taken_for() if on_test else {})
    rows = [
        ClassRow(each, index in novel, found.get(key), precisions.get(key), test.get(key), rivals.get(key))
        for index, each in enumerate(state.classes)
        for key in [each.label]
    ]
    return sorted(rows, key=lambda each: -each.weakness) if found or test else []


def _overall(state: RunState, figures: Figures | None) -> Share | None:
    if figures is None or figures.overall is None:
        return None
    return measure_of(state).overall(figures.overall, len(state.selection.test))


def _test_recalls(state: RunState) -> dict[str, Share | None]:
    assert state.result
    key, measure = state.result.key, measure_of(state)
    # An evaluation has each class's figure for its last row only.
    own = (each.recall for each in evaluations(state) if each.recall and each.rows[-1].key == key)
    return {
        each.label: measure.of_class(right, count)
        for each, (right, count) in zip(state.classes, next(own, ()), strict=False)
    }


def cautions(state: RunState, estimated: Estimated | None, rows: Sequence[ClassRow]) -> Iterator[str]:
    selection, names = state.selection, {each.label: each.name for each in state.classes}
    if not selection.train:
        yield "No training image has a label, so it has learned nothing from examples."
    elif state.run.status is not RunStatus.FINISHED:
        yield "The search had not finished, so its result may still change."
    weak = [f"{x.of.name} ({-x.weakness:.0f}%)" for x in rows if -x.weakness < _WEAK]
    if weak:
        yield measure_of(state).weak_caution.format(some(weak, 8))
    if estimated and estimated.failing_names:
        failing = [names.get(each.label, each.label) for each in estimated.failing_names]
        yield (
            f"The model does not know these classes well by name: {some(failing, 8)}. "
            "The name alone finds under half of their training images."
        )
    if selection.novel:
        novel = some([state.classes[index].name for index in selection.novel], 8)
        yield f"The search saw no image of the novel classes: {novel}. Only test figures count them."
    if audit := next((each for each in current_findings(state) if isinstance(each, Audited)), None):
        if doubtful := [short_path(each.path) for each in audit.labels if each.score > 0.5]:
            yield f"An audit doubts the label of {counted(len(doubtful), 'image')}: {some(doubtful, 3)}."
        if leaks := sum(each.across_splits for each in audit.duplicates):
            yield (
                f"An audit found {counted(leaks, 'pair')} of nearly identical images on different sides of "
                "the split. They make the figures look better than they are."
            )


@dataclass(frozen=True)
class SentenceRow:
    text: str
    source: str
    of: Explained
    pictures: tuple[str, ...]


@dataclass(frozen=True)
class Described:
    of: ClassName
    novel: bool
    lines: tuple[SentenceRow, ...]
    examples: tuple[str, ...]  # training images, for a class without sentences

    @property
    def pictures(self) -> list[str]:
        return [*self.examples, *(path for line in self.lines for path in line.pictures)]


def described_classes(state: RunState) -> list[Described]:
    """Each class with its sentences and their pictures. The more rows there are, the fewer pictures each."""
    assert state.best
    sentences, shots, novel = defaultdict(list), defaultdict(list), set(state.selection.novel)
    for each in explained(state, state.best):
        sentences[each.sentence.label].append(each)
    for sample in state.selection.train:
        for label in sample.labels:
            shots[label].append(sample.path)
    rows = sum(len(sentences[each.label]) or 1 for each in state.classes)
    in_a_row = min(_MOST_PICTURES // rows, _MOST_IN_A_ROW)
    found = []
    for index, owner in enumerate(state.classes):
        lines = tuple(
            SentenceRow(
                fill(str(each.sentence), owner.name),
                _SOURCES.get(each.source, "found by the search"),
                each,
                each.evidence.matches[: max(in_a_row, 1) if place == 0 else in_a_row],
            )
            for place, each in enumerate(sentences[owner.label])
        )
        found.append(
            Described(owner, index in novel, lines, () if lines else (*shots[index][: in_a_row or 1],))
        )
    return found


def image_counts(state: RunState) -> dict[str, tuple[Counter[int], int]]:
    """By a column's name: each class's images, and their total. A mask may show several classes."""
    selection, columns = state.selection, {}
    if any(selection.found) and state.kind.has(Feature.ONE_LABEL):
        columns["In the data at the start"] = Counter(dict(enumerate(selection.found))), sum(selection.found)
    sides = {"Training": selection.train, "Validation": selection.val, "Test": selection.test}
    return columns | {name: (images_by_class(own), len(own)) for name, own in sides.items() if own}


def thumbnails(selection: Selection, paths: Iterable[str], size: int, progress: Progress) -> dict[str, str]:
    """A data address for each path. It is empty for a file that is gone, or is no longer the run's."""
    known, found = sides_by_path(selection), dict.fromkeys(paths, "")
    samples = [known[path][1] for path in found if path in known]
    bare = Selection(selection.name, selection.root, (), (), (), (), (), pixels=selection.pixels)
    results = read_each(partial(_thumbnail, bare, size), samples)
    for done, (sample, result) in enumerate(zip(samples, results, strict=True)):
        progress("Reading pictures", done, len(samples))
        found[sample.path] = result if isinstance(result, str) else ""
    return found


def address(image: "Image", format: str = "JPEG") -> str:
    """A `data:` address of the image's pixels, without the metadata of the user's file."""
    file, copy = io.BytesIO(), image.copy()
    copy.info.clear()
    copy.save(file, format, optimize=True)
    return f"data:image/{format.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def _thumbnail(selection: Selection, size: int, sample: Sample) -> str:
    image = load_unchanged(Path(selection.root) / sample.path, sample.digest, selection.pixels)
    image.thumbnail((size, size))
    return address(image)


def run_command(state: RunState) -> str:
    settings = short_settings(state.settings)
    dataset = f"./{settings.dataset}" if settings.dataset.startswith("-") else settings.dataset
    words = ["ipo-tui", "run", dataset, "--headless"]
    if state.inherited:
        words += ["--from", state.inherited.run]
    for option in OPTIONS:
        value = getattr(settings, option)
        if option in _OF_THE_MACHINE or (value == getattr(Settings, option) and option not in _ALWAYS):
            continue
        if isinstance(value, bool):
            words.append(flag(option if value else f"no_{option}"))
        else:  # after a space, a value such as -1,1 would be read as a flag
            words += [f"{flag(option)}={value}"] if str(value).startswith("-") else [flag(option), str(value)]
    return shlex.join(words)


def changes_by_hand(state: RunState) -> list[str]:
    """Phrases for what a person changed during the run, which its command would not repeat."""
    steering, images = state.steering, Counter[str]()
    for edit in steering.edits:
        match edit:
            case Relabelled(paths):
                images["labelled"] += len(paths)
            case Added():
                images["added"] += edit.images
            case Excluded():
                images["left out"] = len(state.selection.excluded)
    typed = sum(
        each.origin == HUMAN_ORIGIN and not state.is_undone(each) for each in state.candidates.values()
    )
    counts = [(verb, count, "image") for verb, count in images.items()]
    counts += [("wrote or edited", typed, "prompt"), ("renamed", len(steering.names), "class")]
    changes = [f"{verb} {counted(count, noun)}" for verb, count, noun in counts if count]
    steered = [
        *(steering.pins, steering.bans, steering.banned_words, steering.note, steering.template),
        *(steering.captions, steering.tuned, not all(steering.verdicts.values())),
        any(each.firm and each.follows is None for each in steering.choices),
    ]
    if any(steered):
        changes.append("steered the search")
    return changes


def facts(state: RunState) -> dict[str, str]:
    assert state.context
    settings, model, split = short_settings(state.settings), state.context.facts, state.selection.split_seed
    llms = asked_llms(state)
    found = {
        "Vision model": f"{settings.model} in {model.precision}, on {state.context.device}",
        "Digest of its weights": model.weights,
        "Preprocessing": model.preprocessing,
        "Language model": f"{llms}, {usage_text(state.usage)}" if llms else "none",
        "Search": f"{settings.strategy}, {counted(state.steps_done, 'step')}, seed {settings.seed}",
        "Test split": state.selection.test
        and ("as the data gives it" if split is None else f"drawn by seed {split}"),
        "Forked from": state.forked_from,
        "This report": f"made by ipo-tui {__version__}",
    }
    return {name: text for name, text in found.items() if isinstance(text, str)}
