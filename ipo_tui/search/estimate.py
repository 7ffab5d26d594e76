"""Fits a prompt set's examples, and judges the fit on images that it has not seen.

`Estimator` does so for one label an image, and its subclasses for tags and masks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from ipo_tui.analysis.audit import Suspect
from ipo_tui.analysis.coverage import miou_interval, wilson
from ipo_tui.core.classifier import Classifier, Floats, Linear, Rows
from ipo_tui.core.examples import FOLDS, Examples, fit_examples
from ipo_tui.core.held_out import HeldOutLogits
from ipo_tui.core.shots import MOST_IMAGES, Shots
from ipo_tui.core.tags import HeldOutTags, TaggedShots, doubts, fit_tags, precisions_at_count
from ipo_tui.data.selection import Tags
from ipo_tui.data.tags import label_text
from ipo_tui.kinds import LABELS, MASKS, TAGS
from ipo_tui.prompts.classifier import classifier_of, packed
from ipo_tui.prompts.decision import remoteness
from ipo_tui.prompts.protocols import Progress, Scorer, silent
from ipo_tui.prompts.scores import Estimate, Estimated, ExamplesFitted, NameScore, Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.tags import TagRule, likeliest_sets, tag_fits
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.search.fitter import fitter_of
from ipo_tui.search.intake import Scorers
from ipo_tui.search.sentences import as_prompt_set
from ipo_tui.search.workspace import plain_words

H = TypeVar("H")

RIVAL_PROMPTS = 50  # the best prompts of the memory, among which each fold picks its own

Top = tuple[tuple[str, float], ...]  # labels with their probabilities, the likeliest first
Without = Callable[[Rows], Linear]  # gives the words that the run would have chosen without some rows


class Fitted(NamedTuple):
    estimated: Estimated
    examples: ExamplesFitted | None


class HeldOutFold(NamedTuple):
    """The fit of the estimate in which one training image was held out."""

    prompt_set: PromptSet  # with the sentences and weights that this fit chose
    words: Linear
    rows: Rows  # the training images that it was fitted without
    logits: Floats  # [classes]: of that image, with any examples


_last_pass: dict[tuple[str, str, bool], HeldOutLogits | None] = {}  # one pass serves all of a result's images


@dataclass(frozen=True)
class Estimator:
    state: RunState
    scorers: Scorers
    progress: Progress

    def fitted(self, prompt_set: PromptSet, residual: bool, val: Scorer | None) -> Fitted:
        """The estimate, on `val` if it is given, and with `residual` the examples."""
        state, scorers = self.state, self.scorers
        selection = state.selection
        examples = held = None
        if selection.train and (residual or not val):
            examples, held = self.held_out(prompt_set, residual)
        failing = self._failing_names(prompt_set) if selection.train else ()
        found = Estimated(
            scorers.context, prompt_set.key, Estimate.none(""), failing_names=failing, residual=residual
        )
        if val:
            held, samples = _on_validation(val, compiled(scorers, prompt_set, examples)), selection.val
        else:
            samples, queued = selection.train, set(selection.queued)
            held = held and held.take(np.array([samples[row].path not in queued for row in held.rows], bool))
        if held is None or not len(held.rows):
            return Fitted(replace(found, estimate=Estimate.none(_why_none(state))), examples)
        count, temperature = held.observations, held.temperature
        figure, low, high = (
            round(x, 2) for x in (held.accuracy, *wilson(held.accuracy / 100 * count, count))
        )
        estimate = Estimate(figure, low, high, "validation" if val else "cross-validation", len(held.rows))
        if examples:
            estimate = replace(estimate, words_alone=round(held.words_accuracy, 2))
        confidences = scipy.special.softmax(held.logits / temperature, axis=1).max(1)
        remote = remoteness(held.shots.images, held.shots.groups).tolist()
        rows = zip(held.rows, held.shots.labels, held.logits.argmax(1), confidences, remote, strict=True)
        outcomes = tuple(
            Outcome(samples[row].path, int(truth), int(guess), round(float(confidence), 4), (), round(far, 3))
            for row, truth, guess, confidence, far in rows
        )
        return Fitted(replace(found, estimate=estimate, temperature=temperature, outcomes=outcomes), examples)

    def held_out(
        self, prompt_set: PromptSet, residual: bool, enough: int = MOST_IMAGES
    ) -> tuple[ExamplesFitted | None, HeldOutLogits | None]:
        """The examples, if `residual` is set, and the training images' logits when each is held out."""
        return self._held_out(fit_examples, prompt_set, residual, enough)

    def suspects(self) -> tuple[Suspect, ...]:
        """Ranks labels by held-out doubt. Examples are always used, since they see what words miss."""
        state, scorers = self.state, self.scorers
        assert state.best
        words, train, selection = state.best.prompt_set.words_only, scorers.train.shots(), state.selection
        examples, held = self.held_out(words, True, len(train.labels))
        # A class's only image cannot be held out of the fit, so the templates judge it.
        alone = np.setdiff1d(np.arange(len(train.labels)), held.rows if held else [])
        logits = plain_words(scorers.train, PromptSet(words.templates)).logits(train.images[alone])
        judged = [
            (held, selection.train),
            (HeldOutLogits(alone, train.take(alone), logits, logits), selection.train),
        ]
        if scorers.val:
            judged.append((_on_validation(scorers.val, compiled(scorers, words, examples)), selection.val))
        labels, found = [each.label for each in scorers.train.classes], []
        for part, samples in judged:
            if part and len(part.rows):
                others, leads = part.rivals()
                rows = zip(part.rows, part.shots.labels, others, leads / part.temperature, strict=True)
                found += [
                    (lead, samples[row].path, labels[own], labels[other]) for row, own, other, lead in rows
                ]
        found.sort(key=lambda each: -each[0])
        return tuple(
            Suspect(path, a, b, round(float(scipy.special.expit(lead)), 4)) for lead, path, a, b in found
        )

    def fold_of(self, row: int) -> HeldOutFold | None:
        """The fit that judged training image number `row` in the result's estimate, if there was one."""
        state, scorers, progress = self.state, self.scorers, self.progress
        assert state.best
        prompt_set, residual = state.best.prompt_set, state.uses_examples
        if (held := _last_pass.get(key := (scorers.context, prompt_set.key, residual))) is None:
            _, held = self.held_out(prompt_set, residual)
            _last_pass.clear()
            _last_pass[key] = held
        if held is None or row not in held.rows:
            return None
        shots, [logits] = scorers.train.shots(scorers.unlabelled), held.logits[held.rows == row]
        rows = next(each for each in shots.folds(FOLDS, state.settings.seed + 1) if each[row])
        if prompt_set.centring:
            fitter = fitter_of(state, scorers, prompt_set, progress)
            words = fitter.fit(shots.take(shots.capped() & ~rows))
            return HeldOutFold(
                as_prompt_set(fitter.space, fitter.table, words, fitter.how), words.linear, rows, logits
            )
        without = self._words_without(prompt_set, shots)
        return HeldOutFold(
            prompt_set, without(rows) if without else compiled(scorers, prompt_set).words, rows, logits
        )

    def test_outcomes(
        self,
        scorer: Scorer,
        prompt_set: PromptSet,
        examples: ExamplesFitted | None,
        estimated: Callable[[], Estimated],
    ) -> list[Outcome]:
        """The outcome of each test image. `estimated` gives the set's estimate, if that is needed."""
        return scorer.beside(examples).outcomes(prompt_set)

    def likeliest(self, logits: Floats, count: int) -> tuple[list[Top], Floats]:
        """Each new image's likeliest labels, and probabilities [images, some] that say how sure they are."""
        labels, estimated = [each.label for each in self.state.base_classes], self.state.estimated
        shares = scipy.special.softmax(logits / (estimated.temperature if estimated else 1), axis=1)
        orders = np.argsort(-logits, kind="stable")[:, :count]
        tops = [
            tuple((labels[x], float(own[x])) for x in order)
            for own, order in zip(shares, orders, strict=True)
        ]
        return tops, np.take_along_axis(shares, orders, 1)

    def name_scores(self, templates: Sequence[str]) -> list[NameScore]:
        """How the templates alone do on each class that has images."""
        scorer, scores = self.scorers.train, []
        shots = scorer.shots()
        predicted = plain_words(scorer, PromptSet(tuple(templates))).logits(shots.images).argmax(1)
        for index in np.flatnonzero(shots.counts):
            own, claims = predicted[shots.labels == index], int((predicted == index).sum())
            right, missed = int((own == index).sum()), own[own != index]
            taken_for = scorer.classes[np.bincount(missed).argmax()].label if len(missed) else None
            precision = 100 * right / claims if claims else None
            scores.append(
                NameScore(scorer.classes[index].label, 100 * right / len(own), precision, taken_for)
            )
        return scores

    def _failing_names(self, prompt_set: PromptSet) -> tuple[NameScore, ...]:
        failing = (each for each in self.name_scores(prompt_set.templates) if each.fails)
        return tuple(sorted(failing, key=lambda each: each.recall))

    def _held_out(
        self,
        fit: Callable[..., tuple[Examples | None, H | None]],
        prompt_set: PromptSet,
        residual: bool,
        enough: int,
    ) -> tuple[ExamplesFitted | None, H | None]:
        scorers = self.scorers
        shots = scorers.train.shots(scorers.unlabelled)
        layers = scorers.train.layers() if residual else None
        words = compiled(scorers, prompt_set).words
        without = self._words_without(prompt_set, shots) or (lambda held: words)
        # The words were tuned on the folds of the run's seed, so the estimate needs other folds.
        examples, held = fit(
            shots, layers, words, without, self.state.settings.seed + 1, self.progress, enough
        )
        if not (examples and layers):
            return None, held
        labels, mean = [each.label for each in scorers.train.classes], np.hstack([x.mean(0) for x in layers])
        return packed(examples, labels, mean, scorers.context, prompt_set.key), held

    def _words_without(self, prompt_set: PromptSet, shots: Shots) -> Without | None:
        """None if no image had a part in choosing the words."""
        state = self.state
        if prompt_set.centring:
            fitter, capped = fitter_of(state, self.scorers, prompt_set, self.progress), shots.capped()
            return lambda held: fitter.fit(shots.take(capped & ~held)).linear
        # The head of the memory won on these very images, so each fold picks its own among the best.
        memory = [each for each in state.memory[:RIVAL_PROMPTS] if not each.prompt_set.centring]
        if state.choice or not memory or memory[0].prompt_set != prompt_set:
            return None
        return self._best_without(memory, shots)

    def _best_without(self, memory: Sequence[Candidate], shots: Shots) -> Without | None:
        scorers, scores = self.scorers, [self.state.current_scores[each.id] for each in memory]
        rivals = [compiled(scorers, each.prompt_set).words for each in memory]

        def chosen(held: Rows) -> Linear:
            if own_score := scorers.own_score:
                return max(
                    rivals, key=lambda x: own_score(x.logits(shots.images[~held]), shots.labels[~held])
                )
            ranks, labels, shares = [], shots.labels[held], shots.shares[held]
            for words, score in zip(rivals, scores, strict=True):
                own = scipy.special.log_softmax(words.logits(shots.images[held]), axis=1)
                right = score.objective(scorers.train.metric) / 100 - shares @ (own.argmax(1) == labels)
                ranks.append(
                    (-round(float(right), 5), score.loss + shares @ own[np.arange(len(own)), labels])
                )
            return rivals[ranks.index(min(ranks))]

        return chosen


