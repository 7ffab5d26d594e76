"""Stage: one round of the loop for each class. The LLM describes the worst, and all is weighed anew."""

from collections import Counter

import numpy as np
from scipy.special import softmax

from ipo_tui.core.classifier import Indices, unit
from ipo_tui.core.held_out import Trials
from ipo_tui.core.shots import Shots
from ipo_tui.core.words import Hyperparameters, Words, aurocs, fit_words, tune_words
from ipo_tui.history.events import HeldOut, Shortcut
from ipo_tui.prompts.sets import Centring, PromptSet, Recipe
from ipo_tui.prompts.shortcuts import is_shortcut
from ipo_tui.search.stages.evidence import unseen
from ipo_tui.search.stages.proposers import Table, said
from ipo_tui.search.stages.questions import Case, ask_about_cases
from ipo_tui.search.stages.sentence_parameters import CLASSES_A_ROUND, CONFUSIONS, MOST_SHOWN
from ipo_tui.search.stages.shots import image_indices, shots_of, shown
from ipo_tui.search.stages.workspace import StageResult, Workspace


def sentences(space: Workspace) -> StageResult:
    if space.llm and space.may_ask and len(space.scorer.classes) > 1:
        asked = space.llm.asked_this_round() & {each.label for each in space.scorer.classes}
        if not (asked and space.llm.by_hand):  # a person is asked once a round
            cases = [each for each in _cases(space) if each.owner.label not in asked]
            ask_about_cases(space, cases[: max(CLASSES_A_ROUND - len(asked), 0)])
    return _weighed(space, Table(space, said(space)))


def refit(space: Workspace) -> PromptSet:
    """The set's own sentences, with all weights but the pinned fitted anew."""
    return _weighed(space, Table(space, space.best.sentences, fixed=True)).choice or space.best


def as_prompt_set(space: Workspace, table: Table, fitted: Words, how: Hyperparameters | None) -> PromptSet:
    rows = zip(fitted.chosen.owners, fitted.weights * fitted.chosen.signs, fitted.chosen.texts, strict=True)
    chosen = [table.sentence(row, float(w)) for _, w, row in sorted(rows, key=lambda x: (x[0], -x[1]))]
    pairs = zip(space.scorer.classes, fitted.offsets, strict=True)
    offsets = tuple((each.label, round(float(offset), 3)) for each, offset in pairs)
    centring = Centring(round(fitted.template_weight, 3), offsets, recipe=Recipe(*how) if how else None)
    return PromptSet(space.best.templates, tuple(chosen), centring)


def _weighed(space: Workspace, table: Table) -> StageResult:
    shots = capped_shots(space)
    trials = _trials(space, shots)
    how, *figures = tune_words(shots, trials, table.pool, space.progress)
    choice = PromptSet(space.best.templates)
    if how:
        choice = as_prompt_set(space, table, fit_words(shots, table.pool, how, space.progress), how)
    shortcuts = tuple(
        Shortcut(each.label, each.text, auroc)
        for each, auroc in zip(table.sentences, _aurocs(space, table), strict=True)
        if auroc and each.weight >= 0 and is_shortcut(each.text, auroc)
    )
    held_out = HeldOut(trials.held_out, *figures) if trials.held_out else None
    return StageResult((choice,), choice, held_out, shortcuts)


def capped_shots(space: Workspace) -> Shots:
    shots = shots_of(space.scorer, space.unlabelled)
    return shots.take(shots.capped())


def _trials(space: Workspace, shots: Shots) -> Trials:
    return Trials(shots, shots_of(space.val) if space.val else None, space.seed)


def _aurocs(space: Workspace, table: Table) -> list[float | None]:
    held, offers = unseen(shots_of(space.scorer), shots_of(space.val) if space.val else None), table.pool.said
    figures = aurocs(held, table.pool.vectors[offers.texts], offers.owners).tolist()
    return [None if np.isnan(each) else round(each, 3) for each in figures]


def _nearest(shots: Shots) -> Indices:
    """[classes]: for each class, the other whose images are most like its own."""
    means = unit(shots.class_means(shots.images - shots.images.mean(0)))
    nearness = means @ means.T
    np.fill_diagonal(nearness, -np.inf)
    return np.asarray(nearness.argmax(1))


def _cases(space: Workspace) -> list[Case]:
    """The classes that are confused on held-out images or have no sentence, the worst first."""
    classes, table = space.scorer.classes, Table(space, said(space))
    judge = _trials(space, shots := capped_shots(space))
    how = Hyperparameters() if judge.held_out else None
    logits = judge.logits(lambda fitted: fit_words(fitted, table.pool, how, space.progress).linear)
    doubt = np.zeros((len(classes), len(classes)))
    np.add.at(doubt, judge.labels, softmax(logits, axis=1))
    doubt += doubt.T
    np.fill_diagonal(doubt, 0)
    wrong = Counter(pair for pair in zip(judge.labels, logits.argmax(1), strict=True) if pair[0] != pair[1])
    wanted = {index for pair in wrong for index in pair} | set(range(len(classes))) - set(
        table.pool.said.owners
    )

    every, nearest = shots_of(space.scorer), _nearest(shots)
    sources, visible = image_indices(space.scorer), shown(every)
    figures = sorted(
        zip(table.sentences, _aurocs(space, table), strict=True), key=lambda each: -(each[1] or 0)
    )

    def images(index: int) -> tuple[str, ...]:
        own = np.unique(sources[visible & (every.labels == index)])
        return tuple(space.paths[each] for each in own[:MOST_SHOWN])

    def confusions(index: int, side: int) -> dict[str, int]:
        own = [(classes[pair[1 - side]].name, n) for pair, n in wrong.most_common() if pair[side] == index]
        return dict(own[:CONFUSIONS])

    cases = []
    for index in [each for each in np.argsort(-doubt.sum(1), kind="stable") if each in wanted][
        : 2 * CLASSES_A_ROUND
    ]:
        rival = int(doubt[index].argmax()) if doubt[index].any() else int(nearest[index])
        tried = [
            (each.text, auroc)
            for each, auroc in figures
            if each.label == classes[index].label and each.weight >= 0
        ]
        facts = images(index), images(rival), tried, confusions(index, 0), confusions(index, 1)
        cases.append(Case(classes[index], classes[rival], *facts))
    return cases
