"""What the tabs and dialogs share of a run: its state, what follows from that, and a way to its worker."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar, cast

from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget

from ipo_tui.analysis.audit import Audited, Duplicate, Suspect
from ipo_tui.analysis.evaluation import Figures
from ipo_tui.api import Run
from ipo_tui.data.edits import Added, sides_by_path
from ipo_tui.data.selection import UNLABELLED, Sample, Selection
from ipo_tui.data.summary import as_mended
from ipo_tui.data.tags import label_text
from ipo_tui.errors import UserError
from ipo_tui.operations.analyses import ListOutcomes
from ipo_tui.operations.base import Change, Operation, Output, Preview
from ipo_tui.operations.context import Changed
from ipo_tui.prompts.figures import progress_text
from ipo_tui.prompts.scores import Estimated, Outcome
from ipo_tui.prompts.sets import BETWEEN_TAGS, ClassName
from ipo_tui.run.records import PromptStatus, RunStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import evaluations, shortcut_warnings
from ipo_tui.search.strategy import next_move
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Keymap
from ipo_tui.ui.dialogs import host, tell
from ipo_tui.ui.widgets import Rows
from ipo_tui.worker.server import Heartbeat

R = TypeVar("R")
SURE = 0.8  # from this probability of another class, a label is said to look wrong
UNLIKE_THE_PAPER = "Unlike the paper: "
_SETTLE = 0.12  # seconds for which a preview must stay wanted before the worker is asked
_KEPT_PREVIEWS = 64


class Facts:
    """What follows from one state of a run. Each is worked out once, so a cursor move costs none of them."""

    def __init__(self, state: RunState) -> None:
        self.state, self.seq = state, state.last.seq
        self.settings, self.best, self.classes = state.settings, state.best, state.classes
        self.kind = state.kind
        self._figures: dict[int, Figures | None] = {}

    @cached_property
    def pending(self) -> list[Candidate]:
        return self.state.having(PromptStatus.PENDING)

    @cached_property
    def estimated(self) -> Estimated | None:
        """None too while the estimate names a class that an undo has just taken away."""
        found, count = self.state.estimated, len(self.base)
        if not found:
            return None
        named = len(found.tags) or max((max(x.truth, x.predicted) + 1 for x in found.outcomes), default=0)
        return found if named <= count else None

    @cached_property
    def has_examples(self) -> bool:
        return self.state.examples is not None

    @cached_property
    def base(self) -> tuple[ClassName, ...]:
        return self.state.base_classes

    @cached_property
    def novel(self) -> set[str]:
        """The labels of the novel classes."""
        return {self.classes[index].label for index in self.state.selection.novel}

    @cached_property
    def undescribed(self) -> int:
        """How many base classes have neither a sentence in the result nor a description."""
        said = {each.label for each in self.best.prompt_set.sentences} if self.best else set()
        return sum(not each.descriptions and each.label not in said for each in self.base)

    @cached_property
    def sides(self) -> dict[str, tuple[str, Sample]]:
        return sides_by_path(self.state.selection)

    @cached_property
    def held_out(self) -> dict[str, Outcome]:
        """By path."""
        return {each.path: each for each in self.estimated.outcomes} if self.estimated else {}

    @cached_property
    def tested(self) -> dict[str, Figures]:
        """The latest test figures, by the prompt set's key. None are from before the data last changed."""
        return {row.key: row for each in reversed(evaluations(self.state)) for row in each.rows}

    @property
    def result_is_tested(self) -> bool:
        return bool(self.best and self.figures_of(self.best))

    @cached_property
    def selection(self) -> Selection:
        """With counts and warnings that follow the edits."""
        return (
            as_mended(self.state.selection, self.settings)
            if self.state.steering.edits
            else self.state.selection
        )

    @cached_property
    def warnings(self) -> list[str]:
        """Of the data, and of shortcuts in it. How the run departs from the paper is no warning."""
        own = [each for each in self.selection.warnings if not each.startswith(UNLIKE_THE_PAPER)]
        return own + shortcut_warnings(self.state)

    @cached_property
    def audit(self) -> Audited | None:
        """The latest one, unless images were added after it."""
        added = max((seq for seq, each in self.state.actions.items() if isinstance(each, Added)), default=0)
        found = (each.event for each in reversed(self.state.findings) if each.seq > added)
        return next((each for each in found if isinstance(each, Audited)), None)

    @cached_property
    def suspects(self) -> list[Suspect]:
        """Labels that a held-out prediction doubts and no person has checked, the most doubtful first.

        The estimate follows every edit, so it overrules the audit wherever it was made with examples.
        """
        fitted = self.best and self.best.prompt_set.centring
        judged = self.held_out if self.has_examples or (fitted and not self.audit) else {}
        # A tag is said from its threshold on, which doubts no label.
        judged = {path: each for path, each in judged.items() if not each.tags}
        found = [
            Suspect(x.path, self.base[x.truth].label, self.base[x.predicted].label, x.confidence)
            for x in judged.values()
            if not x.correct
        ]
        found += [
            x for x in (self.audit.labels if self.audit else ()) if x.score > 0.5 and x.path not in judged
        ]
        checked = set(self.state.selection.corrected)
        standing = (x for x in found if x.path not in checked and self.side_of(x.path) in ("train", "val"))
        return sorted(standing, key=lambda each: -each.score)

    @cached_property
    def wrong_labels(self) -> int:
        return sum(each.score >= SURE for each in self.suspects)

    @cached_property
    def duplicates(self) -> list[Duplicate]:
        """The pairs of which both copies are still in the run."""
        pairs = self.audit.duplicates if self.audit else ()
        return [each for each in pairs if not {None, "excluded"} & set(map(self.side_of, each.paths))]

    @cached_property
    def unlabelled(self) -> int:
        return len(self.state.selection.unlabelled) + len(self.state.selection.to_review)

    @cached_property
    def next_move(self) -> str | None:
        return next_move(self.state)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {each.label: each.name for each in self.classes}

    def figures_of(self, candidate: Candidate) -> Figures | None:
        """A candidate's test figures."""
        if candidate.id not in self._figures:
            key = self.state.completed(candidate.prompt_set).key if self.tested else ""
            self._figures[candidate.id] = self.tested.get(key)
        return self._figures[candidate.id]

    def name(self, label: str) -> str:
        """The name of a class, or the names in a set of tags."""
        parts = [label] if label in self._names else label.split(BETWEEN_TAGS)
        return ", ".join(self._names.get(each, each) for each in parts)

    def side_of(self, path: str) -> str | None:
        return self.sides[path][0] if path in self.sides else None

    def class_of(self, path: str) -> ClassName | None:
        """In a run of tags, the image's set of them stands as one class."""
        if path in self.sides and (sample := self.sides[path][1]).tags:
            return ClassName(text := label_text(sample, self.classes), self.name(text))
        label = self.sides[path][1].label if path in self.sides else UNLABELLED
        return None if label == UNLABELLED else self.classes[label]


