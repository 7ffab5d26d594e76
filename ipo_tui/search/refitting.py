"""The way in which a prompt set was fitted, to be repeated on other images: a fold's, or edited data."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ipo_tui.history.events import HUMAN_ORIGIN
from ipo_tui.history.sentences import before_refits
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet, Recipe
from ipo_tui.search.consulting import said_by_llm
from ipo_tui.search.intake import Scorers
from ipo_tui.search.stages.fitting import fit, templates_alone
from ipo_tui.search.stages.proposers import VOCABULARY, Table, said
from ipo_tui.search.stages.sentence_parameters import UNTUNED_PENALTY, UNTUNED_SHARE
from ipo_tui.search.stages.sentences import as_prompt_set, shots_and_judge
from ipo_tui.search.stages.tuning import Fitter
from ipo_tui.search.stages.workspace import Workspace
from ipo_tui.search.staging import workspace


@dataclass(frozen=True)
class Method:
    space: Workspace
    table: Table
    recipe: Recipe | None
    fitter: Fitter


def method_of(
    state: RunState, scorers: Scorers, prompt_set: PromptSet, progress: Progress, keep: bool = False
) -> Method:
    """After a person's edit, no class gets more sentences than it has. With `keep`, those very ones."""
    centring, space = prompt_set.centring, workspace(state, scorers, prompt_set, progress)
    fitted = dict(centring.offsets) if centring else {}
    unfitted = any(each.label not in fitted for each in scorers.train.classes)
    recipe = centring.recipe if centring else None
    if recipe is None and (prompt_set.sentences or unfitted):
        from_vocabulary = any(each.source == VOCABULARY for each in prompt_set.sentences)
        recipe = Recipe(UNTUNED_PENALTY, vocabulary=from_vocabulary)
    sources = [
        x for x in space.settings.sources.split(",") if x != VOCABULARY or (recipe and recipe.vocabulary)
    ]
    settings = replace(space.settings, sources=",".join(sources) or "none")
    space = replace(space, settings=settings, recorded=said_by_llm(state.descriptions))
    edited = _is_edited(state, prompt_set)
    own = space.best.sentences if edited and keep else ()
    held = {(each.label, each.text) for each in own}
    table = Table(space, [*own, *(each for each in said(space) if (each.label, each.text) not in held)])
    pool = table.pool
    if edited:
        counts = Counter(each.label for each in prompt_set.sentences)
        most = [counts[x.label] if x.label in fitted else settings.sentences for x in scorers.train.classes]
        kept = pool.said.kept | (np.arange(len(pool.said.kept)) < len(own))
        pool = replace(pool, most=np.array(most), said=replace(pool.said, kept=kept))
    if recipe is None:
        return Method(space, table, None, partial(templates_alone, pool=pool))
    return Method(space, table, recipe, partial(fit, pool=pool, recipe=recipe, progress=progress))


def refit_is_due(state: RunState) -> bool:
    """A fitted result follows the data. A run that began without labels is fitted from the start."""
    if not (state.context and (best := state.best)):
        return False
    if best.prompt_set.centring:
        if not {each.label for each in state.base_classes} <= dict(best.prompt_set.centring.offsets).keys():
            return True  # as after `--from`, on data with a new class
        fitted_on = state.data_of.get(best.proposal.context or "")
        return fitted_on != state.context.data if fitted_on else bool(state.steering.edits)
    began_unlabelled = state.created.selection.unlabelled and not state.steering.choices
    return bool(began_unlabelled)


def refitted(state: RunState, scorers: Scorers, best: Candidate, progress: Progress) -> PromptSet:
    method = method_of(state, scorers, best.prompt_set, progress, keep=True)
    (shots, judge), share = shots_and_judge(method.space), best.prompt_set.residual
    # Labels from the queue multiply the shots, so there the residual's share is chosen anew.
    if state.settings.residual and state.created.selection.unlabelled:
        share = UNTUNED_SHARE * bool(shots.counts.all())
        if judge.possible:
            share, _ = judge.with_residual(judge.trial(method.fitter))
    return as_prompt_set(method.space, method.table, method.fitter(shots), share, method.recipe)


def _is_edited(state: RunState, prompt_set: PromptSet) -> bool:
    if not prompt_set.centring:
        return False
    found = next((x for x in reversed(state.candidates.values()) if x.prompt_set == prompt_set), None)
    first = found and before_refits(state, found)
    return first is None or (first.origin == HUMAN_ORIGIN and first.prompt_set.centring is not None)
