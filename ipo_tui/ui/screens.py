"""The screens of a run: while its images are read, while it is live, and in a replay."""

import gc
import shlex
import time
from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.worker import get_current_worker

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.confusion import ConfusionMatrix, MistakesFound
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.api import Run
from ipo_tui.data.selection import Selection
from ipo_tui.data.spelling import counted
from ipo_tui.data.summary import summarize
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.operations.base import Change
from ipo_tui.operations.search import Go, Quit, Tune
from ipo_tui.prompts.figures import progress_text
from ipo_tui.run.catalogue import fork_run
from ipo_tui.run.creation import (
    checked,
    create_run,
    disclosures,
    inherited_settings,
    select_for,
    what_is_sent,
)
from ipo_tui.run.fold import Timeline, following, preceding
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.narration import narrate
from ipo_tui.run.options import with_departures, with_options
from ipo_tui.run.records import Record, RunStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.settings import Settings
from ipo_tui.ui import look
from ipo_tui.ui.actions import ACTIONS, Available, Offer
from ipo_tui.ui.classes import ClassesTab
from ipo_tui.ui.dialogs import Form, KeyedScreen, Page, Picker, Question, Values, host, show_footer, tell
from ipo_tui.ui.findings import OcclusionDialog, images_of
from ipo_tui.ui.header import data_page, figures_of, standing, title_line
from ipo_tui.ui.images import browse_all
from ipo_tui.ui.prompts import STAGE_NAMES, PromptsTab, meta_page
from ipo_tui.ui.results import ResultsTab, figure_lines
from ipo_tui.ui.review import ReviewTab
from ipo_tui.ui.session import RunTab, Session
from ipo_tui.ui.steering import history_offers, llm_offers, search_offers, take_reply
from ipo_tui.ui.widgets import Canvas, Reader, retitle

_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64)
_PAUSES = 0.15, 1.0  # seconds between two records at speed 1: the real gap, held within these


