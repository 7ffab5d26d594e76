"""The home screen: the runs, and the ways to start one."""

import re
import threading
import time
from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from ipo_tui.data.files import existing
from ipo_tui.errors import UserError
from ipo_tui.prompts.figures import estimate_text, percent
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.creation import checked, demo_settings, read_recording
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.listing import Listing, RunRow
from ipo_tui.run.options import as_text, default_settings, with_options
from ipo_tui.run.records import RunStatus
from ipo_tui.settings import HELP
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Form, KeyedScreen, Question, Values, tell
from ipo_tui.ui.widgets import Canvas, Rows, retitle

_WELCOME = "Make an image classifier that you can read, from a folder of labelled images."
_STARTS = _NEW, _DEMO, _WITH_OPTIONS, _RECORDING = (
    "+ Start a run on a folder of images",
    "+ Start a run on the bundled sample",
    "+ Start a run with options, such as novel classes or another model",
    "▶ Watch a recorded run, which needs no download",
)
_FIRST_OPTIONS = ("classes", "task", "strategy", "model", "llm", "novel", "shots", "steps", "kind")
_HINTS = HELP | {
    "folder": "A folder with a folder of images for each class. A CSV manifest, CoOp's layout, images with "
    "masks, and images without labels work too. Tab completes the path, and Enter starts the run.",
    "name": "the run's name; empty takes the data's name and a number",
}


class HomeScreen(KeyedScreen):
    def __init__(self) -> None:
        super().__init__()
        self.runs: Rows[RunRow | str] = Rows(self._row, self.show_footer, "runs", "pane")
        self.runs.items = _STARTS
        self._listing, self._listing_lock = Listing(), threading.Lock()
        self._defaults, self._name_width, self._returned = default_settings(), 0, False

    def compose(self) -> ComposeResult:
        yield Canvas(lambda *_: [Text("ipo-tui", "bold"), Text(_WELCOME, look.DIM)], id="header")
        retitle(self.runs, "Runs")
        yield self.runs
        yield self.footer

    def on_mount(self) -> None:
        self.set_interval(3, self._refresh)

    def on_screen_suspend(self) -> None:
        self._returned = True

    def on_screen_resume(self) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.is_active and not self._listing_lock.locked():
            self.run_worker(self._list, thread=True, exclusive=True)

    def offers(self) -> Available:
        new, row = partial(self._ask, {"folder": ""}), self.runs.current
        if isinstance(row, RunRow):
            yield Offer("open", partial(self._open, row.name), "open")
            yield Offer("back", lambda: self._replay(row.name), "replay")
            yield Offer("edit", partial(self._rename, row), "rename")
            yield Offer("reject", partial(self._delete, row), "delete")
        else:
            starts: dict[str, Callable[[], None]] = {
                _NEW: new,
                _DEMO: self._demo,
                _WITH_OPTIONS: self._ask_for_everything,
                _RECORDING: partial(self._replay, None),
            }
            yield Offer("open", starts[str(row)], "watch" if row == _RECORDING else "start")
        yield Offer("insert", new, "new run")
        yield Offer("new_with_options", self._ask_for_everything)
        yield Offer("demo", self._demo)
        yield from super().offers()
        yield Offer("quit", self.app.exit, "quit")

    # What acts on a run is imported when it is needed, so that the first frame does not wait for it.

    def _open(self, name: str) -> None:
        from ipo_tui.ui.screens import LiveScreen

        self.app.push_screen(LiveScreen(RunFolder.named(name)))

    def _replay(self, name: str | None) -> None:
        from ipo_tui.ui.screens import ReplayScreen

        self.app.push_screen(
            ReplayScreen(*((name, RunFolder.named(name).records()) if name else read_recording()))
        )

    def _demo(self) -> None:
        from ipo_tui.ui.screens import SetupScreen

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

    def _start(self, values: Values) -> KeyedScreen:
        from ipo_tui.ui.screens import SetupScreen

        options = {
            name: text
            for name, text in values.items()
            if name in HELP and text != as_text(getattr(self._defaults, name))
        }
        existing(values["folder"], "a folder of images")
        if name := values.get("name"):
            check_name(name)
        settings = checked(with_options(self._defaults, options | {"dataset": values["folder"]}))
        return SetupScreen(settings, name or None, refused=partial(self._ask, values))

    def _rename(self, run: RunRow) -> None:
        from ipo_tui.worker.upkeep import rename_run

        def apply(values: Values) -> None:
            if (name := values["name"]) != run.name:
                check_name(name)
                self._change(run, lambda folder: rename_run(folder, name))

        self.app.push_screen(Form(f"Rename {run.name}", {"name": run.name}, apply, {}))

    def _delete(self, run: RunRow) -> None:
        from ipo_tui.worker.upkeep import delete_runs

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
        if runs != self.runs.items[: -len(_STARTS)]:
            self.app.call_from_thread(self._fill, runs)

    def _fill(self, runs: list[RunRow]) -> None:
        self._name_width = min(24, max((Text(each.name).cell_len for each in runs), default=0))
        heading = f"{'':{self._name_width}}  {'state':<11} {'estimate':<15} words train steps  changed"
        self.runs.heading, first = (
            Text(heading, look.DIM) if runs else None,
            len(self.runs.items) == len(_STARTS),
        )
        known = {each.name for each in self.runs.items if isinstance(each, RunRow)}
        self.runs.keep([*runs, *_STARTS], lambda each: each if isinstance(each, str) else each.name)
        if first and self.runs.current == _NEW:
            self.runs.go(0)
        elif self._returned and (new := [row for row, each in enumerate(runs) if each.name not in known]):
            self.runs.go(new[0])  # the run that the user has just left
        self._returned = False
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
