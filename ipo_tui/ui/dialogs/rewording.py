"""The classes' names, with those that fail marked, and a field that scores a new name as it is typed."""

import time

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input, Static

from ipo_tui.errors import UserError
from ipo_tui.operations.prompts import Reword, TryName
from ipo_tui.prompts.figures import METRIC_NAMES, percent
from ipo_tui.prompts.scores import NameScore
from ipo_tui.prompts.sets import ClassName, check_class_name
from ipo_tui.prompts.text import one_line
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.editor import SETTLE
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.labels import Labels
from ipo_tui.ui.session import Ended, Session


def failing_names(state: RunState) -> tuple[NameScore, ...]:
    return state.estimated.failing_names if state.estimated else ()


def names_dialog(session: Session) -> Dialog:
    """The order is set as it opens, with the worst name first."""
    state, labels = session.state, Labels(session.state)
    places = {each.label: place for place, each in enumerate(failing_names(state))}

    def items() -> list[tuple[ClassName, NameScore | None]]:
        failing = {each.label: each for each in failing_names(state)}
        ordered = sorted(state.classes, key=lambda each: places.get(each.label, len(places)))
        return [(each, failing.get(each.label)) for each in ordered]

    def draw(item: tuple[ClassName, NameScore | None]) -> Text:
        owner, score = item
        if score is None:
            return Text("  ") + look.class_line(owner)
        rival = f", most go to {labels.name(score.taken_for)}" if score.taken_for else ""
        why = look.line(f"the name finds {score.recall:.0f}%{rival}", look.BAD)
        return Text.assemble(("! ", f"bold {look.BAD}"), look.line(owner.name), "  ", why)

    return Picker(
        "Class names", items, draw, lambda x: session.screen.app.push_screen(NameEditor(session, x[0]))
    )


class NameEditor(Dialog):
    HINTS = (("enter", "rename"),)

    def __init__(self, session: Session, owner: ClassName) -> None:
        super().__init__(f"The class {owner.label}")
        self._session, self._owner, self._labels = session, owner, Labels(session.state)
        self._input = Input(owner.name, compact=True, select_on_focus=False)
        self._readout = Static(id="readout")
        self._typed_at = 0.0
        self._sent: str | None = None

    def body(self) -> ComposeResult:
        yield self._input
        yield self._readout

    def on_mount(self) -> None:
        self.set_interval(0.03, self._follow)

    def on_input_changed(self) -> None:
        self._typed_at = time.monotonic()

    def on_input_submitted(self) -> None:
        if not self._problem():
            self.action_close()
            if self._typed != self._owner.name:
                self._session.send(Reword(self._owner.label, self._typed))

    @property
    def _typed(self) -> str:
        return one_line(self._input.value)

    def _problem(self) -> str | None:
        try:
            check_class_name(self._session.state.classes, self._owner.label, self._typed)
        except UserError as error:
            return str(error)
        return None

    def _follow(self) -> None:
        session, problem = self._session, self._problem()
        if self._typed != self._sent and not problem and time.monotonic() - self._typed_at >= SETTLE:
            self._sent = self._typed
            session.query(TryName(self._owner.label, self._typed))
        answer = session.answer() if self._sent == self._typed else None
        if problem := problem or (answer.error if answer else None):
            figures = [look.line(problem, look.BAD)]
        else:
            figures = self._figures(answer) if answer else [look.line(session.doing or "Scoring…", look.DIM)]
        text = look.lines(*figures, Text("Predictions keep the label.", look.DIM))
        if text != self._readout.content:
            self._readout.update(text, layout=False)

    def _figures(self, answer: Ended) -> list[Text]:
        (present, typed), metric = answer.result, self._session.state.settings.metric
        if not (typed.own and present.own):
            return [Text("This class has no training image to score a name on.", look.DIM)]
        name, overall = typed.own, typed.overall.objective(metric)
        lines = [
            Text.assemble(
                "recall ",
                (percent(name.recall), f"bold {look.BAD if name.fails else look.GOOD}"),
                " (",
                look.change(name.recall - present.own.recall),
                f")  precision {percent(name.precision)}  {METRIC_NAMES[metric]} of all classes ",
                (percent(overall), "bold"),
                " (",
                look.change(overall - present.overall.objective(metric)),
                ")",
            ),
            Text(f"With names and templates alone, on {typed.overall.images:,} training images.", look.DIM),
        ]
        if name.taken_for:
            lines.append(look.line(f"Most of its missed images go to {self._labels.name(name.taken_for)}."))
        return lines