class TagEstimator(Estimator):
    def fitted(self, prompt_set: PromptSet, residual: bool, val: Scorer | None) -> Fitted:
        """All held-out images calibrate the tags. Where there are none, the training images have to."""
        state, scorers = self.state, self.scorers
        selection, queued = state.selection, set(state.selection.queued)
        found = Estimated(scorers.context, prompt_set.key, Estimate.none(_why_none(state)), residual=residual)
        if not selection.train:  # a tag is then said of the images that match it clearly better than most do
            assert scorers.centre
            logits = compiled(scorers, prompt_set).words.logits(scorers.centre().images)
            return Fitted(replace(found, tags=tag_fits(logits, _standing_out(logits))), None)
        examples, held = self.held_out(prompt_set, residual)
        classifier, samples = compiled(scorers, prompt_set, examples), selection.train
        checked = _tags_judged_by(val, classifier) if val else None
        parts = [each for each in (held, checked) if each] or [_tags_judged_by(scorers.train, classifier)]
        fits = tag_fits(np.vstack([x.logits for x in parts]), np.vstack([x.shots.targets for x in parts]))
        found = replace(found, failing_names=self._failing_names(prompt_set), tags=fits)
        if checked:
            held, samples = checked, selection.val
        elif held:
            held = held.take(np.array([samples[row].path not in queued for row in held.rows], bool))
        if held is None or not (held.shots.targets == 1).any():
            return Fitted(found, examples)
        figure, low, high = (round(x, 2) for x in (held.accuracy, *held.interval()))
        words = round(held.words_accuracy, 2) if examples else None
        estimate = Estimate(
            figure, low, high, "validation" if val else "cross-validation", len(held.rows), None, words
        )
        outcomes = TagRule.of(fits).outcomes(
            [samples[x].path for x in held.rows], held.logits, held.shots.targets
        )
        return Fitted(replace(found, estimate=estimate, outcomes=tuple(outcomes)), examples)

    def held_out(
        self, prompt_set: PromptSet, residual: bool, enough: int = MOST_IMAGES
    ) -> tuple[ExamplesFitted | None, HeldOutTags | None]:
        return self._held_out(fit_tags, prompt_set, residual, enough)

    def suspects(self) -> tuple[Suspect, ...]:
        """Ranks images by their most doubtful tag, and suggests adding that tag or taking it away."""
        state, scorers = self.state, self.scorers
        assert state.best
        words, selection, found = state.best.prompt_set, state.selection, []
        examples, held = self.held_out(words, True, len(selection.train))
        parts = [(held, selection.train)] if held else []
        if scorers.val:
            parts.append((_tags_judged_by(scorers.val, compiled(scorers, words, examples)), selection.val))
        if not parts:
            return ()
        logits, targets = (
            np.vstack([x.logits for x, _ in parts]),
            np.vstack([x.shots.targets for x, _ in parts]),
        )
        judged = (samples[row] for x, samples in parts for row in x.rows)
        for sample, own in zip(judged, doubts(logits, targets), strict=True):
            assert sample.tags
            present = tuple(sorted({int(own.argmax())}.symmetric_difference(sample.tags.present)))
            label, suggested = (
                label_text(x, selection.classes)
                for x in (sample, sample.with_tags(Tags(present, sample.tags.uncertain)))
            )
            found.append(Suspect(sample.path, label, suggested, round(float(own.max()), 4)))
        return tuple(sorted(found, key=lambda each: -each.score))

    def fold_of(self, row: int) -> None:
        """None, since only the result has thresholds for its tags."""

    def test_outcomes(
        self,
        scorer: Scorer,
        prompt_set: PromptSet,
        examples: ExamplesFitted | None,
        estimated: Callable[[], Estimated],
    ) -> list[Outcome]:
        """At the estimate's thresholds, since the test images may not choose them."""
        judged = _tags_judged_by(scorer, compiled(self.scorers, prompt_set, examples))
        paths = [each.path for each in self.state.selection.test]
        return TagRule.of(estimated().tags).outcomes(paths, judged.logits, judged.shots.targets)

    def likeliest(self, logits: Floats, count: int) -> tuple[list[Top], Floats]:
        """A label is a set of tags. Among many tags every set is unlikely, so the two best are compared."""
        state = self.state
        assert state.best
        estimated = state.estimated or self.fitted(state.best.prompt_set, False, None).estimated
        labels = [each.label for each in state.classes]
        shares = TagRule.of(estimated.tags).calibration.probabilities(logits)
        tops = [likeliest_sets(labels, each, count) for each in shares]
        best = np.array([[share for _, share in top[:2]] for top in tops], np.float32)
        return tops, best / best.sum(1, keepdims=True)

    def name_scores(self, templates: Sequence[str]) -> list[NameScore]:
        """A tag is said as often as it occurs."""
        scorer = self.scorers.train
        judged = _tags_judged_by(scorer, compiled(self.scorers, PromptSet(tuple(templates))))
        targets = judged.shots.targets
        rows = zip(
            scorer.classes, precisions_at_count(judged.logits, targets).tolist(), targets.T, strict=True
        )
        return [NameScore(each.label, share, share, None) for each, share, own in rows if (own == 1).any()]

    def _best_without(self, memory: Sequence[Candidate], shots: Shots) -> Without:
        rivals = [compiled(self.scorers, each.prompt_set).words for each in memory]
        return lambda held: max(rivals, key=lambda x: shots.take(~held).figure(x.logits(shots.images[~held])))


