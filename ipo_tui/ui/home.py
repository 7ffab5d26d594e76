"""The home screen with the runs, and the screen that reads the images of a new one."""

import re
import threading
import time
from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.worker import get_current_worker

from ipo_tui.data.files import existing
from ipo_tui.data.selection import Selection
from ipo_tui.data.summary import summarize
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.operations.search import Go
from ipo_tui.prompts.figures import estimate_text, percent, progress_text
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.creation import checked, create_run, demo_settings, disclosures, read_recording, select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.listing import Listing, RunRow
from ipo_tui.run.options import as_text, default_settings, with_departures, with_options
from ipo_tui.run.records import RunStatus
from ipo_tui.settings import DEFAULT_MODELS, HELP, Settings
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Form, KeyedScreen, Question, Values, tell
from ipo_tui.ui.screens import LiveScreen, ReplayScreen
from ipo_tui.ui.widgets import Canvas, Reader, Rows, retitle
from ipo_tui.worker.upkeep import delete_runs, rename_run

_WELCOME = "An LLM proposes prompts, a frozen model scores them on your images, and you steer."
_NEW, _DEMO, _RECORDING = (
    "+ Start a run on a folder of images",
    "+ Start a run on the bundled sample",
    "▶ Watch a recorded run, which needs no download",
)
_FIRST_OPTIONS = ("classes", "task", "strategy", "model", "llm", "shots", "novel", "steps", "kind")
_HINTS = HELP | {
    "folder": "A folder with a folder of images for each class. A CSV manifest, CoOp's layout, images with "
    "masks, and images without labels work too. Tab completes the path.",
    "name": "the run's name; empty takes the data's name and a number",
}


class HomeScreen(KeyedScreen):
    def __init__(self) -> None:
        super().__init__()
        self.runs: Rows[RunRow | str] = Rows(self._row, self.show_footer, "runs", "pane")
        self.runs.items = [_NEW, _DEMO, _RECORDING]
        self._listing, self._listing_lock = Listing(), threading.Lock()
        self._defaults, self._name_width = default_settings(), 0

    def compose(self) -> ComposeResult:
        yield Canvas(lambda *_: [Text("ipo-tui", "bold"), Text(_WELCOME, look.DIM)], id="header")
        retitle(self.runs, "Runs")
        yield self.runs
        yield self.footer

    def on_mount(self) -> None:
        self.set_interval(3, self.on_screen_resume)

    def on_screen_resume(self) -> None:
        if self.is_active and not self._listing_lock.locked():
            self.run_worker(self._list, thread=True, exclusive=True)

    def offers(self) -> Available:
        new, row = partial(self._ask, {"folder": ""}), self.runs.current
        if isinstance(row, RunRow):
            yield Offer("open", lambda: self.app.push_screen(LiveScreen(RunFolder.named(row.name))), "open")
            yield Offer("back", lambda: self._replay(row.name), "replay")
            yield Offer("edit", partial(self._rename, row), "rename")
            yield Offer("reject", partial(self._delete, row), "delete")
        else:
            starts: dict[str, Callable[[], None]] = {
                _NEW: new,
                _DEMO: self._demo,
                _RECORDING: partial(self._replay, None),
            }
            yield Offer("open", starts[str(row)], "watch" if row == _RECORDING else "start")
        yield Offer("insert", new, "new run")
        yield Offer("new_with_options", self._ask_for_everything)
        yield Offer("demo", self._demo)
        yield from super().offers()
        yield Offer("quit", self.app.exit, "quit")

    def _replay(self, name: str | None) -> None:
        self.app.push_screen(
            ReplayScreen(*((name, RunFolder.named(name).records()) if name else read_recording()))
        )

    def _demo(self) -> None:
        self.app.push_screen(SetupScreen(demo_settings(self._defaults), go=True, confirm=True))

    def _ask_for_everything(self) -> None:
        options = {name: as_text(getattr(self._defaults, name)) for name in (*_FIRST_OPTIONS, *HELP)}
        self._ask({"folder": "", "name": "", **options})

    def _ask(self, values: Values, error: UserError | None = None) -> None:
        """Asks for a new run's folder. An error that names a flag brings a field for that flag too."""
        named = (each.replace("-", "_") for each in re.findall(r"--([a-z-]+)", str(error or "")))
        more = {
            name: as_text(getattr(self._defaults, name))
            for name in named
            if name in HELP and name not in values
        }
        self.app.push_screen(
            Form("A new run", values | more, self._start, _HINTS, ["folder", "classes"], error)
        )

    def _start(self, values: Values) -> "SetupScreen":
        options = {
            name: text
            for name, text in values.items()
            if name in HELP and text != as_text(getattr(self._defaults, name))
        }
        existing(values["folder"], "a folder of images")
        if name := values.get("name"):
            check_name(name)
        if (kind := options.get("kind")) and self._defaults.model == DEFAULT_MODELS[self._defaults.kind]:
            options.setdefault("model", DEFAULT_MODELS.get(kind, self._defaults.model))
        settings = checked(with_options(self._defaults, options | {"dataset": values["folder"]}))
        return SetupScreen(settings, name or None, refused=partial(self._ask, values))

    def _rename(self, run: RunRow) -> None:
        def apply(values: Values) -> None:
            if (name := values["name"]) != run.name:
                check_name(name)
                self._change(run, lambda folder: rename_run(folder, name))

        self.app.push_screen(Form(f"Rename {run.name}", {"name": run.name}, apply, {}))

    def _delete(self, run: RunRow) -> None:
        answers = {"y": ("delete it", partial(self._change, run, delete_runs))}
        self.app.push_screen(Question("Delete", f"Delete {run.name}? This cannot be undone.", answers))

    def _change(self, run: RunRow, change: Callable[[RunFolder], object]) -> None:
        """In a thread, since an idle worker must leave first."""

        def work() -> None:
            try:
                change(RunFolder.named(run.name))
            except (UserError, OSError) as error:
                self.app.call_from_thread(tell, self, str(error), True)
            self._list()

        self.run_worker(
            work, group="changes", thread=True
        )  # apart from the listing, which cancels its own group

    def _list(self) -> None:
        with self._listing_lock:
            runs = self._listing.rows()
        if runs != self.runs.items[:-3]:
            self.app.call_from_thread(self._fill, runs)

    def _fill(self, runs: list[RunRow]) -> None:
        self._name_width = min(24, max((Text(each.name).cell_len for each in runs), default=0))
        heading = f"{'':{self._name_width}}  {'state':<11} {'held out':<15} words train steps  changed"
        self.runs.heading, first = Text(heading, look.DIM) if runs else None, len(self.runs.items) == 3
        self.runs.keep(
            [*runs, _NEW, _DEMO, _RECORDING], lambda each: each if isinstance(each, str) else each.name
        )
        if first and self.runs.current == _NEW:
            self.runs.go(0)
        self.show_footer()

    def _row(self, run: RunRow | str, width: int) -> Text:
        if isinstance(run, str):
            return Text(run, look.ACCENT)
        trouble = run.status in (RunStatus.FAILED, RunStatus.INTERRUPTED)
        style = look.BAD if trouble else look.GOOD if run.status is RunStatus.RUNNING else ""
        text = Text.assemble(look.cut(run.name, self._name_width, "bold"), (f"  {run.status:<11} ", style))
        if run.host:
            text += look.line(f"on {run.host}", look.WARN) + "  "
        if not (overview := run.overview) or overview.prompt is None:
            return text + look.line(run.reason or "", look.DIM)
        words = percent(overview.estimate.words_alone if overview.estimate else None)
        return Text.assemble(
            text,
            (f"{estimate_text(overview.estimate):<15}", "bold"),
            f" {words:>5} {percent(overview.score):>5} {overview.steps_done:>5}  ",
            (time.strftime("%b %d %H:%M  ", time.localtime(overview.time)), look.DIM),
            look.prompt(overview.prompt),
        )


