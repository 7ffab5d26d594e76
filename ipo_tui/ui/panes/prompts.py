"""The two lists of prompts: the latest candidates, and the memory."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from ipo_tui.prompts.figures import SHORT_NAMES
from ipo_tui.run.records import REFIT_ORIGIN, PromptStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.ui import look
from ipo_tui.ui.actions import bindings
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.set_names import set_line
from ipo_tui.ui.widgets.rows import Rows

ORDERS = ("rank", "loss", "newest", "shortest")


class PromptList(Rows[Candidate]):
    state: RunState

    def __init__(self, empty: str) -> None:
        super().__init__(self.row, empty)
        self.add_class("pane")
        self.marked: int | None = None

    def row(self, candidate: Candidate) -> Text:
        raise NotImplementedError

    def _columns(self) -> str:
        metric = SHORT_NAMES[self.state.created.settings.metric].replace("bal", "balanced")
        val = f"{metric} on {len(self.state.selection.val)} val, " if self.state.selection.val else ""
        return f"{metric}, {val}loss on {len(self.state.selection.train)} train"

    def _figures(self, candidate: Candidate) -> str:
        state = self.state
        score = state.current_scores.get(candidate.id)
        return look.figures(score, state.created.settings.metric, bool(state.selection.val))

    def _prompt(self, candidate: Candidate) -> Text:
        state, tags = self.state, Text()
        for tag, applies in (("★", candidate is state.best), ("pin", candidate.id in state.steering.pins)):
            tags.append(f"{tag} " * applies, look.WARN)
        tags.append("A " * (candidate.id == self.marked), f"bold {look.WARN}")
        standing = state.status_of(candidate) in (PromptStatus.ACCEPTED, PromptStatus.PENDING)
        return tags + set_line(state, candidate, "" if standing else look.DIM)

    def _keep(self, candidates: Sequence[Candidate]) -> None:
        """The cursor stays on its prompt while the list changes around it."""
        held = self.current
        rows = (row for row, each in enumerate(candidates) if held and each.id == held.id)
        self.fill(candidates, next(rows, None))


class CandidatesPane(PromptList):
    def __init__(self) -> None:
        super().__init__("Nothing yet.")
        self._best: Candidate | None = None

    def show(self, state: RunState) -> None:
        self.state = state
        # A step's list takes over with its first candidate, so that the last one stays while the LLM writes.
        step = next((each for each in reversed(state.steps) if each.candidates or each.ended), None)
        since = step.seq if step else 0
        latest = [each for each in state.candidates.values() if each.id > since]
        latest = [each for each in latest if each.origin != REFIT_ORIGIN or each.id in state.current_scores]
        known = self.items[-1].id if self.items else 0
        new = [row for row, each in enumerate(latest) if each.id > known]
        reviewing = self.current in latest and self.current and state.status_of(self.current) == "pending"
        if new and not reviewing:
            waiting = [row for row in new if state.status_of(latest[row]) is PromptStatus.PENDING]
            self.fill(latest, new[-1])  # scrolls the new ones into view
            self.go(waiting[0] if waiting else new[-1])
        elif (
            self.current
            and state.is_undone(self.current)
            and state.best in latest
            and self._best != state.best
        ):
            self.fill(latest, latest.index(state.best))  # or the next key would act on the undone edit
        else:
            self._keep(latest)
        self._best = state.best
        self.border_title = Text(f"2 Candidates · step {step.number if step else 0}")
        self.border_subtitle = Text(self._columns())

    def to_next_pending(self) -> None:
        order = [*range(self.cursor + 1, len(self.items)), *range(self.cursor)]
        pending = (row for row in order if self.state.status_of(self.items[row]) is PromptStatus.PENDING)
        self.go(next(pending, self.cursor))

    def row(self, candidate: Candidate) -> Text:
        proposal, status = candidate.proposal, self.state.status_of(candidate)
        if proposal.score:
            return Text.assemble(look.SIGNS[status], self._figures(candidate), "  ", self._prompt(candidate))
        reason = "duplicate" if status is PromptStatus.DUPLICATE else proposal.reason or ""
        width = len(self._figures(candidate))
        label = Text(f" {look.line(reason).plain}".ljust(width), look.SIGNS[status][1])
        return Text.assemble(look.SIGNS[status], label, "  ", self._prompt(candidate))


class MemoryPane(PromptList):
    BINDINGS: ClassVar[list[BindingType]] = bindings("The memory")
    FOOTER = ("edit", "occlude", "mistakes", "compare", "pin", "filter", "sort")

    def __init__(self) -> None:
        super().__init__("No prompt to show.")
        self.order, self.wanted = ORDERS[0], ""
        self._origin_width = 0

    def show(self, state: RunState) -> None:
        self.state = state
        scores = state.current_scores
        rows = filtered(state, self.wanted)
        keys: dict[str, Callable[[Candidate], float]] = {
            "loss": lambda each: scores[each.id].loss if each.id in scores else float("inf"),
            "newest": lambda each: -each.id,
            "shortest": lambda each: sum(map(len, each.prompt_set.parts)),
        }
        rows = sorted(rows, key=keys[self.order]) if self.order in keys else rows
        self._origin_width = max(map(len, {each.origin for each in rows}), default=0)
        if self.cursor:
            self._keep(rows)
        else:
            self.fill(rows)
        view = [f"3 Memory · {len(rows):,}", *[f"by {self.order}"] * (self.order != ORDERS[0])]
        self.border_title = look.line(" · ".join(view + [f"/{self.wanted}"] * bool(self.wanted)))
        self.border_subtitle = Text(self._columns())

    def row(self, candidate: Candidate) -> Text:
        sign = look.SIGNS[self.state.status_of(candidate)]
        origin = look.cut(candidate.origin, self._origin_width, look.DIM)
        return Text.assemble(sign, self._figures(candidate), " ", origin, " ", self._prompt(candidate))

    def action_sort(self) -> None:
        self.order, self.cursor = ORDERS[(ORDERS.index(self.order) + 1) % len(ORDERS)], 0
        self.show(self.state)

    def action_filter(self) -> None:
        def apply(values: dict[str, str]) -> None:
            self.wanted, self.cursor = values["filter"].strip(), 0
            self.show(self.state)

        hint = "Words, and origin:human, step:3, status:rejected or status:any. Empty shows the whole memory."
        self.app.push_screen(FieldsDialog("Filter the memory", {"filter": self.wanted}, apply, hint))


def filtered(state: RunState, wanted: str) -> list[Candidate]:
    """The memory, best first; `status:` reaches the prompts outside it too."""
    terms = wanted.lower().split()
    rows = state.memory.copy()  # the fold adds to its own
    if any(term.startswith("status:") for term in terms):
        inside = {each.id for each in rows}
        rows = rows + [each for each in state.candidates.values() if each.id not in inside]
    for term in terms:
        field, _, value = term.partition(":")
        if field == "status":
            rows = [each for each in rows if value == "any" or state.status_of(each).startswith(value)]
        elif field == "origin":
            rows = [each for each in rows if each.origin.startswith(value)]
        elif field == "step" and value:
            rows = [each for each in rows if str(each.step) == value]
        else:
            rows = [each for each in rows if term in " ".join(each.prompt_set.parts).lower()]
    return rows