class MaskEstimator(Estimator):
    def fitted(self, prompt_set: PromptSet, residual: bool, val: Scorer | None) -> Fitted:
        """Held-out patches give no mIoU, so the estimate needs validation images."""
        state, scorers = self.state, self.scorers
        examples = None
        if state.selection.train and residual:
            examples, _ = self.held_out(prompt_set, residual)
        if val is None:
            estimate = Estimate.none("masks need validation images; start a run with --val-shots")
        else:
            whole = val.beside(examples)
            [score] = whole.score([prompt_set])
            low, high = miou_interval(whole.outcomes(prompt_set), len(val.classes))
            low, high = min(low, score.accuracy), max(high, score.accuracy)
            words = val.score([prompt_set])[0].accuracy if examples else None
            estimate = Estimate(score.accuracy, low, high, "validation", score.images, words_alone=words)
        return Fitted(Estimated(scorers.context, prompt_set.key, estimate, residual=residual), examples)

    def suspects(self) -> tuple[Suspect, ...]:
        return ()

    def _best_without(self, memory: Sequence[Candidate], shots: Shots) -> None:
        """None, since a fold's patches cannot be subtracted from an mIoU."""


def estimator_of(state: RunState, scorers: Scorers, progress: Progress = silent) -> Estimator:
    """The `Estimator` of the run's kind."""
    return {LABELS: Estimator, TAGS: TagEstimator, MASKS: MaskEstimator}[state.kind](state, scorers, progress)