@dataclass
class _Wish:
    operation: Operation[Any]
    since: float
    sent: bool = False


class Session:
    """Without `run` it is a replay, whose screen sets `state`."""

    def __init__(self, screen: Screen[None], name: str, state: RunState, run: Run | None = None) -> None:
        self.screen, self.name, self.state, self.run = screen, name, state, run
        self.live = run is not None
        self.heartbeat: Heartbeat | None = None
        self.answers = 0  # how many operations have ended
        self.agreed: set[str] = set()  # what the user has allowed to leave the machine
        self._facts = Facts(state)
        self._previews: dict[tuple[Operation[Any], Hashable], Any] = {}
        self._wishes: dict[type, tuple[Hashable, _Wish]] = {}

    @property
    def facts(self) -> Facts:
        if self._facts.state is not self.state or self._facts.seq != self.state.last.seq:
            self._facts = Facts(self.state)
        return self._facts

    @property
    def keys(self) -> Keymap:
        return host(self.screen).keymap

    @property
    def waiting(self) -> list[Operation[Any]]:
        """The operations that have not ended, apart from previews."""
        return [x for x in self.run.link.waiting if not isinstance(x, Preview)] if self.run else []

    @property
    def changing(self) -> bool:
        return any(isinstance(each, Change) for each in self.waiting)

    @property
    def running(self) -> bool:
        return self.state.run.status is RunStatus.RUNNING and not (self.run and self.run.link.death)

    @property
    def idle(self) -> bool:
        """Whether a model is loaded and the search does not need it, so that a preview is free."""
        return bool(self.heartbeat and self.heartbeat.loaded) and not self.running

    @property
    def doing(self) -> str:
        """What the worker is at."""
        if self.run and self.run.link.death:
            return f"The worker died: {self.run.link.death}."
        if beat := self.heartbeat:
            return f"{look.sentence(progress_text(beat.doing, beat.done, beat.total))}…" if beat.doing else ""
        return "Starting the worker…" if self.run and self.run.link.starting else ""

    def say(self, message: str, error: bool = False) -> None:
        tell(self.screen, message, error)

    def open(self, dialog: Screen[None]) -> None:
        self.screen.app.push_screen(dialog)

    def do(
        self,
        operation: Operation[R],
        then: Callable[[R], object] | None = None,
        failed: Callable[[], object] = lambda: None,
    ) -> None:
        """Sends an operation. Its refusal is shown, and so is a change's message unless `then` is given."""

        def ended(result: R) -> None:
            self.answers += 1
            if then:
                then(result)
            elif isinstance(result, Changed) and result.message:
                self.say("\n".join([result.message, *result.notes]))

        def refused(error: UserError) -> None:
            self.answers += 1
            self.say(str(error), error=True)
            failed()

        assert self.run, "a replay offers no action that changes the run"
        self.run.do(operation, ended, refused)
        self.run.link.start_worker()  # now, since the screen may close before it polls again

    def withdraw(self, kind: type[Operation[Any]]) -> None:
        """Stops the waiting operations of a kind."""
        assert self.run
        self.run.link.withdraw(kind)
        self.say("Stopped.")

    def preview(
        self, operation: Preview[R] | Output[R], stamp: Hashable = None, ask: bool = True
    ) -> R | UserError | None:
        """The operation's result or refusal if it is known, and otherwise None.

        With `ask`, the worker is then asked soon, and the screen is drawn again when it answers. An answer is
        kept until the scores' context or `stamp` changes.
        """
        stamp = self.state.context_at, stamp
        if (known := self._previews.get((operation, stamp))) is not None:
            return cast(R | UserError, known)
        old_stamp, wish = self._wishes.get(type(operation), (None, None))
        if ask and self.run and not (wish and (wish.operation, old_stamp) == (operation, stamp)):
            self._wishes[type(operation)] = stamp, _Wish(operation, time.monotonic())
        return None

    def outcomes(self) -> tuple[tuple[Outcome, ...], bool]:
        """The result's outcomes, and whether they are of held-out images and not of fitted ones."""
        facts = self.facts
        if facts.estimated and facts.estimated.outcomes:
            return facts.estimated.outcomes, True
        if not (facts.best and facts.estimated and self.state.selection.train):
            return (), False
        found = self.preview(ListOutcomes(facts.best.prompt_set), self.state.edited_at, not self.running)
        return (found if isinstance(found, tuple) else ()), False

    def poll(self) -> None:
        """Reads new records and results, and asks for the previews that are due."""
        assert self.run
        self.run.link.poll()
        self.heartbeat = self.run.link.heartbeat()
        for stamp, wish in list(self._wishes.values()):
            if not wish.sent and time.monotonic() - wish.since >= _SETTLE:
                wish.sent, keep = True, partial(self._keep, wish, stamp)
                self.run.do(wish.operation, keep, keep)

    def _keep(self, wish: _Wish, stamp: Hashable, answer: object) -> None:
        self.answers += 1
        self._previews[wish.operation, stamp] = answer
        if self._wishes.get(type(wish.operation)) == (stamp, wish):
            del self._wishes[type(wish.operation)]
        if len(self._previews) > _KEPT_PREVIEWS:
            del self._previews[next(iter(self._previews))]


