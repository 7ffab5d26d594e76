"""Stage: a few templates averaged, chosen without labels unless the labels clearly know better."""

from ipo_tui.prompts.sets import PromptSet
from ipo_tui.search.stages.seeds import seed_templates
from ipo_tui.search.stages.workspace import StageResult, Workspace


def ensemble(space: Workspace) -> StageResult:
    choice = PromptSet(tuple(seed_templates(space)[:4]), space.best.sentences)
    return StageResult((choice,), choice) if space.usable(choice) else StageResult(())
