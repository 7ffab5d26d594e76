"""Stage: templates from the library that suit the images, and templates made of the task."""

from collections.abc import Sequence

import numpy as np

from ipo_tui.prompts.sets import PromptSet, fill
from ipo_tui.search.stages.library import GENERAL, SPECIFIC, task_templates
from ipo_tui.search.stages.shots import standardized
from ipo_tui.search.stages.template_parameters import FROM_EACH_LIST
from ipo_tui.search.stages.workspace import StageResult, Workspace


def seeds(space: Workspace) -> StageResult:
    templates = [*label_free_templates(space), *_suiting(space, SPECIFIC)]
    return StageResult(tuple(map(PromptSet.of, dict.fromkeys(templates))))


def label_free_templates(space: Workspace) -> tuple[str, ...]:
    """The task's templates and general ones. The kind of image is guessed only where there is no task."""
    own = [each for each in task_templates(space.task) if space.usable(PromptSet.of(each))]
    return tuple(dict.fromkeys([*(own or _suiting(space, SPECIFIC)[:1]), *_suiting(space, GENERAL)]))


def _suiting(space: Workspace, templates: Sequence[str]) -> list[str]:
    """The nearest to the images and the task. Each is embedded once, however many classes there are."""
    usable = [each for each in templates if space.usable(PromptSet.of(each))]
    if not usable:
        return []
    vectors = space.scorer.embed([fill(each, "thing") for each in usable])
    fits = standardized(vectors @ space.scorer.examples()[0].mean(0), 0)
    if space.task and space.may_say(space.task):
        fits = fits + standardized(vectors @ space.scorer.embed([space.task])[0], 0)
    return [usable[index] for index in np.argsort(-fits, kind="stable")[:FROM_EACH_LIST]]