class Advice(NamedTuple):
    """Something to do next: as its own tab says it, and in a few words for the other tabs."""

    here: str
    elsewhere: str = ""


class RunTab(Widget):
    """One of the run screen's tabs. Its id is that of the action that goes to it."""

    def __init__(self, session: Session, id: str) -> None:
        super().__init__(id=id)
        self.session = session

    @property
    def home(self) -> Widget:
        """The widget that has the focus when the tab opens."""
        raise NotImplementedError

    def show(self) -> None:
        """Draws the run as it now is. It is called only while the tab is in view."""
        raise NotImplementedError

    def entered(self) -> None:
        """Called when the user comes to the tab."""

    def offers(self) -> Available:
        """The actions on the selection."""
        yield from ()

    def shortcuts(self) -> Available:
        """The palette's actions that lead here from any tab. The tab is opened before one runs."""
        yield from ()

    def advice(self) -> Advice | None:
        return None


class Section(Vertical):
    """The preview of one row of the Results tab's list."""

    def __init__(self, session: Session, title: str, *panes: Widget) -> None:
        super().__init__(*panes)
        for pane in (each for each in panes if isinstance(each, Rows)):
            pane.marks_cursor = False
        self.session, self.heading = session, title

    @property
    def home(self) -> Widget:
        return next(each for each in self.children if each.can_focus)

    def summary(self) -> str:
        """A few words for the list."""
        raise NotImplementedError

    def show(self) -> None:
        raise NotImplementedError

    def offers(self, inside: bool) -> Available:
        """`inside` says whether the focus is on the section, and not on the tab's list."""
        yield from ()
