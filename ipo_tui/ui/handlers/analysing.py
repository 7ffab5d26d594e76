"""Open the analyses of the selected prompt, and those that a run has recorded."""

from collections.abc import Callable

from ipo_tui.errors import UserError
from ipo_tui.history.commands import Compare, Diagnose, Evaluate, Occlude
from ipo_tui.history.events import Record
from ipo_tui.history.findings import Compared, Diagnosed, Evaluated, Occluded
from ipo_tui.history.state import RunState
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.comparison import ComparisonDialog
from ipo_tui.ui.dialogs.evaluation import EvaluationDialog
from ipo_tui.ui.dialogs.mistakes import MistakesDialog
from ipo_tui.ui.dialogs.occlusion import OcclusionDialog
from ipo_tui.ui.session import Session


def recorded(state: RunState, session: Session | None, record: Record) -> Dialog:
    match finding := record.event:
        case Occluded():
            return OcclusionDialog(state, session, finding)
        case Diagnosed():
            return MistakesDialog(state, session, finding)
        case Compared():
            return ComparisonDialog(state, session, finding)
    assert isinstance(finding, Evaluated)
    return EvaluationDialog(state, session, finding)


def occlude(session: Session) -> None:
    request = Occlude(session.scored_candidate.prompt_set)
    session.screen.app.push_screen(OcclusionDialog(session.state, session, request))


def why(session: Session) -> None:
    request = Diagnose(session.scored_candidate.prompt_set)
    session.screen.app.push_screen(MistakesDialog(session.state, session, request))


def evaluate(session: Session) -> None:
    request = Evaluate(session.scored_candidate.prompt_set)
    session.screen.app.push_screen(EvaluationDialog(session.state, session, request))


def compare(session: Session) -> None:
    state, second = session.state, session.scored_candidate
    first = next(
        (each for each in (session.marked, state.best, state.seed) if each and each.id != second.id), None
    )
    if first is None:
        raise UserError("Mark one prompt, then select another to compare with it.")
    session.screen.app.push_screen(
        ComparisonDialog(state, session, Compare(first.prompt_set, second.prompt_set))
    )


def mark(session: Session) -> None:
    candidate = session.scored_candidate
    session.marked = None if session.marked == candidate else candidate


HANDLERS: dict[str, Callable[[Session], None]] = {
    "occlude": occlude,
    "why": why,
    "evaluate": evaluate,
    "compare": compare,
    "mark": mark,
}