def fitted(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress = silent,
    val: bool = True,
) -> Fitted:
    """The estimate of a prompt set and, with `residual`, its examples.

    The estimate is on validation images if `val` is set and the run has some, and else by cross-validation.
    """
    return estimator_of(state, scorers, progress).fitted(prompt_set, residual, scorers.val if val else None)


def compiled(scorers: Scorers, prompt_set: PromptSet, examples: ExamplesFitted | None = None) -> Classifier:
    """The classifier of a prompt set and its examples, over the base classes."""
    scorer = scorers.train
    return classifier_of(
        prompt_set, scorer.classes, scorer.embed, scorer.logit_scale, scorers.centre, examples
    )


def _on_validation(val: Scorer, classifier: Classifier) -> HeldOutLogits:
    """The classifier's logits for the validation images."""
    shots = val.shots()
    words, whole = classifier.words.logits(shots.images), classifier.linear.logits(np.hstack(val.layers()))
    return HeldOutLogits(np.arange(len(words)), shots, words, whole)


def _tags_judged_by(scorer: Scorer, classifier: Classifier) -> HeldOutTags:
    """The classifier's logits for the images of a scorer of tags."""
    found = _on_validation(scorer, classifier)
    assert isinstance(found.shots, TaggedShots)
    return HeldOutTags(found.rows, found.shots, found.words, found.logits)


def _standing_out(logits: Floats) -> Floats:
    return np.asarray(logits > logits.mean(0) + logits.std(0), np.float32)


def _why_none(state: RunState) -> str:
    train = state.selection.train
    if not train:
        return "no image has a label yet"
    if state.selection.queued:
        return "images that the queue chose are no fair test; label some at random"
    if len({each.group or each.digest for each in train}) < len(train):
        return "most classes show a single object, so no image can be held out"
    return "at 1 shot, no image can be held out"
