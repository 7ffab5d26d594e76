"""Open the analyses of the selected prompt, and those that a run has recorded."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.registry import ANALYSES, Entry, Finding
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.records import Record
from ipo_tui.run.state import RunState
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.session import Session


def recorded(state: RunState, session: Session | None, record: Record) -> Dialog:
    assert isinstance(record.event, Finding)
    [entry] = (each for each in ANALYSES.values() if isinstance(record.event, each.record))
    return _view(entry)(state, session, record.event)


def is_about(finding: object, prompt_set: PromptSet) -> bool:
    if isinstance(finding, Evaluated):
        return any(row.key == prompt_set.key for row in finding.rows)
    return prompt_set in vars(finding).values()


def analyse(entry: Entry, session: Session) -> None:
    view = _view(entry)
    session.screen.app.push_screen(view(session.state, session, entry.command(*view.arguments(session))))


def mark(session: Session) -> None:
    candidate = session.scored_candidate
    session.marked = None if session.marked == candidate else candidate


def _view(entry: Entry) -> type[FindingDialog[Any]]:
    view: type[FindingDialog[Any]] = resolve_name(f"ipo_tui.ui.dialogs.{entry.view}")
    return view


HANDLERS: dict[str, Callable[[Session], None]] = {
    **{name: partial(analyse, entry) for name, entry in ANALYSES.items()},
    "mark": mark,
}
