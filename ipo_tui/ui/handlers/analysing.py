"""Open the analyses of the selected prompt, and those that a run has recorded."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.confusion import ConfusionMatrix, MistakesFound
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.operations.analyses import Audit, Compare, CountConfusions, Evaluate, FindMistakes, Occlude
from ipo_tui.operations.base import Analysis
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import Finding, Record
from ipo_tui.run.state import RunState
from ipo_tui.ui.dialogs.audit import AuditDialog
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.comparison import ComparisonDialog
from ipo_tui.ui.dialogs.confusions import ConfusionsDialog
from ipo_tui.ui.dialogs.evaluation import EvaluationDialog
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.mistakes import MistakesDialog
from ipo_tui.ui.dialogs.occlusion import OcclusionDialog
from ipo_tui.ui.session import Session


class Entry(NamedTuple):
    command: Callable[..., Analysis[Finding]]
    record: type[Finding]
    view: type[FindingDialog[Any]]


ANALYSES = {
    "occlude": Entry(Occlude, Occluded, OcclusionDialog),
    "mistakes": Entry(FindMistakes, MistakesFound, MistakesDialog),
    "evaluate": Entry(Evaluate, Evaluated, EvaluationDialog),
    "compare": Entry(Compare, Compared, ComparisonDialog),
    "confusions": Entry(CountConfusions, ConfusionMatrix, ConfusionsDialog),
    "audit": Entry(Audit, Audited, AuditDialog),
}


def recorded(state: RunState, session: Session | None, record: Record) -> Dialog:
    assert isinstance(record.event, Finding)
    [entry] = (each for each in ANALYSES.values() if isinstance(record.event, each.record))
    return entry.view(state, session, record.event)


def is_about(finding: object, prompt_set: PromptSet) -> bool:
    if isinstance(finding, Evaluated):
        return any(row.key == prompt_set.key for row in finding.rows)
    return prompt_set in vars(finding).values()


def analyse(entry: Entry, session: Session) -> None:
    view = entry.view
    session.screen.app.push_screen(view(session.state, session, entry.command(*view.arguments(session))))


def mark(session: Session) -> None:
    candidate = session.scored_candidate
    session.marked = None if session.marked == candidate else candidate


HANDLERS: dict[str, Callable[[Session], None]] = {
    **{name: partial(analyse, entry) for name, entry in ANALYSES.items()},
    "mark": mark,
}
