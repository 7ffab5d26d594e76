"""What a running run does next: a step of the loop, a stage, or finish."""

from collections.abc import Callable
from contextlib import suppress

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import PicturesRefused, Progress, ReplyNeeded
from ipo_tui.run.records import (
    HUMAN_ORIGIN,
    Event,
    PromptStatus,
    RunStatus,
    StageEnded,
    StatusChanged,
    StepEnded,
)
from ipo_tui.run.state import Journal, RunState
from ipo_tui.run.steering import SEARCH, Judged
from ipo_tui.search.intake import Scorers
from ipo_tui.search.loop import take_step
from ipo_tui.search.meta_prompt import feedback
from ipo_tui.search.sources import Sources
from ipo_tui.search.stages import run_stage
from ipo_tui.search.stop_rules import why_barren, why_finished, why_over_budget
from ipo_tui.settings import STAGES

LOOP, FEEDBACK = "loop", "feedback"


def next_move(state: RunState) -> str | None:
    """The loop, a stage's name, or None when the strategy is done."""
    full = state.settings.strategy == "full"
    looping = FEEDBACK if full else LOOP
    if state.open_step and (state.open_step.answers or state.settings.has_loop):
        return FEEDBACK if state.queue[:1] == [FEEDBACK] else looping
    if state.queue:
        return state.queue[0]
    if full and "seeds" not in state.stages:
        # Descriptions gain more than templates, so the LLM writes them first.
        describing = state.settings.llm_describes and "sentences" not in state.stages
        return "sentences" if describing else "seeds"
    if not why_finished(state):
        return looping
    # After more steps, the stages that follow the loop are due again, each after the one before it.
    later, ended = STAGES[STAGES.index(FEEDBACK) + 1 :] if full else (), list(state.stages)
    for before, stage in zip(("seeds", *later), later, strict=False):
        if state.stages.get(stage) != state.steps_done or ended.index(stage) < ended.index(before):
            return stage
    return None


def accept_the_rest(state: RunState) -> list[Event]:
    pending = tuple(each.id for each in state.having(PromptStatus.PENDING) if each.origin != HUMAN_ORIGIN)
    return [Judged(accept=pending, follows=SEARCH)] if pending else []


class Search:
    def __init__(
        self,
        journal: Journal,
        sources: Sources,
        scorers: Callable[[], Scorers],
        progress: Progress,
        moved: Callable[[], None] = lambda: None,
    ) -> None:
        """`moved` is called after each move, before the run pauses or finishes."""
        self.journal, self.sources, self.scorers, self.progress = journal, sources, scorers, progress
        self._moved = moved

    def move(self) -> None:
        """Make one move of a running run, and pause or finish the run if that is due."""
        # A worker may have been killed between the end of a move and what follows from it.
        if self.journal.append(lambda now: _settled(now) if now.moved and not now.open_step else []):
            return
        state = self.journal.state()
        move = next_move(state)
        if not state.selection.train:
            reason = "No image has a label yet; label some in the queue, or with `ipo-tui label`."
            self.journal.append([StatusChanged(RunStatus.PAUSED, reason)])
            return
        if move is None and state.run.auto:
            self.journal.append(_settled)
            return
        with suppress(PicturesRefused, ReplyNeeded):  # both are recorded, and the move is made again
            if move in (None, LOOP, FEEDBACK):  # a person may step past the end
                self._step(state, move == FEEDBACK)
            else:
                run_stage(str(move), self.journal, self.sources, self.scorers(), self.progress)
            self._moved()
            self.journal.append(_settled)

    def _step(self, state: RunState, with_feedback: bool) -> None:
        ending: list[Event] = [StageEnded(FEEDBACK)] if state.queue[:1] == [FEEDBACK] else []
        if state.settings.has_loop or (state.open_step and state.open_step.answers):
            take_step(self.journal, self.sources, self.scorers, self._feedback if with_feedback else str)
            ending.insert(0, StepEnded())
        elif not ending:
            raise UserError("No LLM is set; add prompts yourself, or choose an LLM in the run's settings.")
        self.journal.append(ending)

    def _feedback(self) -> str:
        scorers, state = self.scorers(), self.journal.state()
        singles = [each for each in state.memory if each.prompt_set.is_single]
        return feedback(scorers.train, [(each.prompt_set, state.current_scores[each.id]) for each in singles])


def _settled(state: RunState) -> list[Event]:
    if state.run.status is not RunStatus.RUNNING or state.queue:
        return []
    if not state.run.auto:
        return [StatusChanged(RunStatus.PAUSED, why_over_budget(state))]
    move = next_move(state)
    if move is None:
        result = state.best.id if state.best else None
        ending = StatusChanged(RunStatus.FINISHED, why_finished(state), result=result)
        return [*accept_the_rest(state), ending]
    reason = (why_barren(state) or why_over_budget(state)) if move in (LOOP, FEEDBACK) else None
    return [StatusChanged(RunStatus.PAUSED, reason)] if reason else []
