"""What an operation works with: the run's state, its models, and a way to record."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.operations.refit import reconcile, rescored, update
from ipo_tui.prompts.protocols import Progress, Scorer
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.journal import StoredJournal
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import Event
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.steering import Action
from ipo_tui.search.estimate import Estimator, estimator_of
from ipo_tui.search.intake import Scorers
from ipo_tui.search.models import Models
from ipo_tui.search.result import Result


@dataclass(frozen=True)
class Changed:
    """The result of a `Change`."""

    message: str | None = None  # what was done, to show to the user
    records: tuple[int, ...] = ()  # the `seq` of each record made; a candidate's id is that of its record
    searching: bool = False  # the change has set the search going
    notes: tuple[str, ...] = ()  # what was left out, and why


@dataclass(frozen=True)
class Context:
    journal: StoredJournal
    models: Models
    progress: Progress
    note: Callable[[str], None]  # gives the user a warning
    cwd: Path  # the caller's working folder, which may not be this process's

    @property
    def state(self) -> RunState:
        """Includes what this operation has recorded so far."""
        return self.journal.state()

    @property
    def best(self) -> Candidate:
        """The candidate that is the run's result."""
        if best := self.state.best:
            return best
        raise UserError(f"The run {self.journal.folder.name!r} has scored nothing yet; resume it first.")

    def path(self, typed: str) -> Path:
        """The absolute form of a path that the user gave."""
        if not typed.strip():
            raise UserError("No path is given; give one.")
        return self.cwd / os.path.expanduser(typed)  # noqa: PTH111 (never raises)

    def record(self, events: Sequence[Event], message: str | None = None) -> Changed:
        return Changed(message, self.journal.append(events))

    def steer(self, action: Action) -> Changed:
        """Records an action that undo can take back, with its narration as the message."""
        return self.record([action], narrate(action, self.state))

    def update(self) -> None:
        """Fits the result and makes its estimate, where they are missing or out of date."""
        update(self.journal, self.models, self.progress)

    def scorers(self) -> Scorers:
        """Loads the model if need be. The seed and the best prompts then have scores under that model."""
        return reconcile(self.journal, self.models)

    def scorer(self, split: str, *prompt_sets: PromptSet) -> Scorer:
        """The scorer of the `train` or `val` images. Refuses prompt sets that the model cannot read."""
        scoring = self.models.scoring()
        scorer = scoring.scorers.val if split == "val" else scoring.scorers.train
        if scorer is None:
            raise UserError("This run has no validation images; start one with --val-shots.")
        if not scoring.selection.train:
            raise UserError("No image has a label yet; label some first.")
        for each in prompt_sets:
            scoring.require(each)
        return scorer

    def require_scores(self, ids: Iterable[int]) -> None:
        """Refuses invalid candidates, and scores those that have no score under the present model."""
        state, ids = self.state, list(ids)
        if any(id_ not in state.candidates or not state.candidates[id_].proposal.score for id_ in ids):
            raise UserError("That prompt has no score; edit it to make it valid.")
        if any(id_ not in state.current_scores for id_ in ids):
            self.record(rescored(state, self.scorers(), ids))

    def estimator(self) -> Estimator:
        return estimator_of(self.state, self.models.scoring().scorers, self.progress)

    def result(self) -> Result:
        return Result(self.models.embedder(), self.state)

    def is_result(self, prompt_set: PromptSet) -> bool:
        state = self.state
        return bool(state.best and prompt_set in (state.best.prompt_set, state.result))

    def examples(self, prompt_set: PromptSet) -> ExamplesFitted | None:
        """Only the result has examples. Any other prompt set is words alone."""
        return self.result().examples if self.is_result(prompt_set) else None