class RunScreen(KeyedScreen):
    AUTO_FOCUS = ""

    def __init__(self, name: str, state: RunState, run: Run | None = None) -> None:
        super().__init__()
        gc.freeze()  # a collection that walks a long history would stall a key press
        self.session = session = Session(self, name, state, run)
        self.prompts = PromptsTab(session, self._show_sentences, self._show_confusions)
        self.class_tab, self.review, self.results = (
            ClassesTab(session),
            ReviewTab(session),
            ResultsTab(session),
        )
        self.tabs: list[RunTab] = [self.prompts, self.class_tab, self.review, self.results]
        self.tab = self.tabs[0]
        self._header = Canvas(self._header_lines, id="header")
        self._figures: tuple[object, Text, str] = None, Text(), ""
        self._tab_ends: list[int] = []

    @property
    def state(self) -> RunState:
        return self.session.state

    def compose(self) -> ComposeResult:
        yield self._header
        for tab in self.tabs:
            tab.display = tab is self.tab
            yield tab
        yield self.footer

    def mode(self) -> Text:
        """The run's state, for the header."""
        raise NotImplementedError

    def open_tab(self, tab: RunTab) -> None:
        self.tab = tab
        for each in self.tabs:
            each.display = each is tab
        tab.entered()
        self.set_focus(tab.home)
        self.show()

    def show(self) -> None:
        self._header.redraw()
        self.tab.show()
        super().show()

    def offers(self) -> Available:
        """Those that only look. A subclass puts its own around them."""
        session = self.session
        yield Offer(
            "meta_prompt",
            lambda: session.open(meta_page(session)),
            "meta-prompt" if self.tab is self.prompts else "",
        )
        yield Offer("data", lambda: session.open(data_page(session)), "data")
        yield Offer("images", partial(browse_all, session))
        if self.state.findings:
            yield Offer("findings", self._pick_finding)
        for tab in self.tabs:
            yield Offer(str(tab.id), partial(self.open_tab, tab))
            yield from (Offer(each.id, partial(self._in_tab, tab, each.run)) for each in tab.shortcuts())
        yield from super().offers()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._header and event.y == 1:
            for tab in [tab for tab, end in zip(self.tabs, self._tab_ends, strict=False) if event.x <= end][
                :1
            ]:
                self.open_tab(tab)

    def _in_tab(self, tab: RunTab, run: Callable[[], object]) -> None:
        if tab is not self.tab:
            self.open_tab(tab)
        run()

    def _header_lines(self, width: int, height: int) -> list[Text]:
        if self._figures[0] is not self.session.facts:
            self._figures = self.session.facts, *figures_of(self.session)
        (_, figures, note), tabs, self._tab_ends = self._figures, Text(), []
        for tab in self.tabs:
            count = self.review.count if tab is self.review else 0
            key, name, badge = self.keys[str(tab.id)], str(tab.id).title(), f" {count:,}" if count else ""
            if tab is self.tab:
                tabs.append(f" {key} {name}{badge} ", f"bold reverse {look.ACCENT}")
            else:
                tabs += Text.assemble((f" {key} ", look.KEY), name, (badge, f"bold {look.BAD}"), " ")
            self._tab_ends.append(tabs.cell_len)
        if self.session.changing:
            figures = Text(figures.plain, look.DIM)
        while note and tabs.cell_len + len(note) >= width:
            note = note.rpartition(" · ")[2 if self.state.usage.usd is None else 0] if " · " in note else ""
        return [
            title_line(self.session, self.mode(), figures, width),
            look.spread(tabs, Text(note, look.DIM), width),
        ]

    def _show_sentences(self, candidate: Candidate) -> None:
        self.open_tab(self.class_tab)
        self.class_tab.subject = None if candidate is self.session.facts.best else candidate

    def _show_confusions(self, candidate: Candidate) -> None:
        self.open_tab(self.results)
        self.results.open_section(self.results.confusions)
        if candidate is not self.session.facts.best:
            self.results.confusions.count(
                candidate.prompt_set, "held_out" if candidate.prompt_set.centring else "train"
            )

    def _pick_finding(self) -> None:
        def row(record: Record, width: int) -> list[Text]:
            said = look.prompt(narrate(record.event, self.state))
            return look.hanging(Text(f"step {record.step:<3} ", look.DIM), said, width)

        self.session.open(Picker("Recorded analyses", self.state.findings[::-1], row, self._open_finding))

    def _open_finding(self, record: Record) -> None:
        match found := record.event:
            case Occluded():
                self.session.open(OcclusionDialog(self.session, found))
            case Compared() | MistakesFound():
                self.session.open(images_of(self.session, found))
            case Evaluated():
                lines = figure_lines(self.state, [found], min(self.size.width, 150) - 6)
                self.session.open(Page({f"On the test images, at step {record.step}": lines}))
            case ConfusionMatrix():
                self.results.confusions.take(found)
                self.open_tab(self.results)
                self.results.open_section(self.results.confusions)
            case Audited():
                self.open_tab(self.review)


