"""The rows of the report's tables of figures."""

from dataclasses import dataclass

from ipo_tui.analysis.evaluation import Figures
from ipo_tui.analysis.intervals import wilson
from ipo_tui.exports.html.predictions import Predictions, Share
from ipo_tui.exports.recorded_tests import evaluations, recorded_figures
from ipo_tui.exports.sentences import held_out_of
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import SEED, ClassName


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


def parts(state: RunState, on_test: Predictions | None) -> list[Part]:
    """From the plain prompt to the whole result, which is last."""
    assert state.best and state.result
    result, metric, scores = state.result, state.settings.metric, state.current_scores
    # With masks, a round's held-out figures are accuracies of single patches.
    held = None if metric == "miou" else held_out_of(state, state.best)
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
    if last.test is None and on_test and metric != "miou":
        right = sum(each for each, _, _ in on_test.matrix.by_class())
        last = Part(last.name, last.training, last.held_out, Share.of(right, sum(on_test.totals)))
    return [*rows, last]


def linear_head(state: RunState) -> float | None:
    return next((each.linear_head for each in evaluations(state) if each.linear_head is not None), None)


def class_rows(state: RunState, seen: Predictions | None, on_test: Predictions | None) -> list[ClassRow]:
    """The weakest first. Empty where no class has a figure."""
    masks, novel = state.settings.metric == "miou", set(state.selection.novel)
    found = {} if seen is None else seen.ious() if masks else seen.recalls()
    precisions = seen.precisions() if seen and not masks else {}
    test = _test_recalls(state) or ({} if on_test is None else on_test.ious() if masks else on_test.recalls())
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
    count = len(state.selection.test)
    if state.settings.metric == "miou":  # its interval needs each image's pixels, which no record has
        return Share(figures.overall)
    return Share(figures.overall, wilson(figures.overall * count / 100, count))


def _test_recalls(state: RunState) -> dict[str, Share | None]:
    assert state.result
    key, masks = state.result.key, state.settings.metric == "miou"
    # An evaluation has each class's figure for its last row only.
    own = (each.recall for each in evaluations(state) if each.recall and each.rows[-1].key == key)
    return {
        each.label: Share(100 * right / count) if masks and count else Share.of(right, count)
        for each, (right, count) in zip(state.classes, next(own, ()), strict=False)
    }
