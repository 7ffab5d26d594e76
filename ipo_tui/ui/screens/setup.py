"""Before a run exists: read the data, show what was found, and let the person name and describe classes."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from ipo_tui.data.selection import Selection
from ipo_tui.data.summary import summarize
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.operations.search import Go
from ipo_tui.prompts.sets import ClassName, check_class_name
from ipo_tui.prompts.text import one_line
from ipo_tui.run.creation import checked, create_run, disclosures, select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import with_departures
from ipo_tui.settings import Settings
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.describing import advice, describing_dialog
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.reading import Picker
from ipo_tui.ui.screens.base import BaseScreen
from ipo_tui.ui.screens.live import LiveScreen
from ipo_tui.ui.threads import cancellable
from ipo_tui.ui.widgets.key_bar import KeyBar, key_of


class SetupScreen(BaseScreen):
    """Without `confirm` it goes straight on: the run screen shows the same summary until the first step."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("A new run", "Dialogs")

    def __init__(
        self,
        settings: Settings,
        name: str | None = None,
        source: RunFolder | None = None,
        go: bool = False,
        confirm: bool = False,
        preset: bool = False,
    ) -> None:
        super().__init__()
        self._settings, self._run_name, self._source = settings, name, source
        self._go, self._confirm, self._preset = go, confirm, preset
        self._selection: Selection | None = None
        self._text = Static(Text("Reading the images…"))
        self._doing = "Reading the images"

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="pane") as pane:
            pane.border_title = "A new run"
            yield self._text
        yield KeyBar()

    def on_mount(self) -> None:
        self._timer = self.set_interval(0.1, lambda: self._text.update(look.line(f"{self._doing}…")))
        self._read()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._selection is not None or action not in ("start", "reword", "describe")

    def action_close(self) -> None:
        self.go_back()

    def action_start(self) -> None:
        assert self._selection
        try:
            folder = create_run(self._settings, self._selection, self._run_name, self._source)
        except UserError as error:
            self.go_back(error)
            return
        # The library's templates need no LLM, so the demo has results to look at while that downloads.
        go = Go(auto=True, stages=() if self._preset else ("seeds",))
        self.app.switch_screen(LiveScreen(folder, [go] * self._go))

    def action_reword(self) -> None:
        def pick(item: ClassName) -> None:
            def check(values: dict[str, str]) -> None:
                check_class_name(self._class_list(), item.label, one_line(values["name"]))

            def apply(values: dict[str, str]) -> None:
                self._change(replace(item, name=one_line(values["name"])))

            self.app.push_screen(
                FieldsDialog(f"The class {item.label}", {"name": item.name}, apply, check=check)
            )

        self.app.push_screen(Picker("Class names", self._class_list, look.class_line, pick))

    def action_describe(self) -> None:
        self.app.push_screen(describing_dialog(self._class_list, self._change))

    def _class_list(self) -> tuple[ClassName, ...]:
        return self._selection.classes if self._selection else ()

    def _change(self, item: ClassName) -> None:
        assert self._selection
        classes = tuple(item if each.label == item.label else each for each in self._class_list())
        self._show(replace(self._selection, classes=classes))

    @work(thread=True)
    def _read(self) -> None:
        progress = cancellable(partial(setattr, self, "_doing"))
        try:
            self._settings = checked(self._settings)
            selection = select_for(self._settings, self._source, progress)
            selection = with_departures(selection, self._settings) if self._preset else selection
            self.app.call_from_thread(self._show, selection)
        except UserError as error:
            self.app.call_from_thread(self.go_back, error)
        except Cancelled:
            return

    def _show(self, selection: Selection) -> None:
        self._timer.stop()
        self._selection = selection
        self.refresh_bindings()
        notes = [look.prose(each, look.WARN) for each in disclosures(self._settings)]
        notes[:0] = advice(selection.classes, key_of(self, "describe"))
        self._text.update(look.lines(*notes, *summarize(selection)))
        if not self._confirm and self.is_active:
            self.action_start()
