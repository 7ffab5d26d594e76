"""What the dialogs of analyses share: ask the worker, wait visibly, then show the finding."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from ipo_tui.operations.analyses import Compare, FindMistakes, Occlude
from ipo_tui.operations.base import Analysis, Operation
from ipo_tui.operations.context import Changed
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import Finding
from ipo_tui.run.state import RunState
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.base import Dialog
from ipo_tui.ui.session import Ended, Session

F = TypeVar("F", bound=Finding)
_BySide = Occlude | FindMistakes | Compare


class FindingDialog(Dialog, Generic[F]):
    """Opens on a request to a live run, or on a recorded finding, which needs no session."""

    BINDINGS: ClassVar[list[BindingType]] = bindings("Split")
    HEADING: ClassVar[str]
    LIVE: ClassVar[tuple[str, ...]] = ()  # the actions that need a worker

    def __init__(
        self, state: RunState, session: Session | None, subject: F | Analysis[Finding] | None
    ) -> None:
        super().__init__(self.HEADING)
        self.box.add_class("large")
        self.state, self.session = state, session
        self.finding: F | None = None
        self.request: Analysis[Finding] | None = None
        self.waiting = False
        self._subject = subject
        self._message = Static(classes="status")
        self._message.display = False

    @staticmethod
    def arguments(session: Session) -> tuple[Any, ...]:
        """For its command, when its key is pressed."""
        return (session.scored_candidate.prompt_set,)

    def parts(self) -> ComposeResult:
        raise NotImplementedError

    def present(self, finding: F) -> None:
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield from self.parts()
        yield self._message

    def on_mount(self) -> None:
        if isinstance(self._subject, Analysis):
            self.ask(self._subject)
        elif self._subject:
            self._arrived(self._subject)
        self.set_interval(0.1, self._tick)

    def ask(self, request: Analysis[Finding]) -> None:
        self.request = request
        self.send(request, lambda _: None)

    def send(self, command: Operation[Any], then: Callable[[Ended], None]) -> None:
        session = self.session
        assert session

        def served(ack: Ended) -> None:
            self.waiting = False
            found = [ack.result] if isinstance(ack.result, Finding) else []
            if not self.is_attached:
                done = (
                    f"Done: {narrate(found[0], session.state)}. It is among the analyses." if found else None
                )
                session.report(replace(ack, result=Changed(done or ack.message)))
                return
            self._say(ack.error or ack.message or "", look.BAD if ack.error else look.DIM)
            if found:
                self._arrived(cast(F, found[0]))
            if not ack.error:
                then(ack)

        self.waiting = True
        session.send(command, served)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "split":
            return bool(self.state.selection.val and isinstance(self.request, _BySide))
        return (self.session is not None or action not in self.LIVE) and super().check_action(
            action, parameters
        )

    def action_split(self) -> None:
        if isinstance(self.request, _BySide) and not self.waiting:
            self.ask(replace(self.request, split="val" if self.request.split == "train" else "train"))

    def _arrived(self, finding: F) -> None:
        self.finding = finding
        self.present(finding)
        self.refresh_bindings()

    def _tick(self) -> None:
        if self.waiting and self.session:
            doing = self.session.doing or "Working…"
            self._say(f"{doing} You can close this; it goes on.", look.WARN)

    def _say(self, text: str, style: str) -> None:
        self._message.display = bool(text)
        self._message.update(look.line(text, style))
