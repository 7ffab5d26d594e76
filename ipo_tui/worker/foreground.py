"""Drive a run from a command line: through its worker if it has one, or else in this process."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.run.commands import Ack, Answer, Command, Pause, Query
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.link import Link
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.worker.models import Loaded
from ipo_tui.worker.server import Worker


@dataclass(frozen=True)
class Driven:
    state: RunState
    acks: tuple[Ack, ...]
    answer: Answer | None = None

    @property
    def submitted(self) -> list[Candidate]:
        """The candidates that the commands made."""
        known = self.state.candidates
        return [known[id_] for ack in self.acks for id_ in ack.records if id_ in known]

    def raise_refusal(self) -> None:
        for ack in self.acks:
            if ack.error:
                raise UserError(ack.error)


def drive(
    folder: RunFolder,
    commands: Sequence[Command],
    searching: bool = False,
    progress: Progress = silent,
    changed: Callable[[RunState], None] = lambda state: None,
    loaded: Loaded | None = None,
    note: Callable[[str], None] | None = None,
    query: Query | None = None,
) -> Driven:
    """Return when the commands are served and, with `searching`, when the run has stopped.

    The model's notices go to `note`, or else to `progress`.
    """
    with closing(Link(folder)) as link, ExitStack() as stack:
        link.database.wait_for_commands()
        sent = [link.database.send(command) for command in commands]
        if query:
            link.query(query)
        worker: Worker | None = None
        told: set[str] = set()
        try:
            while True:
                if worker is None and not folder.locked and (lock := folder.lock()):
                    stack.enter_context(lock)
                    worker = stack.enter_context(Worker(folder, searching, loaded))
                if worker:
                    worker.turn()
                else:
                    time.sleep(0.05)
                acks = [link.database.ack(id_) for id_ in sent]
                if link.follow():
                    changed(link.state)
                beat = link.heartbeat()
                notices = worker.dispatcher.models.notices if worker else beat.notices if beat else ()
                for notice in set(notices) - told:
                    told.add(notice)
                    (note or progress)(notice)
                if beat and beat.doing:
                    progress(beat.doing, beat.done, beat.total)
                running = searching and link.state.run.status is RunStatus.RUNNING
                answered = not query or bool((answer := link.answer()) and answer.complete)
                if (
                    all(acks)
                    and answered
                    and not running
                    and not (worker and worker.dispatcher.lanes.interactive.busy)
                ):
                    break
        except KeyboardInterrupt:
            link.database.withdraw(sent)
            if worker and searching:
                link.database.send(Pause())
                worker.turn()
            raise
        stack.close()
        link.follow()
        return Driven(link.state, tuple(filter(None, acks)), link.answer() if query else None)
