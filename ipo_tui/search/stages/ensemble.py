"""Stage: a few templates averaged, chosen without labels unless the labels clearly know better."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.stages.seeds import label_free_templates
from ipo_tui.search.stages.shots import Floats, labelled, sentence_vectors, template_vectors
from ipo_tui.search.stages.template_parameters import CHALLENGERS, MOST_CHANGES
from ipo_tui.search.stages.workspace import StageResult, Workspace

Templates = tuple[str, ...]


def ensemble(space: Workspace) -> StageResult:
    label_free, best = label_free_templates(space), space.best
    # Sentences were weighed beside their templates, which therefore hold the place.
    held = best.templates if best.sentences or best.centring or not label_free else label_free
    known = dict.fromkeys(template for each in (best, *space.prompts) for template in each.templates)
    challengers = [each for each in known if space.usable(PromptSet.of(each))][:CHALLENGERS]
    templates = list(dict.fromkeys([*held, *label_free, *challengers]))
    embedded = dict(zip(templates, template_vectors(space.scorer, templates), strict=True))
    own = sentence_vectors(space.scorer, () if best.centring else best.sentences)  # else weighed anew later
    shots = labelled(space.scorer, space.val)

    def vectors(chosen: Templates) -> Floats:
        return np.asarray(np.mean([embedded[each] for each in chosen], axis=0) + own, np.float32)

    for done in range(MOST_CHANGES):
        space.progress("trying ensembles", done, MOST_CHANGES)
        trials = dict.fromkeys(filter(None, [label_free, *_changes(held, challengers)]))
        better = [each for each in trials if shots.is_clearly_better(vectors(each), vectors(held))]
        if not better:
            break
        held = min(better, key=lambda each: (round(shots.loss(vectors(each)), 2), len(each)))
    choice = replace(best, templates=held)
    return StageResult((choice,), choice) if space.usable(choice) else StageResult(())


def _changes(held: Templates, challengers: Sequence[str]) -> Iterator[Templates]:
    """Without one of the templates, with one more, or a challenger alone."""
    yield from (tuple(each for each in held if each != dropped) for dropped in held)
    yield from ((*held, each) for each in challengers if each not in held)
    yield from ((each,) for each in challengers)
