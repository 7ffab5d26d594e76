"""Reads a folder that is to join the run, and shows what it would add before anything is recorded."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ipo_tui.data.edits import Added
from ipo_tui.data.selection import images_by_class
from ipo_tui.data.spelling import counted
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.sets import ClassName
from ipo_tui.run.additions import Addition
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.dialogs.describing import advice, describing_dialog
from ipo_tui.ui.labels import SIDE_NAMES
from ipo_tui.ui.threads import cancellable
from ipo_tui.ui.widgets.key_bar import key_of


class AdditionDialog(Dialog):
    """`read` runs in a thread. `failed` gets its error, and `take` what the person agrees to."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("New images")

    def __init__(
        self,
        title: str,
        state: RunState,
        read: Callable[[Progress], Addition],
        take: Callable[[Addition], None],
        failed: Callable[[UserError], None],
    ) -> None:
        super().__init__(title)
        self._read, self._take, self._failed = read, take, failed
        self._state = state
        self._addition: Addition | None = None
        self._doing = "Reading the images"
        self._text = Static()

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._text, classes="page")

    def on_mount(self) -> None:
        self._timer = self.set_interval(0.1, lambda: self._text.update(look.line(f"{self._doing}…")))
        self._start()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("take", "describe_new"):
            return self._addition is not None and (action == "take" or bool(self._new_classes()))
        return super().check_action(action, parameters)

    def action_describe_new(self) -> None:
        def change(item: ClassName) -> None:
            assert self._addition
            classes = tuple(item if each.label == item.label else each for each in self._new_classes())
            self._show(replace(self._addition, added=replace(self._addition.added, classes=classes)))

        self.app.push_screen(describing_dialog(self._new_classes, change))

    def _new_classes(self) -> tuple[ClassName, ...]:
        return self._addition.added.classes if self._addition else ()

    def action_take(self) -> None:
        assert self._addition
        self.action_close()
        self._take(self._addition)

    @work(thread=True)
    def _start(self) -> None:
        progress = cancellable(partial(setattr, self, "_doing"))
        try:
            self.app.call_from_thread(self._show, self._read(progress))
        except UserError as error:
            self.app.call_from_thread(self._refuse, error)
        except Cancelled:
            return

    def _refuse(self, error: UserError) -> None:
        if self.is_attached:
            self.action_close()
            self._failed(error)

    def _show(self, addition: Addition) -> None:
        if self.is_attached:
            self._timer.stop()
            self._addition = addition
            self.refresh_bindings()
            hint = advice(self._new_classes(), key_of(self, "describe_new"))
            # The advice above takes the place of the command line's, and follows the descriptions.
            notes = (look.line(each, look.WARN) for each in addition.notes if "--classes" not in each)
            self._text.update(look.lines(*_contents(self._state, addition.added), *hint, *notes))


def _contents(state: RunState, added: Added) -> list[Text]:
    sides = {SIDE_NAMES[side]: len(getattr(added, side)) for side in ("train", "val", "test", "to_review")}
    shares = ", ".join(f"{count:,} {side}" for side, count in sides.items() if count)
    lines = [Text(f"{counted(added.images, 'new image')}{': ' * bool(shares)}{shares}", "bold")]
    lines += [Text(f"{counted(len(added.replaced), 'file')} moved or changed")] * bool(added.replaced)
    classes, counts = state.classes + added.classes, images_by_class(added.train + added.val + added.test)
    for index, count in sorted(counts.items(), key=lambda item: item[0] < added.known_classes):
        new = (" (new class)" * (index >= added.known_classes), look.ACCENT)
        lines.append(Text.assemble(f"{count:>6,}  ", look.line(classes[index].name), new))
    return lines
