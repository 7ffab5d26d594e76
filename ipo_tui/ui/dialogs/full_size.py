"""One image as large as fits, beside its likeliest classes and the sentences and examples that decided it."""

from pathlib import PurePath
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from ipo_tui.operations.analyses import Explain
from ipo_tui.prompts.scores import SUPPORTING, Explanation
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.mending import MendingDialog, Series
from ipo_tui.ui.labels import SIDE_NAMES
from ipo_tui.ui.pictures.picture import Picture
from ipo_tui.ui.session import Ended, Session
from ipo_tui.ui.widgets.label_bar import LabelBar

_CLASSES = 3


class FullSizeDialog(MendingDialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings("At full size"),
        Binding("down,j", "read_on(3)", show=False),
        Binding("up,k", "read_on(-3)", show=False),
    ]

    def __init__(self, state: RunState, session: Session | None, series: Series) -> None:
        super().__init__("")
        self.box.add_class("large")
        self._state, self._session, self._series, self._at = state, session, series, series.at
        self._picture, self._text = Picture(), Static()
        self._similar = [Picture() for _ in range(SUPPORTING)]
        self._examples = Horizontal(*self._similar, classes="examples")
        self._beside = VerticalScroll(self._text, self._examples, classes="beside", can_focus=False)
        self._asked: object = None
        self._answer: Ended | None = None
        self._drawn: object = None

    def body(self) -> ComposeResult:
        yield Horizontal(self._picture, self._beside, classes="with-picture")
        yield LabelBar(self._state, self._session)

    def on_mount(self) -> None:
        self._go(0)
        self.set_interval(0.05, self._follow)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("next_image", "previous_image"):
            return len(self._series.paths) > 1
        return action != "enlarge" and super().check_action(action, parameters)

    def action_next_image(self) -> None:
        self._go(1)

    def action_previous_image(self) -> None:
        self._go(-1)

    def action_read_on(self, lines: int) -> None:
        self._beside.scroll_relative(y=lines, animate=False)

    def action_picture_alone(self) -> None:
        self._beside.display = not self._beside.display

    @property
    def _path(self) -> str:
        return self._series.paths[self._at]

    def _go(self, by: int) -> None:
        self._at = (self._at + by) % len(self._series.paths)
        self.box.border_title = look.line(PurePath(self._path).name)
        self.box.border_subtitle = f"{self._at + 1:,} of {len(self._series.paths):,}"
        self._picture.show(self._state.selection, self._path)
        self._answer = None
        self.bar.point_at(self._path)
        self._follow()

    def _follow(self) -> None:
        state, session = self._state, self._session
        if session and not state.selection.mask_indices:
            if (wanted := (self._path, state.best and state.best.id, state.context_at)) != self._asked:
                self._asked = wanted
                session.query(Explain(self._path, self._series.prompt_set))
            elif (answer := session.answer()) and answer != self._answer:
                if answer.result and not self.bar.likely:  # the keys then stay as they are
                    self.bar.point_at(
                        self._path, [label for label, _ in answer.result.explanation.top[:_CLASSES]]
                    )
                self._answer = answer
        doing = session.doing if session and not self._answer else ""
        if (now := (self._path, self._answer, state.last.seq, doing)) != self._drawn:
            self._drawn = now
            self._text.update(Group(*self._facts(), "", *self._decision(doing)))
            self._show_examples()

    def _show_examples(self) -> None:
        explanation = self._answer.result.explanation if self._answer and self._answer.result else None
        paths = [path for each in explanation.reasons for path in each.images] if explanation else []
        self._examples.display = bool(paths)
        for place, picture in enumerate(self._similar):
            picture.display = place < len(paths)
            if picture.display:
                picture.show(self._state.selection, paths[place])

    def _facts(self) -> list[Text]:
        facts = [look.line(self._path, look.DIM)]
        if standing := self.bar.labels.of(self._path):
            owner = look.line(standing.owner.name, "bold") + " · " if standing.owner else ""
            facts.append(Text.assemble(owner, SIDE_NAMES[standing.side]))
        held_out = self._state.estimated.outcomes if self._state.estimated else ()
        for each in (each for each in held_out if each.path == self._path and not each.correct):
            if taken := self.bar.labels.at(each.predicted):
                facts.append(
                    look.line(f"Held out, it is taken for {self.bar.labels.name(taken)}.", look.WARN)
                )
        return facts

    def _decision(self, doing: str) -> list[RenderableType]:
        if self._state.selection.mask_indices:
            return []
        if not self._session:
            return [Text("A replay has no model to explain it.", look.DIM)]
        if self._answer and self._answer.result:
            return self._explained(self._answer.result.explanation)
        problem = self._answer and self._answer.error
        return [look.line(problem, look.BAD) if problem else look.line(doing or "Explaining…", look.DIM)]

    def _explained(self, explanation: Explanation) -> list[RenderableType]:
        name = self.bar.labels.name
        top, reasons = Table.grid(padding=(0, 1)), Table.grid(padding=(0, 1))
        for label, probability in explanation.top[:_CLASSES]:
            top.add_row(Text(f"{probability:4.0%}"), look.line(name(label)))
        if not explanation.reasons:
            return [top]
        first, second = (label for label, _ in explanation.top[:2])
        for each in explanation.reasons:
            whose = look.line(f"({name(each.label)})", look.DIM) if each.label == second else ""
            style = "" if each.kind == "sentence" else look.DIM
            reasons.add_row(look.change(each.lead), Text.assemble(look.line(each.text, style), " ", whose))
        why: list[RenderableType] = [
            top,
            "",
            look.line(f"Why {name(first)}, not {name(second)}:", "bold"),
            reasons,
        ]
        if any(each.images for each in explanation.reasons):
            return [*why, look.line(f"The nearest examples of {name(first)}:", "bold")]
        return why
