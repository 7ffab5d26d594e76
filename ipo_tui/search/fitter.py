"""Fits the words of a prompt set again, when the data has changed or some of it is held out."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ipo_tui.core.shots import Shots
from ipo_tui.core.words import UNTUNED_PENALTY, Hyperparameters, Pool, Words, fit_words
from ipo_tui.data.edits import Added
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import HUMAN_ORIGIN
from ipo_tui.run.state import Candidate, RunState, before_refits
from ipo_tui.search.intake import Scorers
from ipo_tui.search.proposers import SentenceTable, said
from ipo_tui.search.sentences import as_prompt_set, capped_shots
from ipo_tui.search.sources import said_by_llm
from ipo_tui.search.stages import workspace
from ipo_tui.search.workspace import Workspace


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
    recipe = centring and centring.recipe
    how = Hyperparameters(recipe.penalty, recipe.centre_templates) if recipe else None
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
