"""Stage: a few templates averaged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.stages.seeds import label_free_templates
from ipo_tui.search.stages.shots import Marks, labelled, plain_words
from ipo_tui.search.stages.template_parameters import CHALLENGERS, MOST_CHANGES
from ipo_tui.search.stages.workspace import StageResult, Workspace

Templates = tuple[str, ...]


def ensemble(space: Workspace) -> StageResult:
    known = dict.fromkeys(template for each in (space.best, *space.prompts) for template in each.templates)
    challengers = [each for each in known if space.usable(PromptSet.of(each))][:CHALLENGERS]
    choose = _by_miou if space.scorer.metric == "miou" else _by_classes
    choice = replace(space.best, templates=choose(space, challengers))
    return StageResult((choice,), choice) if space.usable(choice) else StageResult(())


def _by_classes(space: Workspace, challengers: Sequence[str]) -> Templates:
    """Templates chosen without labels, unless the labels clearly know better."""
    label_free, best = label_free_templates(space), space.best
    # Sentences were weighed beside their templates, which therefore hold the place.
    held = best.templates if best.sentences or best.centring or not label_free else label_free
    own = () if best.centring else best.sentences  # else they are weighed anew later
    shots = labelled(space.scorer, space.val)

    @cache
    def marks(chosen: Templates) -> Marks:
        return Marks.of(plain_words(space.scorer, PromptSet(chosen, own)), shots)

    for done in range(MOST_CHANGES):
        space.progress("trying ensembles", done, MOST_CHANGES)
        trials = dict.fromkeys(filter(None, [label_free, *_changes(held, challengers)]))
        better = [each for each in trials if marks(each).clearly_better_than(marks(held))]
        if not better:
            break
        held = min(better, key=lambda each: (round(marks(each).loss, 2), len(each)))
    return held


def _by_miou(space: Workspace, challengers: Sequence[str]) -> Templates:
    """The result's own templates, changed for as long as that segments the labelled images better.

    With masks, templates chosen without labels are no safe start: the wording sets where the background
    ends, and a task's words, such as "photos of pets", make the background look like the objects.
    """
    held, scorers = space.best.templates, [each for each in (space.scorer, space.val) if each]
    for done in range(MOST_CHANGES):
        space.progress("trying ensembles", done, MOST_CHANGES)
        trials = list(dict.fromkeys(filter(None, [held, *_changes(held, challengers)])))
        sets = [replace(space.best, templates=each) for each in trials]
        sums = np.sum([[x.accuracy * x.images for x in each.score(sets)] for each in scorers], axis=0)
        if not sums.argmax():  # a tie goes to the holder, which is first
            break
        held = trials[sums.argmax()]
    return held


def _changes(held: Templates, challengers: Sequence[str]) -> Iterator[Templates]:
    """Without one of the templates, with one more, or a challenger alone."""
    yield from (tuple(each for each in held if each != dropped) for dropped in held)
    yield from ((*held, each) for each in challengers if each not in held)
    yield from ((each,) for each in challengers)
