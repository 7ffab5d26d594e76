"""The home screen: the runs, the bundled recording, and a form for a new run."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.errors import UserError
from ipo_tui.prompts.figures import estimate_text, percent
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.creation import checked, demo_settings, read_recording
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.listing import Listing, RunRow
from ipo_tui.run.options import as_text, config_file, default_settings, read_preferences, with_options
from ipo_tui.run.records import RunStatus
from ipo_tui.settings import DEFAULT_MODELS, HELP, Settings
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.screens.base import BaseScreen
from ipo_tui.ui.screens.live import LiveScreen
from ipo_tui.ui.screens.replay import ReplayScreen
from ipo_tui.ui.screens.setup import SetupScreen
from ipo_tui.ui.widgets.key_bar import KeyBar
from ipo_tui.ui.widgets.rows import Rows
from ipo_tui.worker.upkeep import delete_runs, rename_run

_FIRST_FIELDS = ("classes", "task", "strategy", "model", "llm", "shots", "novel", "steps", "kind")
_HINTS = HELP | {
    "dataset": "a folder of class folders, a CSV manifest, CoOp's layout, images with masks, "
    "or a flat folder of images without labels",
    "classes": "for images without labels, the class names: glass,metal,paper. Or a CSV file of labels and "
    "descriptions; you can also describe the classes on the next screen",
    "strategy": "full finds sentences for each class from your descriptions, and gains most on your own "
    "images; ipo is the paper's loop, which only rewords one template",
    "name": "the run's name; empty takes the data's name and a number",
}
_WELCOME = "An LLM proposes prompts, a frozen model scores them on your images, and you steer."


class HomeScreen(BaseScreen):
    BINDINGS: ClassVar[list[BindingType]] = bindings("Runs")

    def __init__(self) -> None:
        super().__init__()
        self.runs: Rows[RunRow | None] = Rows(self._row)  # None is the bundled recording
        self._listing, self._listing_lock = Listing(), threading.Lock()
        self._defaults = default_settings()
        self._form = {"dataset": "", "name": ""}
        self._form |= {name: as_text(getattr(self._defaults, name)) for name in (*_FIRST_FIELDS, *HELP)}
        if "strategy" not in read_preferences(config_file()):
            self._form["strategy"] = "full"

    def compose(self) -> ComposeResult:
        yield Static(Text.assemble(("ipo-tui", "bold"), "\n", (_WELCOME, look.DIM)), id="welcome")
        self.runs.add_class("pane")
        self.runs.border_title, self.runs.border_subtitle = (
            "Runs",
            "estimate (95% interval), words alone, train, steps",
        )
        yield self.runs
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_interval(3, self.on_screen_resume)

    def on_screen_resume(self) -> None:
        if self.is_active and not self._listing_lock.locked():
            self.run_worker(self._list, thread=True, exclusive=True)

    def action_open(self) -> None:
        self._open(replay=False)

    def action_replay(self) -> None:
        self._open(replay=True)

    def action_demo(self) -> None:
        self.app.push_screen(SetupScreen(demo_settings(self._defaults), go=True, confirm=True))

    def action_new(self) -> None:
        def read(values: dict[str, str]) -> tuple[Settings, str | None]:
            self._form = values  # kept for the next try, should the data turn out to be unusable
            if name := values["name"].strip():
                check_name(name)
            options = {key: text for key, text in values.items() if key != "name"}
            if (kind := options["kind"].strip()) != self._defaults.kind:
                if options["metric"] == self._defaults.metric:
                    del options["metric"]  # the other kind's
                if options["model"] == DEFAULT_MODELS[self._defaults.kind]:
                    options["model"] = DEFAULT_MODELS.get(kind, options["model"])
            return checked(with_options(Settings(""), options)), name or None

        def apply(values: dict[str, str]) -> None:
            self.app.push_screen(SetupScreen(*read(values), confirm=True))

        self.app.push_screen(FieldsDialog("A new run", self._form, apply, _HINTS, read))

    def action_rename(self) -> None:
        if run := self.runs.current:

            def apply(values: dict[str, str]) -> None:
                if (name := values["name"].strip()) != run.name:
                    self._change(run, lambda folder: rename_run(folder, name))

            self.app.push_screen(FieldsDialog(f"Rename {run.name}", {"name": run.name}, apply))

    def action_delete(self) -> None:
        if run := self.runs.current:
            answers = {"y": ("delete it", partial(self._change, run, delete_runs))}
            self.app.push_screen(Question("Delete", f"Delete {run.name}? This cannot be undone.", answers))

    @work(thread=True, group="changes")  # apart from the listing, which cancels its own group
    def _change(self, run: RunRow, change: Callable[[RunFolder], object]) -> None:
        """In a thread, since an idle worker must leave first."""
        try:
            change(RunFolder.named(run.name))
        except (UserError, OSError) as error:
            self.app.call_from_thread(look.tell, self, str(error), True)
        self._list()

    def action_quit(self) -> None:
        self.app.exit()

    def _open(self, replay: bool) -> None:
        run = self.runs.current
        try:
            if run is None:
                self.app.push_screen(ReplayScreen(*read_recording()))
            elif replay:
                self.app.push_screen(ReplayScreen(run.name, RunFolder.named(run.name).records()))
            else:
                self.app.push_screen(LiveScreen(RunFolder.named(run.name)))
        except UserError as error:
            look.tell(self, str(error), error=True)

    def _list(self) -> None:
        with self._listing_lock:
            runs = self._listing.rows()
        if [*runs, None] != list(self.runs.items):
            self.app.call_from_thread(self._fill, runs)

    def _fill(self, runs: list[RunRow]) -> None:
        held = self.runs.current
        rows = (row for row, run in enumerate(runs) if held and run.name == held.name)
        self.runs.fill([*runs, None], next(rows, None))

    def _row(self, run: RunRow | None) -> Text:
        if run is None:
            return Text("▶ Watch a recorded run. It needs no download.", look.ACCENT)
        width = min(24, max(cell_len(each.name) for each in self.runs.items if each))
        trouble = run.status in (RunStatus.FAILED, RunStatus.INTERRUPTED)
        style = look.BAD if trouble else look.GOOD if run.status is RunStatus.RUNNING else ""
        text = Text.assemble(look.cut(run.name, width, "bold"), (f"  {run.status:<11} ", style))
        if run.host:
            text += look.line(f"on {run.host}  ", look.WARN)
        if not (overview := run.overview) or overview.prompt is None:
            return text + look.line(run.reason or "", look.DIM)
        when = time.strftime("%b %d %H:%M", time.localtime(overview.time))
        estimate = f"{estimate_text(overview.estimate):<15}"
        words = percent(overview.estimate.words_alone if overview.estimate else None)
        figures = f"{words:>5} {percent(overview.score):>5} {overview.steps_done:>3}  "
        return Text.assemble(
            text, (estimate, "bold"), figures, (f"{when}  ", look.DIM), look.prompt(overview.prompt)
        )
