"""The stages by name. The LLM loop is the strategy's own, with `feedback` in its meta-prompt."""

from collections.abc import Callable

from ipo_tui.search.stages.edits import edits
from ipo_tui.search.stages.ensemble import ensemble
from ipo_tui.search.stages.seeds import seeds
from ipo_tui.search.stages.sentences import sentences
from ipo_tui.search.stages.workspace import StageResult, Workspace

STAGE_FUNCTIONS: dict[str, Callable[[Workspace], StageResult]] = {
    "seeds": seeds,
    "edits": edits,
    "ensemble": ensemble,
    "sentences": sentences,
}
