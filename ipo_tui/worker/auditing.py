"""A run's audit: every label against a prediction that did not see it, and the images that repeat."""

import numpy as np
from scipy.special import expit

from ipo_tui.analysis.audit import Audited, Suspect, duplicates
from ipo_tui.core.held_out import HeldOutLogits
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.state import RunState
from ipo_tui.search.estimate import compiled, held_out_pass, on_validation
from ipo_tui.search.intake import Scorers
from ipo_tui.search.scoring import Scoring
from ipo_tui.search.workspace import plain_words, shots_of


def audit(state: RunState, scoring: Scoring, progress: Progress) -> Audited:
    selection = state.selection
    has_labels = selection.train and not selection.mask_indices
    suspects = suspect_labels(state, scoring.scorers, progress) if has_labels else ()
    return Audited(suspects, duplicates(selection, progress))


def suspect_labels(state: RunState, scorers: Scorers, progress: Progress) -> tuple[Suspect, ...]:
    """By the held-out pass, with examples whatever the run ships, since they see what words miss."""
    assert state.best
    words, train, selection = state.best.prompt_set.words_only, shots_of(scorers.train), state.selection
    examples, held = held_out_pass(state, scorers, words, True, progress, len(train.labels))
    # A class's only image cannot be held out of the fit, so the templates judge it.
    alone = np.setdiff1d(np.arange(len(train.labels)), held.rows if held else [])
    logits = plain_words(scorers.train, PromptSet(words.templates)).logits(train.images[alone])
    judged = [
        (held, selection.train),
        (HeldOutLogits(alone, train.take(alone), logits, logits), selection.train),
    ]
    if scorers.val:
        judged.append((on_validation(scorers.val, compiled(scorers, words, examples)), selection.val))
    labels, found = [each.label for each in scorers.train.classes], []
    for part, samples in judged:
        if part and len(part.rows):
            others, leads = part.rivals()
            rows = zip(part.rows, part.shots.labels, others, leads / part.temperature, strict=True)
            found += [(lead, samples[row].path, labels[own], labels[other]) for row, own, other, lead in rows]
    found.sort(key=lambda each: -each[0])
    return tuple(Suspect(path, a, b, round(float(expit(lead)), 4)) for lead, path, a, b in found)
