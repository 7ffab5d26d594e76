"""Stage: one round of the loop for each class. The LLM describes the worst, and all is weighed anew."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from ipo_tui.history.events import Shortcut
from ipo_tui.prompts.sets import Centring, PromptSet, Recipe
from ipo_tui.prompts.shortcuts import is_shortcut
from ipo_tui.search.stages.evidence import aurocs, unseen
from ipo_tui.search.stages.fitting import Fit, fit, rivals, templates_alone
from ipo_tui.search.stages.proposers import Table, said
from ipo_tui.search.stages.questions import Case, ask_about_cases
from ipo_tui.search.stages.sentence_parameters import CLASSES_A_ROUND, CONFUSIONS, MOST_SHOWN
from ipo_tui.search.stages.shots import Shots
from ipo_tui.search.stages.tuning import CrossValidation, tune
from ipo_tui.search.stages.workspace import StageResult, Workspace


def sentences(space: Workspace) -> StageResult:
    if (
        space.llm
        and space.may_ask
        and len(space.scorer.classes) > 1
        and "llm" in space.settings.sources.split(",")
    ):
        asked = space.llm.asked_this_round() & {each.label for each in space.scorer.classes}
        if not (asked and space.llm.by_hand):  # a person is asked once a round
            cases = [each for each in _cases(space) if each.owner.label not in asked]
            ask_about_cases(space, cases[: max(CLASSES_A_ROUND - len(asked), 0)])
    return _weighed(space, Table(space, said(space)))


def refit(space: Workspace) -> PromptSet:
    """The set's own sentences, with all weights but the pinned fitted anew."""
    return _weighed(space, Table(space, space.best.sentences, fixed=True), fixed=True).choice or space.best


def as_prompt_set(
    space: Workspace, table: Table, fitted: Fit, share: float, recipe: Recipe | None
) -> PromptSet:
    rows = zip(fitted.chosen.owners, fitted.weights * fitted.chosen.signs, fitted.chosen.texts, strict=True)
    chosen = [
        table.sentence(row, owner, float(w)) for owner, w, row in sorted(rows, key=lambda x: (x[0], -x[1]))
    ]
    pairs = zip(space.scorer.classes, fitted.offsets, strict=True)
    offsets = tuple((each.label, round(float(offset), 3)) for each, offset in pairs)
    centring = Centring(round(fitted.template_weight, 3), offsets, share, recipe)
    return PromptSet(space.best.templates, tuple(chosen), centring)


def _weighed(space: Workspace, table: Table, fixed: bool = False) -> StageResult:
    shots, judge = shots_and_judge(space)
    tuning = tune(shots, judge, table.pool, space.settings.residual, space.progress, not fixed)
    choice = as_prompt_set(space, table, tuning.fit, tuning.share, None if tuning.plain else tuning.recipe)
    choice = replace(choice, centring=None) if tuning.plain and not tuning.share else choice
    shortcuts = tuple(
        Shortcut(each.label, each.text, auroc)
        for each, auroc in zip(table.sentences, _aurocs(space, table), strict=True)
        if auroc and each.weight >= 0 and is_shortcut(each.text, auroc)
    )
    return StageResult((choice,), choice, tuning.held_out, shortcuts)


def shots_and_judge(space: Workspace) -> tuple[Shots, CrossValidation]:
    shots = Shots.of(space.scorer, space.unlabelled)
    shots = shots.take(shots.capped())
    return shots, CrossValidation(shots, Shots.of(space.val) if space.val else None, space.seed)


def _aurocs(space: Workspace, table: Table) -> list[float | None]:
    held, offers = unseen(Shots.of(space.scorer), Shots.of(space.val) if space.val else None), table.pool.said
    figures = aurocs(held, table.pool.vectors[offers.texts], offers.owners).tolist()
    return [None if np.isnan(each) else round(each, 3) for each in figures]


def _cases(space: Workspace) -> list[Case]:
    """The classes that are confused on held-out images or have no sentence, the worst first."""
    classes, table = space.scorer.classes, Table(space, said(space))
    shots, judge = shots_and_judge(space)
    fitter = partial(fit, pool=table.pool, recipe=Recipe(), progress=space.progress)
    logits = judge.trial(fitter if judge.possible else partial(templates_alone, pool=table.pool)).logits
    doubt = np.zeros((len(classes), len(classes)))
    np.add.at(doubt, judge.labels, softmax(logits, axis=1))
    doubt += doubt.T
    np.fill_diagonal(doubt, 0)
    wrong = Counter(pair for pair in zip(judge.labels, logits.argmax(1), strict=True) if pair[0] != pair[1])
    wanted = {index for pair in wrong for index in pair} | set(range(len(classes))) - set(
        table.pool.said.owners
    )

    every, nearest = Shots.of(space.scorer), rivals(shots)
    figures = sorted(
        zip(table.sentences, _aurocs(space, table), strict=True), key=lambda each: -(each[1] or 0)
    )

    def images(index: int) -> tuple[str, ...]:
        own = np.unique(every.image_indices[every.shown() & (every.labels == index)])
        return tuple(space.paths[each] for each in own[:MOST_SHOWN])

    def confusions(index: int, side: int) -> dict[str, int]:
        own = [(classes[pair[1 - side]].name, n) for pair, n in wrong.most_common() if pair[side] == index]
        return dict(own[:CONFUSIONS])

    cases = []
    for index in [each for each in np.argsort(-doubt.sum(1), kind="stable") if each in wanted][
        : 2 * CLASSES_A_ROUND
    ]:
        rival = int(doubt[index].argmax()) if doubt[index].any() else int(nearest[index, 0])
        tried = [
            (each.text, auroc)
            for each, auroc in figures
            if each.label == classes[index].label and each.weight >= 0
        ]
        facts = images(index), images(rival), tried, confusions(index, 0), confusions(index, 1)
        cases.append(Case(classes[index], classes[rival], *facts))
    return cases
