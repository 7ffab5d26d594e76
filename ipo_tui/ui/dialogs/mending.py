"""What every dialog that shows an image shares: one key relabels it, excludes it, or enlarges it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import ClassVar

from textual.binding import Binding, BindingType

from ipo_tui.operations.data import Exclude, Label
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.session import Ended
from ipo_tui.ui.widgets.label_bar import NUMBER_KEYS, LabelBar


@dataclass(frozen=True)
class Series:
    """The images of a dialog, to go through at full size."""

    paths: Sequence[str]
    at: int
    prompt_set: PromptSet | None = None  # that explains them; None is the result


class MendingDialog(Dialog):
    """Its body holds one `LabelBar`, which it keeps pointed at the selected image."""

    DEFAULT_CLASSES = "opaque"  # so that the run screen's changes beneath it repaint no picture
    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings("An image"),
        *(Binding(str(key), f"number({key})", show=False) for key in range(1, NUMBER_KEYS + 1)),
    ]

    @property
    def bar(self) -> LabelBar:
        return self.query_one(LabelBar)

    def series(self) -> Series:
        assert self.bar.path
        return Series([self.bar.path], 0)

    def relabelling(self, path: str, label: str) -> Label:
        return Label((path,), label)

    def refused(self) -> None:
        """The worker has turned an edit down."""

    def mend(self, edit: Label | Exclude, said: str) -> None:
        bar, session = self.bar, self.bar.session
        assert session

        def served(ack: Ended) -> None:
            if ack.error:
                look.tell(session.screen, ack.error, error=True)
                bar.say("Nothing was changed.", error=True)
                self.refused()

        bar.note_estimate()
        session.send(edit, served)
        bar.say(f"{PurePath(edit.images[0]).name} {said}")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("number", "relabel"):
            return any(each.can_relabel for each in self.query(LabelBar))
        if action == "exclude":
            return any(each.session for each in self.query(LabelBar))
        return super().check_action(action, parameters)

    def action_number(self, key: int) -> None:
        if (path := self.bar.path) and (chosen := self.bar.numbered[key - 1 : key]):
            self.relabel(path, chosen[0])

    def action_relabel(self) -> None:
        if path := self.bar.path:
            choices = self.bar.choices
            self.app.push_screen(
                Picker(
                    f"The class of {PurePath(path).name}",
                    lambda: choices,
                    look.class_line,
                    lambda each: self.relabel(path, each),
                    once=True,
                )
            )

    def action_exclude(self) -> None:
        if (path := self.bar.path) and (standing := self.bar.labels.of(path)):
            on = standing.side != "excluded"
            self.mend(Exclude((path,), not on), "is excluded" if on else "is back in")

    def action_enlarge(self) -> None:
        from ipo_tui.ui.dialogs.full_size import FullSizeDialog  # which is one of these itself

        if self.bar.path:
            self.app.push_screen(FullSizeDialog(self.bar.state, self.bar.session, self.series()))

    def action_undo(self) -> None:
        self.bar.note_estimate()
        super().action_undo()

    def action_redo(self) -> None:
        self.bar.note_estimate()
        super().action_redo()

    def undone(self, ack: Ended) -> None:
        if self.is_attached:
            text = ack.error or ack.message or ""
            self.bar.say(text[:1].upper() + text[1:], error=bool(ack.error))

    def relabel(self, path: str, owner: ClassName) -> None:
        standing = self.bar.labels.of(path)
        if standing and standing.side == "excluded":
            self.bar.say("It is excluded; take it back in first.", error=True)
        elif standing and standing.owner == owner:
            self.bar.say(f"It is {owner.name} already.")
        else:
            self.mend(self.relabelling(path, owner.label), f"→ {owner.name}")
