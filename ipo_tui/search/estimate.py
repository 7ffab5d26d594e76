"""Fits a prompt set's examples, and estimates its accuracy by repeating the fit on folds."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from ipo_tui.analysis.coverage import miou_interval, wilson
from ipo_tui.core.classifier import Classifier, Floats, Linear, Rows
from ipo_tui.core.examples import FOLDS, Examples, fit_examples
from ipo_tui.core.held_out import HeldOutLogits
from ipo_tui.core.shots import MOST_IMAGES, Shots
from ipo_tui.core.tags import HeldOutTags, TaggedShots, fit_tags, precisions_at_count
from ipo_tui.core.words import UNTUNED_PENALTY, Hyperparameters, Pool, Words, fit_words
from ipo_tui.data.edits import Added
from ipo_tui.prompts.classifier import classifier_of, packed
from ipo_tui.prompts.decision import remoteness
from ipo_tui.prompts.protocols import PatchScorer, Progress, Scorer, TagScorer, silent
from ipo_tui.prompts.scores import Estimate, Estimated, ExamplesFitted, NameScore, Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.prompts.tags import TagRule, tag_fits
from ipo_tui.run.records import HUMAN_ORIGIN
from ipo_tui.run.state import Candidate, RunState, before_refits
from ipo_tui.search.intake import Scorers
from ipo_tui.search.proposers import SentenceTable, said
from ipo_tui.search.sentences import as_prompt_set, capped_shots
from ipo_tui.search.sources import said_by_llm
from ipo_tui.search.stages import workspace
from ipo_tui.search.workspace import Workspace, plain_words, shots_of

H = TypeVar("H")

RIVAL_PROMPTS = 50  # the best prompts of the memory, among which each fold picks its own


@dataclass(frozen=True)
class WordsFitter:
    """Fits the words of one prompt set again, on any of the shots."""

    space: Workspace
    table: SentenceTable
    pool: Pool
    how: Hyperparameters | None

    def fit(self, shots: Shots) -> Words:
        return fit_words(shots, self.pool, self.how, self.space.progress)


def fitter_of(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, progress: Progress, keep: bool = False
) -> WordsFitter:
    """The fitter that repeats the fit of `prompt_set`.

    After a person's edit, no class gets more sentences than it has. With `keep`, its present sentences stay.
    """
    centring, space = prompt_set.centring, workspace(state, scorers, prompt_set, progress)
    fitted = dict(centring.offsets) if centring else {}
    unfitted = any(each.label not in fitted for each in scorers.train.classes)
    how = Hyperparameters(*astuple(centring.recipe)) if centring and centring.recipe else None
    if how is None and (prompt_set.sentences or unfitted):
        how = Hyperparameters(UNTUNED_PENALTY)
    space = replace(space, recorded=said_by_llm(state.descriptions))
    edited = _is_edited(state, prompt_set)
    own = space.best.sentences if edited and keep else ()
    held = {(each.label, each.text) for each in own}
    table = SentenceTable(
        space, [*own, *(each for each in said(space) if (each.label, each.text) not in held)]
    )
    pool = table.pool
    if edited:
        counts, usual = Counter(each.label for each in prompt_set.sentences), space.settings.sentences
        most = [counts[each.label] if each.label in fitted else usual for each in scorers.train.classes]
        kept = pool.said.kept | (np.arange(len(pool.said.kept)) < len(own))
        pool = replace(pool, most=np.array(most), said=replace(pool.said, kept=kept))
    return WordsFitter(space, table, pool, how)


def refit_is_due(state: RunState) -> bool:
    """Whether the result must be fitted again, since the data or the model's weights have changed.

    A run that began without labels is fitted from the start.
    """
    if not (state.context and (best := state.best)):
        return False
    if best.prompt_set.residual and not state.estimated:  # examples take the place of a stored discriminant
        return True
    if best.prompt_set.centring:
        if not {each.label for each in state.base_classes} <= dict(best.prompt_set.centring.offsets).keys():
            return True  # as after `--from`, on data with a new class
        then = state.contexts.get(best.proposal.context or "")
        if then and then.facts.weights != state.context.facts.weights:
            return True
        return then.data != state.context.data if then and then.data else bool(state.steering.edits)
    if state.settings.scores_descriptions and _new_descriptions(state, best):
        return True
    began_unlabelled = state.created.selection.unlabelled and not state.steering.choices
    return bool(began_unlabelled)


def _new_descriptions(state: RunState, best: Candidate) -> bool:
    """Whether a class with descriptions was added after `best` was proposed."""
    added = (each for seq, each in state.actions.items() if seq > best.id and seq not in state.undone)
    return any(x.descriptions for each in added if isinstance(each, Added) for x in each.classes)


def refitted(state: RunState, scorers: Scorers, best: Candidate, progress: Progress) -> PromptSet:
    """The words of `best`, fitted to the run's present data."""
    fitter = fitter_of(state, scorers, best.prompt_set, progress, keep=True)
    return as_prompt_set(fitter.space, fitter.table, fitter.fit(capped_shots(fitter.space)), fitter.how)