class LiveScreen(RunScreen):
    """`first` is sent to the run as the screen opens."""

    def __init__(self, folder: RunFolder, first: Sequence[Change] = ()) -> None:
        run = Run(folder.name, note=self._note)
        super().__init__(folder.name, run.link.state, run)
        self.link, self._first = run.link, first
        self._drawn: object = None
        self._doing, self._notes = "", list[str]()
        self._told: set[str] = set()
        settings, selection = self.state.settings, self.state.selection
        if selection.unlabelled and not selection.train:
            self.tab = self.review
        elif not settings.has_loop and settings.strategy == "full" and not self.session.facts.pending:
            self.tab = self.class_tab

    def on_mount(self) -> None:
        tuned = (each.tuned.onto(self.state.settings) for each in self._first if isinstance(each, Tune))
        settings = next(tuned, self.state.settings)
        if said := what_is_sent(settings) if self.state.context else disclosures(settings):
            host(self).message = look.line(" ".join(said), look.WARN)
        for operation in self._first:
            self.session.do(operation, lambda _: None)
        if self.state.context is None:
            self.link.start_worker()
        self._timer = self.set_interval(0.04, self._follow)
        self.open_tab(self.tab)

    def on_unmount(self) -> None:
        self._timer.stop()
        self.link.close()

    def mode(self) -> Text:
        return standing(self.session)

    def offers(self) -> Available:
        own, search = list(self.tab.offers()), list(search_offers(self.session))
        if self.tab is self.prompts:
            yield from search[: 1 if self.session.facts.pending else 2]
        yield from own
        yield from history_offers(self.session)
        yield from search
        yield from super().offers()
        yield from llm_offers(self.session)
        yield Offer("back", self._replay)
        if self.session.facts.best:
            yield Offer("novel_classes", self._hold_out)
        yield Offer("quit", self._leave, "quit" if self.app.screen_stack[1:2] == [self] else "runs")

    def why_not(self, id_: str) -> str:
        keys = self.keys
        if id_ not in ("step", "run"):
            return "" if id_ == "close" else f"There is nothing to {ACTIONS[id_].name} here."
        if self.session.running:
            return f"The run is already stepping; {keys['run']} pauses it."
        if not self.state.selection.train:
            return f"No image has a label yet; tab {keys['review']} has them."
        return f"There is nothing to search without an LLM. {keys['settings']} sets one."

    def status(self, width: int) -> list[Text]:
        session, message, run = self.session, host(self).message, self.state.run
        if self.link.death:
            return [look.line(session.doing, look.BAD)]
        if session.running:
            move = STAGE_NAMES.get(session.facts.next_move or "", f"Step {self.state.steps_done + 1}")
            busy = Text.assemble((move, "bold"), look.line(f": {session.doing}" if session.doing else "…"))
            return [*([message] if message else []), busy]
        if session.doing and (session.waiting or not session.facts.estimated):
            return [*([message] if message else []), look.line(session.doing)]
        if self.state.request:
            said = f"Waiting for a reply: {self.keys['copy']} copies the request; paste the LLM's reply here."
            return [message or Text(said, look.WARN)]
        if run.reason and run.status is not RunStatus.FINISHED:
            return [message or look.line(run.reason, look.BAD)]
        return [message or self._advice(width)]

    def on_paste(self, event: events.Paste) -> None:
        if self.state.settings.llm == "manual":
            self.act(Offer("write_reply", partial(take_reply, self.session, event.text)))

    def _advice(self, width: int) -> Text:
        """What to do in this tab, and then as much as fits of what waits in the others."""
        own, run, keys = self.tab.advice(), self.state.run, self.keys
        said = [Text(own.here, "bold")] if own else []
        if run.reason and self.tab is self.prompts and self.session.facts.settings.has_loop:
            said.append(look.line(f"Finished: {run.reason}.", look.ACCENT))
        for tab in (self.review, self.prompts, self.class_tab):
            if tab is not self.tab and (advice := tab.advice()) and advice.elsewhere:
                said.append(Text(f"{advice.elsewhere}: tab {keys[str(tab.id)]}."))
        if (
            self.tab is not self.results
            and not self.session.facts.pending
            and (advice := self.results.advice())
        ):
            said.append(Text(f"{advice.elsewhere}: tab {keys['results']}."))
        if count := len(self.session.facts.warnings):
            said.append(Text(f"{counted(count, 'warning')}: {keys['data']}.", look.WARN))
        line = Text.assemble(*said[:1])
        for each in said[1:]:
            if line.cell_len + 1 + each.cell_len <= width:
                line += Text.assemble(" ", each)
        return line

    def _note(self, note: str) -> None:
        self._notes.append(note)

    def _follow(self) -> None:
        session, was_alive = self.session, not self.link.death
        try:
            session.poll()
        except UserError as error:
            tell(self, str(error), error=True)
            return
        if was_alive and self.link.death:
            log = self.link.folder.log
            text = f"Cause: {self.link.death}.\nNothing that it stored is lost. Its log is {log}"
            session.open(Question("The worker died", text, {"r": ("restart it", self.link.start_worker)}))
        notices = [*self._notes, *(session.heartbeat.notices if session.heartbeat else ())]
        if new := [each for each in dict.fromkeys(notices) if each not in self._told]:
            self._told.update(new)
            host(self).message = Text("\n").join(
                [*filter(None, [host(self).message]), look.prose("\n".join(new[:3]), look.WARN)]
            )
            show_footer(self)
        front, drawn = self.app.screen, (self.state.last.seq, session.answers, session.idle, self.link.death)
        if isinstance(front, KeyedScreen) and (drawn, session.doing) != (self._drawn, self._doing):
            if drawn != self._drawn and front is not self and self.is_current:
                self.show()
            self._drawn, self._doing = drawn, session.doing
            front.show()

    def _hold_out(self) -> None:
        """A run's classes are fixed, so this starts another on its data. Its prompts stay behind."""

        def apply(values: Values) -> "SetupScreen":
            settings = with_options(inherited_settings(self.state), values)
            return SetupScreen(
                settings, source=self.link.folder, carry_prompts=False, refused=partial(ask, values)
            )

        def ask(values: Values, error: UserError | None = None) -> None:
            self.session.open(Form("Hold classes out", values, apply, {"novel": hint}, error=error))

        hint = (
            "half, or class names with commas between. A new run then searches without those classes, and "
            "tests on them. This run's prompts stay here, since they have seen them."
        )
        ask({"novel": "half"})

    def _replay(self) -> None:
        screen = ReplayScreen(self.session.name, self.link.folder.records(), playing=False)
        screen.session.state = screen.timeline.at(
            preceding(screen.timeline.step_ends, self.state.last.seq) or 1
        )
        self.session.open(screen)

    def _leave(self) -> None:
        name = self.session.name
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

        running = self.session.running
        keep = (
            "keep it going without this screen" if running else "keep its models loaded for five more minutes"
        )
        answers = {
            "k": (keep, lambda: self.go_back(f"{name} {'goes on' if running else 'is saved'}. {again}")),
            "s": ("stop it, and free the device", stop),
        }
        question = "Keep the run going?" if running else "Keep its models loaded?"
        self.session.open(Question("Leave", f"Everything is saved. {question}", answers))


