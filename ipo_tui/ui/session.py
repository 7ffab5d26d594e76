"""What handlers and dialogs share of a live run: its state, and a way to ask its worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from textual.screen import Screen

from ipo_tui.api import Run
from ipo_tui.errors import UserError
from ipo_tui.operations.base import Operation
from ipo_tui.operations.context import Changed
from ipo_tui.operations.data import Add, Exclude, Label
from ipo_tui.operations.history import Update
from ipo_tui.prompts.figures import progress_text
from ipo_tui.run.creation import what_is_sent
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.look import tell
from ipo_tui.worker.server import Heartbeat


@dataclass(frozen=True)
class Ended:
    """How an operation ended."""

    result: Any = None
    error: str | None = None

    @property
    def message(self) -> str | None:
        return self.result.message if isinstance(self.result, Changed) else None

    @property
    def records(self) -> tuple[int, ...]:
        return self.result.records if isinstance(self.result, Changed) else ()


Then = Callable[[Ended], None]


class Session:
    def __init__(self, screen: Screen[None], run: Run) -> None:
        self.screen, self.run, self.link = screen, run, run.link
        self.selected: Callable[[], Candidate | None] = lambda: None
        self.marked: Candidate | None = None
        self.heartbeat: Heartbeat | None = None
        self._agreed: set[str] = set()
        self._answer: Ended | None = None
        self._asked: object = None

    @property
    def refitting(self) -> bool:
        """The data was edited, and the state's result and estimate are still those from before."""
        return any(isinstance(each, Label | Exclude | Add | Update) for each in self.link.waiting)

    @property
    def state(self) -> RunState:
        return self.link.state

    @property
    def candidate(self) -> Candidate:
        if (candidate := self.selected()) is None:
            raise UserError("No prompt is selected.")
        return candidate

    @property
    def scored_candidate(self) -> Candidate:
        proposal = self.candidate.proposal
        if proposal.score is None:
            raise UserError(f"That prompt is {proposal.status}: {proposal.reason}. You can edit it.")
        return self.candidate

    @property
    def doing(self) -> str:
        if self.link.death:
            return f"The worker died: {self.link.death}."
        if beat := self.heartbeat:
            text = progress_text(beat.doing, beat.done, beat.total)
            return f"{text[:1].upper()}{text[1:]}…" if beat.doing else ""
        return "Starting the worker…" if self.link.starting else ""

    def send(self, operation: Operation[Any], then: Then | None = None) -> None:
        ended = then or self.report
        try:
            self.run.do(
                operation, lambda result: ended(Ended(result)), lambda error: ended(Ended(error=str(error)))
            )
        except UserError as error:
            ended(Ended(error=str(error)))

    def once_agreed(self, sent: Sequence[str], then: Callable[[], None]) -> None:
        """Asks first, if `sent` names something leaving the machine that the person has not been told of."""

        def agree() -> None:
            self._agreed.update(sent)
            then()

        if self._agreed.issuperset(set(sent) - set(what_is_sent(self.state.settings))):
            then()
        else:
            answers = {"y": ("go on", agree)}
            self.screen.app.push_screen(Question("This leaves the machine", "\n".join(sent), answers))

    def query(self, preview: Operation[Any]) -> None:
        def answered(ended: Ended) -> None:
            if self._asked is preview:
                self._answer = ended

        self._asked, self._answer = preview, None
        self.send(preview, answered)

    def answer(self) -> Ended | None:
        """To the latest query."""
        return self._answer

    def report(self, ack: Ended) -> None:
        if text := ack.error or ack.message:
            tell(self.screen, text[0].upper() + text[1:], error=bool(ack.error))

    def poll(self) -> None:
        self.link.poll()
        self.heartbeat = self.link.heartbeat()