class SetupScreen(KeyedScreen):
    """Reads a new run's images, creates the run and opens it.

    Args:
        settings: The new run's.
        name: By default, the data's name and a number.
        source: A run whose prompts and edits carry over.
        go: Start the search at once.
        confirm: First show what was found and what will be downloaded, and wait for Enter.
        preset: The settings are the paper's, so the run keeps notes on where it departs from them.
        refused: Gets the error if the data cannot be used. By default the screen beneath shows it.
    """

    def __init__(
        self,
        settings: Settings,
        name: str | None = None,
        source: RunFolder | None = None,
        go: bool = False,
        confirm: bool = False,
        preset: bool = False,
        refused: Callable[[UserError], None] | None = None,
    ) -> None:
        super().__init__()
        self._settings, self._run_name, self._source = settings, name, source
        self._go, self._confirm, self._preset, self._refused = go, confirm, preset, refused
        self._selection: Selection | None = None
        self._doing, self._text = "Reading the images", Reader(self._lines, classes="pane")

    def compose(self) -> ComposeResult:
        retitle(self._text, "A new run")
        yield self._text
        yield self.footer

    def on_mount(self) -> None:
        self._timer = self.set_interval(0.1, self._text.reload)
        self.run_worker(self._read, thread=True)

    def offers(self) -> Available:
        if self._selection:
            yield Offer("open", self._start, "start")
        yield Offer("close", self.go_back, "cancel")
        yield Offer("quit", self.go_back)

    def _lines(self, width: int) -> list[Text]:
        if not self._selection:
            return [look.line(f"{self._doing}…")]
        notes = (look.prose(each, look.WARN) for each in disclosures(self._settings))
        return look.wrapped([*notes, *summarize(self._selection)], width)

    def _read(self) -> None:
        worker = get_current_worker()

        def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
            if worker.is_cancelled:
                raise Cancelled
            self._doing = progress_text(doing, done, total)

        try:
            self._settings = checked(self._settings)
            selection = select_for(self._settings, self._source, progress)
            selection = with_departures(selection, self._settings) if self._preset else selection
            self.app.call_from_thread(self._found, selection)
        except UserError as error:
            self.app.call_from_thread(self._refuse, error)
        except Cancelled:
            return

    def _refuse(self, error: UserError) -> None:
        if self.is_active:
            self.go_back(None if self._refused else error)
            if self._refused:
                self._refused(error)

    def _found(self, selection: Selection) -> None:
        self._timer.stop()
        self._selection = selection
        if self._confirm:
            self._text.reload()
            self.show_footer()
        elif self.is_active:
            self._start()

    def _start(self) -> None:
        assert self._selection
        try:
            folder = create_run(self._settings, self._selection, self._run_name, self._source)
        except UserError as error:
            self._refuse(error)
            return
        # The library's templates need no LLM, so the demo has results to look at while that downloads.
        first = [Go(auto=True, stages=() if self._preset else ("seeds",))] if self._go else []
        self.app.switch_screen(LiveScreen(folder, first))
