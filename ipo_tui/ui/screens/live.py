"""The run screen, following a run as it goes."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import BindingType

from ipo_tui.api import Run
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.operations.search import Go, Quit, Tune
from ipo_tui.run.creation import disclosures, what_is_sent
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus
from ipo_tui.run.summary import request_row, shortcut_warnings
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.handlers import analysing, curating, labelling, replying, searching, shipping, steering
from ipo_tui.ui.panes.header import stage_of, standing_by
from ipo_tui.ui.screens.run import RunScreen
from ipo_tui.ui.session import Session
from ipo_tui.ui.widgets.key_bar import bound_actions

HANDLERS = (
    analysing.HANDLERS
    | curating.HANDLERS
    | labelling.HANDLERS
    | replying.HANDLERS
    | searching.HANDLERS
    | shipping.HANDLERS
    | steering.HANDLERS
)


class LiveScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = bindings(
        "Search",
        "With --llm manual",
        "The selected prompt",
        "Labels",
        "Undo",
        "Steer",
        "Stages of the full strategy",
        "Ship",
        through="do",
    )
    session: Session

    def __init__(self, folder: RunFolder, first: Sequence[Tune | Go] = ()) -> None:
        run = Run(folder.name, note=lambda _: None)
        self.link = run.link
        tuned = (each.tuned.onto(self.link.state.settings) for each in first if isinstance(each, Tune))
        self._settings = next(tuned, self.link.state.settings)
        super().__init__(self.link.state, disclosures(self._settings))
        self.session = Session(self, run)
        self.session.selected = self.selected
        self._first = first
        self._drawn: object = None
        self._said: object = None
        self._request: object = None
        self._told: set[str] = set()

    def show_panes(self) -> None:
        if self._settings.llm == "auto" and self.state.chosen_llm:  # the choice needs no more explaining
            self._settings = self.state.settings
            self.meta.preface = disclosures(self._settings)
        super().show_panes()

    def on_mount(self) -> None:
        for command in self._first:
            self.session.send(command)
        if self.state.context is None:
            self.link.start_worker()
        if self.state.steps and (sent := what_is_sent(self._settings)):  # before a step, pane 1 says it
            look.tell(self, " ".join(sent))
        self._timer = self.set_interval(0.05, self._follow)
        self._follow()
        if self.state.selection.unlabelled and not self.state.selection.train:
            labelling.label(self.session)

    def on_unmount(self) -> None:
        self._timer.stop()
        self.link.close()

    def action_do(self, id_: str) -> None:
        try:
            HANDLERS[id_](self.session)
        except UserError as error:
            look.tell(self, str(error), error=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "do" or parameters[0] not in replying.HANDLERS or self.state.request is not None

    def on_paste(self, event: events.Paste) -> None:
        if self.state.settings.llm == "manual":
            try:
                replying.take_reply(self.session, event.text)
            except UserError as error:
                look.tell(self, str(error), error=True)

    def action_leave(self) -> None:
        name = self.link.folder.name
        again = f"`ipo-tui resume {shlex.quote(name)}` opens it again."
        if not (self.link.folder.locked or self.link.starting):
            self.go_back(f"{name} is saved. {again}")
            return

        def stop() -> None:
            try:
                self.link.database.send(Quit())
            except UserError as error:
                self.go_back(error)
            else:
                self.go_back(f"{name} is saved and stopped. {again}")

        running = self.state.run.status is RunStatus.RUNNING
        keep = (
            "keep it going without this screen" if running else "keep its models loaded for five more minutes"
        )
        answers = {
            "k": (keep, lambda: self.go_back(f"{name} {'goes on' if running else 'is saved'}. {again}")),
            "s": ("stop it, and free the device", stop),
        }
        self.app.push_screen(Question("Leave", "Everything is saved. Keep the run going?", answers))

    def _follow(self) -> None:
        was_alive = not self.link.death
        try:
            self.session.poll()
        except UserError as error:
            self.status_line.show(look.line(str(error), look.BAD))
            self._said = None
            return
        if was_alive and self.link.death:
            self._offer_restart()
        if self.is_current:
            self._draw()
        for notice in set(beat.notices if (beat := self.session.heartbeat) else ()) - self._told:
            self._told.add(notice)
            look.tell(self, notice, error=True)

    def on_screen_resume(self) -> None:
        self._draw()

    def _draw(self) -> None:
        marked = self.session.marked.id if self.session.marked else None
        if self._drawn != (self.state.last.seq, marked):
            self._drawn = self.state.last.seq, marked
            self.candidates.marked = self.memory.marked = marked
            self.meta.request_files = request_row(self.link.folder.name, self.state)
            self.show_panes()
            if self._request != self.state.request:
                self._request = self.state.request
                self.refresh_bindings()
        beat = self.session.heartbeat
        if (
            said := (self._drawn, beat, self.session.doing, self.session.refitting, self.is_active)
        ) != self._said:
            self._said = said
            self._show_status()

    def _show_status(self) -> None:
        beat, death, status = self.session.heartbeat, self.link.death, self.state.run.status
        if death and status is RunStatus.RUNNING:
            status = RunStatus.INTERRUPTED
        keys = defaultdict(lambda: "?", {each.action.id: each.key for each in bound_actions(self)})
        instead = "Refitting…" * self.session.refitting
        if not (instead or self.state.estimated or self.state.first_figure):
            instead = (
                "Estimating…" if self.session.doing else f"No estimate yet: {keys['confusions']} makes one"
            )
        self.header.show(self.link.folder.name, self.state, status, beat.memory if beat else None, instead)
        if doing := self.session.doing:
            stage = "" if death else stage_of(self.state)
            self.status_line.show(Text.assemble((stage, "bold"), look.line(doing, look.BAD if death else "")))
        else:
            line = standing_by(self.state, keys)
            if count := len(shortcut_warnings(self.state)):
                warning = (
                    f"Warning: {counted(count, 'possible shortcut')} in the images; {keys['data']} shows"
                )
                line = look.lines(line, look.line(f"{warning} which", look.WARN))
            self.status_line.show(line)

    def _offer_restart(self) -> None:
        text = f"Cause: {self.link.death}.\nNothing that it stored is lost. Its log is {self.link.folder.log}"
        self.app.push_screen(Question("The worker died", text, {"r": ("restart it", self.link.start_worker)}))