def _is_edited(state: RunState, prompt_set: PromptSet) -> bool:
    """Whether a centred set comes from a person's edit, and not from the search."""
    if not prompt_set.centring:
        return False
    found = next((x for x in reversed(state.candidates.values()) if x.prompt_set == prompt_set), None)
    first = found and before_refits(state, found)
    return first is None or (first.origin == HUMAN_ORIGIN and first.prompt_set.centring is not None)


class Fitted(NamedTuple):
    estimated: Estimated
    examples: ExamplesFitted | None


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
    fit = _fitted_on_masks if isinstance(scorers.train, PatchScorer) else _fitted_on_images
    fit = _fitted_on_tags if isinstance(scorers.train, TagScorer) else fit
    return fit(state, scorers, prompt_set, residual, progress, scorers.val if val else None)


def _fitted_on_images(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    val: Scorer | None,
) -> Fitted:
    selection = state.selection
    examples = held = None
    if selection.train and (residual or not val):
        examples, held = held_out_pass(state, scorers, prompt_set, residual, progress)
    failing = _failing_names(scorers.train, prompt_set) if selection.train else ()
    found = Estimated(
        scorers.context, prompt_set.key, Estimate.none(""), failing_names=failing, residual=residual
    )
    if val:
        held, samples = on_validation(val, compiled(scorers, prompt_set, examples)), selection.val
    else:
        samples, queued = selection.train, set(selection.queued)
        held = held and held.take(np.array([samples[row].path not in queued for row in held.rows], bool))
    if held is None or not len(held.rows):
        return Fitted(replace(found, estimate=Estimate.none(_why_none(state))), examples)
    count, temperature = held.observations, held.temperature
    figure, low, high = (round(x, 2) for x in (held.accuracy, *wilson(held.accuracy / 100 * count, count)))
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


def _fitted_on_tags(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    val: Scorer | None,
) -> Fitted:
    """All held-out images calibrate the tags. Where there are none, the training images have to."""
    selection, queued = state.selection, set(state.selection.queued)
    found = Estimated(scorers.context, prompt_set.key, Estimate.none(_why_none(state)), residual=residual)
    if not selection.train:  # a tag is then said of the images that match it clearly better than most do
        assert scorers.centre
        logits = compiled(scorers, prompt_set).words.logits(scorers.centre().images)
        return Fitted(replace(found, tags=tag_fits(logits, _standing_out(logits))), None)
    examples, held = held_out_tags(state, scorers, prompt_set, residual, progress)
    classifier, samples = compiled(scorers, prompt_set, examples), selection.train
    checked = tags_judged_by(val, classifier) if val else None
    parts = [each for each in (held, checked) if each] or [tags_judged_by(scorers.train, classifier)]
    fits = tag_fits(np.vstack([x.logits for x in parts]), np.vstack([x.shots.targets for x in parts]))
    found = replace(found, failing_names=_failing_names(scorers.train, prompt_set), tags=fits)
    if checked:
        held, samples = checked, selection.val
    elif held:
        held = held.take(np.array([samples[row].path not in queued for row in held.rows], bool))
    if held is None or not (held.shots.targets == 1).any():
        return Fitted(found, examples)
    figure, low, high = (round(x, 2) for x in (held.shots.figure(held.logits), *held.interval()))
    words = round(held.shots.figure(held.words), 2) if examples else None
    estimate = Estimate(
        figure, low, high, "validation" if val else "cross-validation", len(held.rows), None, words
    )
    outcomes = TagRule.of(fits).outcomes(
        [samples[x].path for x in held.rows], held.logits, held.shots.targets
    )
    return Fitted(replace(found, estimate=estimate, outcomes=tuple(outcomes)), examples)


