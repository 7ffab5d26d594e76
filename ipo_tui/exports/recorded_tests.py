"""The test figures that a run has recorded, and that still hold. Reading them is no new try."""

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.analysis.registry import Finding
from ipo_tui.history.state import RunState


def current_findings(state: RunState) -> list[Finding]:
    """Those since the model, an image, a label or a class's name last changed, the latest first."""
    since = max(state.context_at, state.edited_at)
    events = (record.event for record in reversed(state.findings) if record.seq > since)
    return [each for each in events if isinstance(each, Finding)]


def evaluations(state: RunState) -> list[Evaluated]:
    return [each for each in current_findings(state) if isinstance(each, Evaluated)]


def recorded_figures(state: RunState, key: str) -> tuple[Figures, Evaluated] | None:
    """Of the prompt set with this key, and the evaluation that they belong to."""
    return next(((row, test) for test in evaluations(state) for row in test.rows if row.key == key), None)


def recorded_confusions(state: RunState, key: str) -> ConfusionMatrix | None:
    matrices = (each for each in current_findings(state) if isinstance(each, ConfusionMatrix))
    return next((each for each in matrices if each.split == "test" and each.prompt_set.key == key), None)
