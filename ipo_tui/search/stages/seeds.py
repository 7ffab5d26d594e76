"""Stage: templates from the library that suit the images, and templates made of the task."""

import numpy as np

from ipo_tui.prompts.sets import PromptSet, fill
from ipo_tui.search.stages.library import LIBRARY, task_templates
from ipo_tui.search.stages.workspace import StageResult, Workspace

_FROM_LIBRARY = 4


def seeds(space: Workspace) -> StageResult:
    return StageResult(tuple(map(PromptSet.of, seed_templates(space))))


def seed_templates(space: Workspace) -> list[str]:
    """Chosen without labels. The library is embedded once, however many classes there are."""
    library = [each for each in LIBRARY if space.usable(PromptSet.of(each))]
    own = [each for each in task_templates(space.task) if space.usable(PromptSet.of(each))]
    if not library:
        return own
    fits = space.scorer.embed([fill(each, "thing") for each in library]) @ space.scorer.examples()[0].mean(0)
    return list(dict.fromkeys(own + [library[i] for i in np.argsort(-fits, kind="stable")[:_FROM_LIBRARY]]))
