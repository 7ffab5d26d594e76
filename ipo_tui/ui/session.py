"""What handlers and dialogs share of a live run: its state, and a way to ask its worker."""

from collections.abc import Callable, Sequence

from textual.screen import Screen

from ipo_tui.data.edits import DataEdit
from ipo_tui.errors import UserError
from ipo_tui.prompts.figures import progress_text
from ipo_tui.run.commands import Ack, Add, Answer, Command, Heartbeat, Query, Update
from ipo_tui.run.creation import what_is_sent
from ipo_tui.run.link import Link
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.look import tell

Then = Callable[[Ack], None]


class Session:
    def __init__(self, screen: Screen[None], link: Link) -> None:
        self.screen, self.link = screen, link
        self.selected: Callable[[], Candidate | None] = lambda: None
        self.marked: Candidate | None = None
        self.heartbeat: Heartbeat | None = None
        self._agreed: set[str] = set()
        self._waiting: dict[int, Then] = {}
        self._unasked: Answer | None = None  # why the latest query could not be sent
        self._edits: set[int] = set()  # of the commands sent: edits to the data, which refit

    @property
    def refitting(self) -> bool:
        """The data was edited, and the state's result and estimate are still those from before."""
        return not self._edits.isdisjoint(self._waiting)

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

    def send(self, command: Command, then: Then | None = None) -> None:
        try:
            self._waiting[id_ := self.link.database.send(command)] = then or self.report
        except UserError as error:  # such as a full disk
            (then or self.report)(Ack(error=str(error)))
        else:
            self._edits |= {id_} if isinstance(command, DataEdit | Add | Update) else set()
            self.link.death = None  # asking for something is asking for a worker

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

    def query(self, query: Query) -> None:
        self._unasked = None
        try:
            self.link.query(query)
        except UserError as error:
            self._unasked = Answer(0, problem=str(error))

    def answer(self) -> Answer | None:
        return self._unasked or self.link.answer()

    def report(self, ack: Ack) -> None:
        if text := ack.error or ack.message:
            tell(self.screen, text[0].upper() + text[1:], error=bool(ack.error))

    def poll(self) -> None:
        self.link.supervise_worker()
        acks = {id_: ack for id_ in self._waiting if (ack := self.link.database.ack(id_))}
        self.link.follow()  # after the acknowledgements, so that their records are in the state
        self.heartbeat = self.link.heartbeat()
        for id_, ack in acks.items():
            self._waiting.pop(id_)(ack)
