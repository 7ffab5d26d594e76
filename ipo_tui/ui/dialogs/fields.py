"""A few labelled one-line fields."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from ipo_tui.errors import UserError
from ipo_tui.prompts.text import one_line
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.base import Dialog


class FieldsDialog(Dialog):
    """`apply` runs once the dialog has closed. `check` runs before, and keeps it open with a `UserError`."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        # Ahead of the scrolling that a short screen gives these keys.
        Binding("down", "app.focus_next", show=False, priority=True),
        Binding("up", "app.focus_previous", show=False, priority=True),
    ]
    HINTS = (("enter", "done"),)

    def __init__(
        self,
        title: str,
        values: Mapping[str, str],
        apply: Callable[[dict[str, str]], object],
        hint: str | Mapping[str, str] = "",
        check: Callable[[dict[str, str]], object] = dict,
        error: UserError | None = None,
    ) -> None:
        super().__init__(title)
        self._fields = {
            name: Input(one_line(value), name=name, compact=True, select_on_focus=len(values) > 1)
            for name, value in values.items()
        }
        self._apply, self._check, self._hint = apply, check, hint
        self._error = error  # of an earlier try with these values
        self._message = Static(classes="message")

    def body(self) -> ComposeResult:
        with VerticalScroll(classes="fields", can_focus=False):
            for name, field in self._fields.items():
                with Horizontal(classes="field"):
                    yield Label(look.cut(name.replace("_", " "), max(map(len, self._fields)) + 2))
                    yield field
        yield self._message

    def on_descendant_focus(self) -> None:
        name = self.focused.name if self.focused else None
        hint = self._hint if isinstance(self._hint, str) else self._hint.get(name or "", "")
        error, self._error = self._error, None
        self._message.update(look.prose(str(error), look.BAD) if error else look.prose(hint, look.DIM))

    def on_input_submitted(self) -> None:
        values = {name: field.value for name, field in self._fields.items()}
        try:
            self._check(values)
        except UserError as error:
            self._message.update(look.prose(str(error), look.BAD))
            return
        self.action_close()
        self._apply(values)
