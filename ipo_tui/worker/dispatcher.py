"""Hands each command and query to its handler, in the lane that suits it."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ipo_tui.analysis.audit import Audit
from ipo_tui.analysis.evaluation import Evaluate, Evaluated
from ipo_tui.analysis.registry import Analysis
from ipo_tui.errors import OutOfMemory, UserError, memory_advice
from ipo_tui.llm.specs import redact
from ipo_tui.run import commands as c
from ipo_tui.run.database import RunDatabase
from ipo_tui.run.link import ANSWER
from ipo_tui.run.records import Event, RunStatus, StagesQueued, StatusChanged
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Action
from ipo_tui.search.intake import Scorers
from ipo_tui.search.replies import replied
from ipo_tui.search.stop_rules import why_over_budget
from ipo_tui.search.strategy import Search, accept_the_rest
from ipo_tui.settings import is_service
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.curation import Curation
from ipo_tui.worker.estimating import update
from ipo_tui.worker.inquiries import Inquiries
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.lanes import Job, Lane, Lanes
from ipo_tui.worker.models import Loaded, Models


class Dispatcher:
    def __init__(self, database: RunDatabase, loaded: Loaded | None = None) -> None:
        self.journal = StoredJournal(database)
        self.lanes = Lanes(lambda: not self.models.thread_safe)
        self.models = Models(self.journal, self.lanes.progress, loaded)
        self._quitting = self._stale = False
        self._database = database
        self._curation = Curation(self.journal, self.models)
        self._inquiries = Inquiries(self.journal, self.models, self.lanes.progress)
        self._search = Search(
            self.journal, self.models.sources, self._scorers, self.lanes.progress, self._moved
        )
        self._tickets: dict[str, int] = {}

    @property
    def cleared(self) -> bool:
        """Due to leave, and done with what a person had submitted."""
        busy = any(lane.busy for lane in self.lanes.all if lane is not self.lanes.search)
        return (self._quitting or self._stale) and not busy

    def prepare(self) -> None:
        """Load the model and fit the first classifier.

        A run that has embedded nothing first checks an LLM that the user named. `auto` is settled afterwards.
        """

        def work() -> None:
            state = self.journal.state()
            if state.context is None and state.settings.llm != "auto":
                self.models.check_language_models()
            self._update()
            if state.settings.llm == "auto":
                self.models.choose_llm()
                self.models.check_language_models()
            self.journal.append(_recovered)

        self._add(
            self.lanes.interactive, work, partial(self._halt, RunStatus.FAILED), lambda: not self._quitting
        )

    def move(self) -> None:
        self.prepare()
        failed = partial(self._halt, RunStatus.PAUSED)
        self._add(self.lanes.search, self._search.move, failed, self._move_wanted)

    def command(self, id_: int, command: c.Command) -> None:
        """Going and pausing take effect at once; the rest keep their order."""
        self._quitting = isinstance(command, c.Quit)
        if isinstance(command, c.Go):
            self._stale = False
            self.journal.settle(id_, partial(_go, command))
        elif isinstance(command, c.Pause | c.Quit):
            self.journal.settle(id_, lambda _: [StatusChanged(RunStatus.PAUSED)] * self.journal.running)
        elif isinstance(command, Analysis | c.Shorten | c.Refit | c.Update):  # no change to take back
            work, refuse = partial(self._prepare_for, id_, command), partial(self._refuse, id_)
            self._add(self.lanes.interactive, work, refuse, lambda: not self._database.is_withdrawn(id_))
        else:
            self._add_for(id_, partial(self._serve, id_, command))

    def query(self, client: str, ticket: int, query: c.Query) -> None:
        self._tickets[client] = ticket
        reply = partial(self._database.put, ANSWER + client)
        self._add(
            self.lanes.interactive,
            partial(self._inquiries.answer, ticket, query, reply),
            lambda error: reply(c.Answer(ticket, problem=explain(error))),
            lambda: self._tickets[client] == ticket,
        )

    def _serve(self, id_: int, command: c.Command) -> None:
        match command:
            case c.Submit():
                self._curation.submit(id_, command)
            case c.Undo() | c.Redo():
                self._curation.undo(id_, isinstance(command, c.Redo))
            case c.Add(added, labelled):
                self._curation.act(id_, added)
                self._curation.act(id_, labelled)
            case c.Respond():
                self.journal.settle(id_, partial(replied, replace(command, text=redact(command.text))))
            case Evaluated():
                self.journal.settle(id_, [command])
            case _:
                assert isinstance(command, Action)
                self._curation.act(id_, command)

    def _prepare_for(self, id_: int, command: Analysis | c.Shorten | c.Refit | c.Update) -> None:
        if isinstance(command, c.Update):
            self._update()
            self.journal.settle(id_, [])
            return
        reconcile(self.journal, self.models)
        on_test = isinstance(command, Evaluate | Audit) or getattr(command, "split", "") == "test"
        work, refuse = partial(self._analyse, id_, command), partial(self._refuse, id_)
        lane = self.lanes.test if on_test else self.lanes.analysis
        self._add(lane, work, refuse, partial(self._still_wanted, id_))

    def _analyse(self, id_: int, request: Analysis | c.Shorten | c.Refit) -> None:
        if isinstance(request, c.Shorten):
            changed = self._inquiries.shortened(request.prompt_set)
            how, same = "shortened", "Every word helps, so nothing was removed."
        elif isinstance(request, c.Refit):
            changed = self._inquiries.refitted(request.prompt_set, self.lanes.progress)
            how, same = "weighed anew", "The weights are already the fitted ones."
        else:
            self.journal.settle(id_, [self._inquiries.analyse(request)])
            return
        if changed == request.prompt_set:
            self.journal.settle(id_, [], c.Ack(message=same))
        else:
            self._add_for(id_, partial(self._curation.submit, id_, c.Submit((changed,), request.parent, how)))

    def _update(self) -> None:
        update(self.journal, self.models, self.lanes.progress)

    def _moved(self) -> None:
        self._add(self.lanes.interactive, self._update, partial(self._halt, RunStatus.PAUSED))
        self.lanes.progress("Estimating")  # waits for that

    def _add_for(self, id_: int, work: Callable[[], None]) -> None:
        """A command and the refit that it causes are recorded together, or not at all."""

        def with_update() -> None:
            before = _fitted_to(self.journal.state())
            work()
            if _fitted_to(self.journal.state()) != before:
                self._update()

        self._add(
            self.lanes.interactive,
            partial(self.journal.atomically, with_update),
            partial(self._refuse, id_),
            lambda: not self._database.is_withdrawn(id_),
        )

    def _move_wanted(self) -> bool:
        """A pause takes effect at once, but a reply that is paid for is still stored when it comes."""
        return self.journal.running or self.models.paid_reply_due

    def _still_wanted(self, id_: int) -> bool:
        if quitting := self._quitting:
            self.journal.settle(id_, [], c.Ack(error="The run was stopped before this was done."))
        return not quitting and not self._database.is_withdrawn(id_)

    def _scorers(self) -> Scorers:
        self.lanes.progress("Scoring")
        return self.models.scoring().scorers

    def _refuse(self, id_: int, error: Exception) -> None:
        self.journal.settle(id_, [], c.Ack(error=explain(error)))

    def _halt(self, status: RunStatus, error: Exception) -> None:
        state, mendable = self.journal.state(), isinstance(error, UserError)
        spent = mendable and str(error) == why_over_budget(state)
        status = status if mendable else RunStatus.FAILED
        if isinstance(error, OutOfMemory):
            status, self._stale = RunStatus.PAUSED, True  # a worker that leaves frees all that it holds
        self.journal.append([StatusChanged(status, explain(error), mendable=mendable and not spent)])
        # A key or an address is mended in the person's shell, whose environment only a new worker gets.
        if not spent and any(map(is_service, (state.settings.llm, state.captioner))):
            self._stale = True

    @staticmethod
    def _add(
        lane: Lane,
        work: Callable[[], None],
        failed: Callable[[Exception], None],
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        def guarded() -> None:
            try:
                with memory_advice():
                    work()
            except Exception as error:
                failed(error)

        lane.add(Job(guarded, wanted))


def explain(error: Exception) -> str:
    """One line for the person. What they cannot mend also goes to the log, with its traceback."""
    if isinstance(error, UserError):
        return redact(str(error))
    print(redact("".join(traceback.format_exception(error))), file=sys.stderr, flush=True)
    return redact(f"{type(error).__name__}: {error}").splitlines()[0]


def _fitted_to(state: RunState) -> tuple[object, ...]:
    return state.best, state.classes, state.steering.edits, state.uses_examples


def _recovered(state: RunState) -> list[Event]:
    return [StatusChanged(RunStatus.PAUSED)] if state.run.status is RunStatus.FAILED else []


def _go(go: c.Go, state: RunState) -> list[Event]:
    if state.run.status is RunStatus.RUNNING and not go.stages and go.auto <= state.run.auto:
        return []
    events = [] if go.stages else accept_the_rest(state)
    if list(go.stages) != state.queue:
        events.append(StagesQueued(go.stages))
    return [*events, StatusChanged(RunStatus.RUNNING, auto=go.auto)]
