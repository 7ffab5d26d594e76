"""The run screen at any moment of a recorded history."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from ipo_tui.errors import UserError
from ipo_tui.run.catalogue import fork_run
from ipo_tui.run.fold import Timeline, following, preceding
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import Finding, Record
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.dialogs.sentences import SentencesDialog
from ipo_tui.ui.handlers.analysing import ANALYSES, is_about, recorded
from ipo_tui.ui.screens.live import LiveScreen
from ipo_tui.ui.screens.run import RunScreen
from ipo_tui.ui.widgets.key_bar import key_of

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64)
_PAUSES = 0.15, 1.0  # seconds between two records at speed 1: the real gap, held within these


class ReplayScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings("Replay"),
        *bindings("The selected prompt", through="recorded", only=(*ANALYSES, "sentences")),
    ]

    def __init__(self, name: str, records: Sequence[Record], playing: bool = True) -> None:
        self.timeline = Timeline(records)
        super().__init__(self.timeline.at(1))
        self.run_name, self.playing, self.speed = name, playing, SPEEDS.index(1)
        self._ticked = time.monotonic()

    @property
    def position(self) -> int:
        return self.state.last.seq

    def on_mount(self) -> None:
        self.set_interval(0.05, self._play)
        self.go(1)

    def go(self, position: int) -> None:
        self.state = self.timeline.at(max(1, min(position, len(self.timeline.records))))
        self.playing &= self.position < len(self.timeline.records)
        self._ticked = time.monotonic()
        self.show_panes()
        self.header.show(f"{self.run_name} (replay)", self.state, self.state.run.status)
        self._show_status()

    def jump(self, position: int | None, otherwise: str = "") -> None:
        self.playing = False
        self.go(position or self.position)
        if position is None and otherwise:
            look.tell(self, otherwise)

    def action_play(self) -> None:
        self.playing = not self.playing
        self.go(1 if self.position == len(self.timeline.records) else self.position)

    def action_next_step(self) -> None:
        self.jump(following(self.timeline.step_ends, self.position))

    def action_previous_step(self) -> None:
        self.jump(preceding(self.timeline.step_ends, self.position))

    def action_next_improvement(self) -> None:
        self.jump(
            following(self.timeline.improvements, self.position), "The best does not improve after this."
        )

    def action_previous_improvement(self) -> None:
        self.jump(preceding(self.timeline.improvements, self.position), "There is no earlier improvement.")

    def action_next_record(self) -> None:
        self.jump(self.position + 1)

    def action_previous_record(self) -> None:
        self.jump(self.position - 1)

    def action_first(self) -> None:
        self.jump(1)

    def action_last(self) -> None:
        self.jump(len(self.timeline.records))

    def action_faster(self) -> None:
        self.speed = min(self.speed + 1, len(SPEEDS) - 1)
        self._show_status()

    def action_slower(self) -> None:
        self.speed = max(self.speed - 1, 0)
        self._show_status()

    def action_fork(self) -> None:
        def fork() -> None:
            try:
                folder = fork_run(self.run_name, self.timeline.records[: self.position])
                self.app.switch_screen(LiveScreen(folder))
            except UserError as error:
                look.tell(self, str(error), error=True)

        self.jump(None)
        text = f"Start a new run from step {len(self.state.steps)}? It needs the model and the images."
        self.app.push_screen(Question("Fork", text, {"y": ("fork and open it", fork)}))

    def action_recorded(self, id_: str) -> None:
        """The latest such analysis of the selected prompt in the whole history, or else of any prompt."""
        candidate = self.selected()
        if id_ == "sentences":
            if candidate:
                self.app.push_screen(SentencesDialog(self.state, candidate))
            return
        found = [each for each in self.timeline.records if isinstance(each.event, ANALYSES[id_].record)]
        own = [each for each in found if candidate and is_about(each.event, candidate.prompt_set)]
        if not found:
            fork = key_of(self, "fork")
            look.tell(self, f"This run recorded no such analysis. {fork} forks it, to make one.")
            return
        record = (own or found)[-1]
        self.app.push_screen(recorded(self.timeline.at(record.seq), None, record))
        if not own and id_ != "audit":
            look.tell(self, f"None is recorded for that prompt. This one is from step {record.step}.")

    def action_leave(self) -> None:
        self.go_back()

    def _play(self) -> None:
        if not (self.playing and self.is_active):
            self._ticked = time.monotonic()
            return
        records, position = self.timeline.records, self.position
        spare = (time.monotonic() - self._ticked) * SPEEDS[self.speed]
        while position < len(records):
            spare -= min(max(records[position].time - records[position - 1].time, _PAUSES[0]), _PAUSES[1])
            if spare < 0:
                break
            position += 1
        if position != self.position:
            self.go(position)

    def _show_status(self) -> None:
        event, total = self.state.last.event, len(self.timeline.records)
        mode = f"{'▶' if self.playing else '‖'} {SPEEDS[self.speed]}× {self.position}/{total} "
        hint = f"[{key_of(self, 'findings')} opens it] " if isinstance(event, Finding) else ""
        text = Text.assemble((mode, look.WARN), (hint, "bold"), look.prompt(narrate(event, self.state)))
        text.truncate(max(self.app.size.width - 2, 20), overflow="ellipsis")
        self.status_line.show(text)