def _standing_out(logits: Floats) -> Floats:
    return np.asarray(logits > logits.mean(0) + logits.std(0), np.float32)


def _fitted_on_masks(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    val: Scorer | None,
) -> Fitted:
    """Held-out patches give no mIoU, so the estimate needs validation images."""
    examples = None
    if state.selection.train and residual:
        examples, _ = held_out_pass(state, scorers, prompt_set, residual, progress)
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


def compiled(scorers: Scorers, prompt_set: PromptSet, examples: ExamplesFitted | None = None) -> Classifier:
    """The classifier of a prompt set and its examples, over the base classes."""
    scorer = scorers.train
    return classifier_of(
        prompt_set, scorer.classes, scorer.embed, scorer.logit_scale, scorers.centre, examples
    )


def held_out_pass(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    enough: int = MOST_IMAGES,
) -> tuple[ExamplesFitted | None, HeldOutLogits | None]:
    """The examples, if `residual` is set, and the training images' logits when each is held out."""
    return _held_out_pass(fit_examples, state, scorers, prompt_set, residual, progress, enough)


def held_out_tags(
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    enough: int = MOST_IMAGES,
) -> tuple[ExamplesFitted | None, HeldOutTags | None]:
    """As `held_out_pass`, in a run of tags."""
    return _held_out_pass(fit_tags, state, scorers, prompt_set, residual, progress, enough)


def _held_out_pass(
    fit: Callable[..., tuple[Examples | None, H | None]],
    state: RunState,
    scorers: Scorers,
    prompt_set: PromptSet,
    residual: bool,
    progress: Progress,
    enough: int,
) -> tuple[ExamplesFitted | None, H | None]:
    shots = shots_of(scorers.train, scorers.unlabelled)
    layers = scorers.train.layers() if residual else None
    words = compiled(scorers, prompt_set).words
    without = _words_without(state, scorers, prompt_set, shots, progress) or (lambda held: words)
    # The words were tuned on the folds of the run's seed, so the estimate needs other folds.
    examples, held = fit(shots, layers, words, without, state.settings.seed + 1, progress, enough)
    if not (examples and layers):
        return None, held
    labels, mean = [each.label for each in scorers.train.classes], np.hstack([x.mean(0) for x in layers])
    return packed(examples, labels, mean, scorers.context, prompt_set.key), held


class HeldOutFold(NamedTuple):
    """The fit of the estimate in which one training image was held out."""

    prompt_set: PromptSet  # with the sentences and weights that this fit chose
    words: Linear
    rows: Rows  # the training images that it was fitted without
    logits: Floats  # [classes]: of that image, with any examples


_last_pass: dict[tuple[str, str, bool], HeldOutLogits | None] = {}  # one pass serves all of a result's images


def fold_of(state: RunState, scorers: Scorers, row: int, progress: Progress) -> HeldOutFold | None:
    """The fit that judged training image number `row` in the result's estimate. None if there was none."""
    assert state.best
    prompt_set, residual = state.best.prompt_set, state.uses_examples
    if (held := _last_pass.get(key := (scorers.context, prompt_set.key, residual))) is None:
        _, held = held_out_pass(state, scorers, prompt_set, residual, progress)
        _last_pass.clear()
        _last_pass[key] = held
    if held is None or row not in held.rows:
        return None
    shots, [logits] = shots_of(scorers.train, scorers.unlabelled), held.logits[held.rows == row]
    rows = next(each for each in shots.folds(FOLDS, state.settings.seed + 1) if each[row])
    if prompt_set.centring:
        fitter = fitter_of(state, scorers, prompt_set, progress)
        words = fitter.fit(shots.take(shots.capped() & ~rows))
        return HeldOutFold(
            as_prompt_set(fitter.space, fitter.table, words, fitter.how), words.linear, rows, logits
        )
    without = _words_without(state, scorers, prompt_set, shots, progress)
    return HeldOutFold(
        prompt_set, without(rows) if without else compiled(scorers, prompt_set).words, rows, logits
    )


