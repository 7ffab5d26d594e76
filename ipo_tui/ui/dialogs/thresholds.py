"""Coverage against precision, overall and by class, and the thresholds that follow from them."""

from dataclasses import replace
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from ipo_tui.analysis.coverage import Coverage, by_class, curve, parse_keep, parse_share
from ipo_tui.operations.base import Operation
from ipo_tui.operations.deployment import SetThresholds
from ipo_tui.operations.history import Update
from ipo_tui.prompts.figures import percent
from ipo_tui.run.documents import coverage_notes, held_out, precision_text, thresholds_text
from ipo_tui.run.steering import Thresholded
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.session import Ended, Session
from ipo_tui.ui.widgets.rows import Rows

_HEADING = "coverage  precision"
_HINTS = {
    "keep": "Of images like the training images, the share that counts as known. "
    "A lower one turns away more foreign images, and 1 turns away none.",
    "probability": "An image whose calibrated probability is below this is left for a person.",
}


class ThresholdsDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Thresholds")
    HINTS = (("tab", "classes"),)
    DEFAULT_CSS = """
    ThresholdsDialog Horizontal { height: 1fr; }
    ThresholdsDialog Rows { width: 1fr; border-top: solid #6c6c6c; border-title-color: $foreground; }
    ThresholdsDialog #curve { width: 36; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__("Thresholds")
        self.box.add_class("large")
        self._session, self._shown, self._waiting = session, object(), False
        self._words, self._notes, self._message = (Static(classes="status") for _ in range(3))
        self._curve = Rows(self._point, id="curve")
        self._by_class: Rows[tuple[str, Coverage]] = Rows(
            lambda row: Text.assemble(f"{_figures(row[1])} ", look.line(row[0]))
        )
        self._curve.border_title = f"at least {_HEADING}"

    def body(self) -> ComposeResult:
        yield self._words
        yield Horizontal(self._curve, self._by_class)
        yield self._notes
        yield self._message

    def on_mount(self) -> None:
        if not self._session.state.estimated:
            self._send(Update())
        self._follow()
        self.set_interval(0.1, self._follow)

    def on_rows_moved(self) -> None:
        state, point = self._session.state, self._curve.current
        rows = by_class(held_out(state), len(state.base_classes), point.probability) if point else []
        items = list(zip((each.name for each in state.base_classes), rows, strict=False))
        self._by_class.border_title = f"{_HEADING}      class" + (
            f" at {point.probability:g}" if point else ""
        )
        if items != self._by_class.items:
            self._by_class.fill(items)

    def action_take_probability(self) -> None:
        if point := self._curve.current:
            self._set(replace(self._thresholds, probability=point.probability))

    def action_type_thresholds(self) -> None:
        values = {"keep": f"{self._thresholds.keep:g}", "probability": f"{self._thresholds.probability:g}"}
        self.app.push_screen(
            FieldsDialog("Thresholds", values, lambda x: self._set(_typed(x)), _HINTS, _typed)
        )

    @property
    def _thresholds(self) -> Thresholded:
        return self._session.state.steering.thresholds

    def _set(self, thresholds: Thresholded) -> None:
        if thresholds != self._thresholds:
            self._send(SetThresholds(thresholds.keep, thresholds.probability))

    def _send(self, command: Operation[Any]) -> None:
        def served(ack: Ended) -> None:
            self._waiting = False
            if self.is_attached:
                self._message.update(look.line(ack.error or "", look.BAD))
            else:
                self._session.report(ack)

        self._waiting = True
        self._session.send(command, served)

    def _follow(self) -> None:
        state, present = self._session.state, self._thresholds.probability
        if self._waiting:
            self._message.update(look.line(self._session.doing or "Working…", look.WARN))
        if self._shown != (shown := (state.estimated, self._thresholds)):
            self._shown, points = shown, curve(held_out(state), present) if held_out(state) else []
            self._words.update(look.prose(thresholds_text(self._thresholds)))
            self._notes.update(look.prose(" ".join(coverage_notes(state)), look.DIM))
            self._curve.fill(points, sum(each.probability < present for each in points))

    def _point(self, point: Coverage) -> Text:
        chosen = point.probability == self._thresholds.probability
        return Text(f"{'●' if chosen else ' '}{point.probability:<7g} {_figures(point)}", look.GOOD * chosen)


def _figures(coverage: Coverage) -> str:
    return f"{percent(coverage.coverage):>8}  {precision_text(coverage):<14}"


def _typed(values: dict[str, str]) -> Thresholded:
    return Thresholded(parse_keep(values["keep"], "Keep"), parse_share(values["probability"], "Probability"))