class ReplayScreen(RunScreen):
    """The same tabs, read-only, above a timeline."""

    def __init__(self, name: str, records: Sequence[Record], playing: bool = True) -> None:
        self.timeline = Timeline(records)
        super().__init__(name, self.timeline.at(1))
        self.playing, self._speed, self._ticked = playing, _SPEEDS.index(1), time.monotonic()

    @property
    def position(self) -> int:
        return self.state.last.seq

    def on_mount(self) -> None:
        self.set_interval(0.05, self._play)
        self.open_tab(self.tab)

    def mode(self) -> Text:
        return Text("▶ replay", look.GOOD) if self.playing else Text("‖ replay paused", look.WARN)

    def offers(self) -> Available:
        timeline, now, end = self.timeline, self.position, len(self.timeline.records)
        yield Offer("run", self._toggle, "pause" if self.playing else "play")
        jumps = {
            "step": following(timeline.step_ends, now),
            "back": preceding(timeline.step_ends, now),
            "next_improvement": following(timeline.improvements, now),
            "previous_improvement": preceding(timeline.improvements, now),
            "next_record": now + 1 if now < end else None,
            "previous_record": now - 1,
            "first": 1,
            "last": end,
        }
        yield from (Offer(id_, partial(self.jump, to), id_) for id_, to in jumps.items() if to)
        yield from self.tab.offers()
        yield from super().offers()
        yield Offer("faster", partial(setattr, self, "_speed", min(self._speed + 1, len(_SPEEDS) - 1)))
        yield Offer("slower", partial(setattr, self, "_speed", max(self._speed - 1, 0)))
        yield Offer("fork", self._fork)
        yield Offer("quit", self.go_back, "quit")

    def why_not(self, id_: str) -> str:
        reasons = {
            "step": "This is the end of the replay.",
            "back": "This is the start of the replay.",
            "occlude": "So far, the run has recorded no occlusion of this prompt.",
            "close": "",
        }
        return reasons.get(
            id_, f"A replay changes nothing. To go on from here, type {self.keys['palette']}fork."
        )

    def status(self, width: int) -> list[Text]:
        total = len(self.timeline.records)
        head, tail = (
            Text(f"{_SPEEDS[self._speed]}× ", look.DIM),
            Text(f" {self.position:,}/{total:,}", look.DIM),
        )
        cells = max(width - head.cell_len - len(f" {total:,}/{total:,}"), 2)
        here = self.position * (cells - 1) // total
        signs = ["━"] * here + ["─"] * (cells - here)
        for each in self.timeline.improvements:
            signs[each * (cells - 1) // total] = "★"
        line = Text.assemble(
            ("".join(signs[:here]), look.ACCENT), ("●", look.KEY), ("".join(signs[here + 1 :]), look.FAINT)
        )
        said = look.prompt(look.sentence(narrate(self.state.last.event, self.state)))
        said.truncate(width, overflow="ellipsis")
        return [Text.assemble(head, line, tail), host(self).message or said]

    def jump(self, position: int) -> None:
        self.playing = False
        self._go(position)

    def _go(self, position: int) -> None:
        self.session.state, self._ticked = self.timeline.at(position), time.monotonic()
        self.playing &= position < len(self.timeline.records)
        self.show()

    def _toggle(self) -> None:
        self.playing = not self.playing
        self._go(1 if self.position == len(self.timeline.records) else self.position)

    def _play(self) -> None:
        if not (self.playing and self.is_active):
            self._ticked = time.monotonic()
            return
        records, position = self.timeline.records, self.position
        spare = (time.monotonic() - self._ticked) * _SPEEDS[self._speed]
        while position < len(records):
            spare -= min(max(records[position].time - records[position - 1].time, _PAUSES[0]), _PAUSES[1])
            if spare < 0:
                break
            position += 1
        if position != self.position:
            self._go(position)

    def _fork(self) -> None:
        def fork() -> None:
            folder = fork_run(self.session.name, self.timeline.records[: self.position])
            self.app.switch_screen(LiveScreen(folder))

        self.playing = False
        text = f"Start a new run from step {len(self.state.steps)}? It needs the model and the images."
        self.session.open(Question("Fork", text, {"y": ("fork and open it", fork)}))


class SetupScreen(KeyedScreen):
    """Reads a new run's images, creates the run and opens it.

    Args:
        settings: The new run's.
        name: By default, the data's name and a number.
        source: A run whose split and edits to the data carry over.
        carry_prompts: The prompts of `source` carry over too.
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
        carry_prompts: bool = True,
    ) -> None:
        super().__init__()
        self._settings, self._run_name, self._source = settings, name, source
        self._go, self._confirm, self._preset, self._refused = go, confirm, preset, refused
        self._prompts_from = source if carry_prompts else None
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
            folder = create_run(self._settings, self._selection, self._run_name, self._prompts_from)
        except UserError as error:
            self._refuse(error)
            return
        # The library's templates need no LLM, so the demo has results to look at while that downloads.
        first = [Go(auto=True, stages=() if self._preset else ("seeds",))] if self._go else []
        self.app.switch_screen(LiveScreen(folder, first))