def on_validation(val: Scorer, classifier: Classifier) -> HeldOutLogits:
    """The classifier's logits for the validation images."""
    shots = shots_of(val)
    words, whole = classifier.words.logits(shots.images), classifier.linear.logits(np.hstack(val.layers()))
    return HeldOutLogits(np.arange(len(words)), shots, words, whole)


def tags_judged_by(scorer: Scorer, classifier: Classifier) -> HeldOutTags:
    """The classifier's logits for the images of a scorer of tags."""
    found = on_validation(scorer, classifier)
    assert isinstance(found.shots, TaggedShots)
    return HeldOutTags(found.rows, found.shots, found.words, found.logits)


def _failing_names(scorer: Scorer, prompt_set: PromptSet) -> tuple[NameScore, ...]:
    failing = (each for each in name_scores(scorer, prompt_set.templates) if each.fails)
    return tuple(sorted(failing, key=lambda each: each.recall))


def name_scores(scorer: Scorer, templates: Sequence[str]) -> list[NameScore]:
    """How the templates alone do on each class that has images. A tag is said as often as it occurs."""
    shots, scores = shots_of(scorer), []
    logits = plain_words(scorer, PromptSet(tuple(templates))).logits(shots.images)
    if isinstance(shots, TaggedShots):
        rows = zip(
            scorer.classes, precisions_at_count(logits, shots.targets).tolist(), shots.targets.T, strict=True
        )
        return [NameScore(each.label, share, share, None) for each, share, own in rows if (own == 1).any()]
    predicted = logits.argmax(1)
    for index in np.flatnonzero(shots.counts):
        own, claims = predicted[shots.labels == index], int((predicted == index).sum())
        right, missed = int((own == index).sum()), own[own != index]
        taken_for = scorer.classes[np.bincount(missed).argmax()].label if len(missed) else None
        precision = 100 * right / claims if claims else None
        scores.append(NameScore(scorer.classes[index].label, 100 * right / len(own), precision, taken_for))
    return scores


def _words_without(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, shots: Shots, progress: Progress
) -> Callable[[Rows], Linear] | None:
    """A function that gives the words which the run would have chosen without some rows.

    None if no image had a part in choosing the words.
    """
    if prompt_set.centring:
        fitter, capped = fitter_of(state, scorers, prompt_set, progress), shots.capped()
        return lambda held: fitter.fit(shots.take(capped & ~held)).linear
    # The head of the memory won on these very images, so each fold picks its own among the best.
    memory = [each for each in state.memory[:RIVAL_PROMPTS] if not each.prompt_set.centring]
    if state.choice or not memory or memory[0].prompt_set != prompt_set:
        return None
    if isinstance(scorers.train, PatchScorer):  # a fold's patches cannot be subtracted from an mIoU
        return None
    rivals = [compiled(scorers, each.prompt_set).words for each in memory]
    if isinstance(shots, TaggedShots):  # nor can a fold's images from a ranking
        return lambda held: max(rivals, key=lambda x: shots.take(~held).figure(x.logits(shots.images[~held])))
    scores = [state.current_scores[each.id] for each in memory]

    def chosen(held: Rows) -> Linear:
        if own_score := scorers.own_score:
            return max(rivals, key=lambda x: own_score(x.logits(shots.images[~held]), shots.labels[~held]))
        ranks, labels, shares = [], shots.labels[held], shots.shares[held]
        for words, score in zip(rivals, scores, strict=True):
            own = scipy.special.log_softmax(words.logits(shots.images[held]), axis=1)
            right = score.objective(scorers.train.metric) / 100 - shares @ (own.argmax(1) == labels)
            ranks.append((-round(float(right), 5), score.loss + shares @ own[np.arange(len(own)), labels]))
        return rivals[ranks.index(min(ranks))]

    return chosen


def _why_none(state: RunState) -> str:
    train = state.selection.train
    if not train:
        return "no image has a label yet"
    if state.selection.queued:
        return "images that the queue chose are no fair test; label some at random"
    if len({each.group or each.digest for each in train}) < len(train):
        return "most classes show a single object, so no image can be held out"
    return "at 1 shot, no image can be held out"
