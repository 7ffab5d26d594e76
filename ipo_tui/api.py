"""The loop from Python, without the screen. Its runs are the same as those of the command line."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipo_tui.analysis.evaluation import Evaluate, Evaluated, Figures
from ipo_tui.datasets.files import find_images
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.exports.summary import prompt_row, request_row, run_summary
from ipo_tui.history.commands import Command, Go, Submit
from ipo_tui.history.events import RunStatus
from ipo_tui.history.state import Candidate, RunState
from ipo_tui.history.steering import Judged, Tuned
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.runs.catalogue import check_name
from ipo_tui.runs.creation import checked, create_run, select_for, what_is_sent
from ipo_tui.runs.folder import RunFolder
from ipo_tui.runs.options import as_text, with_options
from ipo_tui.search.replying import response
from ipo_tui.settings import HELP, Settings
from ipo_tui.worker.foreground import Driven, drive
from ipo_tui.worker.models import Loaded
from ipo_tui.worker.scoring import reference_of

__all__ = ["Figures", "Prompt", "PromptSet", "Request", "Run", "UserError", "create"]


@dataclass(frozen=True)
class Prompt:
    """A candidate, with its figures on the training images."""

    id: int
    prompt: str
    accuracy: float | None
    loss: float | None
    origin: str
    status: str
    step: int
    reason: str | None


@dataclass(frozen=True)
class Request:
    """The files to give an LLM."""

    text: Path
    images: tuple[Path, ...]


def create(
    dataset: str | os.PathLike[str],
    name: str | None = None,
    *,
    progress: Progress = silent,
    **options: object,
) -> "Run":
    """A new, paused run. `options` are the flags of `ipo-tui run`; the config file is not read."""
    if unknown := [key for key in options if key not in HELP]:
        raise UserError(f"{unknown[0]} is no setting; choose among {', '.join(HELP)}.")
    if name is not None:
        check_name(name)
    texts = {key: as_text(value) for key, value in options.items()}
    settings = checked(with_options(Settings(""), texts | {"dataset": os.fspath(dataset)}))
    return Run(create_run(settings, select_for(settings, None, progress), name).name, progress=progress)


class Run:
    """Keeps its models loaded between calls, and holds the run's lock only during one."""

    def __init__(self, name: str, *, progress: Progress = silent) -> None:
        self._folder, self._progress, self._loaded = RunFolder.named(name), progress, Loaded()
        self.name = name
        self._told: set[str] = set()

    @property
    def memory(self) -> list[Prompt]:
        """The accepted prompts, best first."""
        state = self._folder.state()
        return _prompts(state, state.memory)

    @property
    def result(self) -> PromptSet:
        if result := self._folder.state().result:
            return result
        raise UserError(f"The run {self.name!r} has scored nothing yet; take a step, or inject a prompt.")

    def summary(self) -> dict[str, Any]:
        """What `ipo-tui show --json` prints."""
        state = self._folder.state()
        return run_summary(self.name, self._folder.status(state), state)

    def step(self) -> list[Prompt]:
        """Accepts what is pending, and takes one step. Its candidates wait for `accept` or `reject`."""
        return self._candidates_of(Go(auto=False))

    def search(self, steps: int | None = None) -> PromptSet:
        """Steps until the run finishes or pauses. `steps` is the total, with those already done."""
        if steps is not None:
            self._send(Tuned.of(with_options(self._folder.state().settings, {"steps": str(steps)})))
        self._go(Go(auto=True))
        return self.result

    @property
    def request(self) -> Request | None:
        """With `llm="manual"`: what the run waits for a `reply` to."""
        row = request_row(self.name, self._folder.state())
        return Request(Path(row["text"]), tuple(map(Path, row["images"]))) if row else None

    def reply(self, text: str) -> list[Prompt]:
        """Stores an LLM's answer to `request`, and goes on as the `step` or `search` that made it."""
        return self._candidates_of(response(self._folder.state(), text))

    def accept(self, *prompts: Prompt) -> None:
        self._send(Judged(accept=tuple(each.id for each in prompts)))

    def reject(self, *prompts: Prompt) -> None:
        self._send(Judged(reject=tuple(each.id for each in prompts)))

    def inject(self, *prompts: str | PromptSet) -> list[Prompt]:
        """Scores them, and adds the valid ones to the memory."""
        driven = self._send(Submit(tuple(PromptSet.of(x) if isinstance(x, str) else x for x in prompts)))
        return _prompts(driven.state, driven.submitted)

    def evaluate(self) -> Figures:
        """The result on the test images. The run counts this try."""
        driven = self._send(Evaluate(self.result, linear_head=False))
        [found] = [each.event for each in driven.state.findings if each.seq in driven.acks[0].records]
        assert isinstance(found, Evaluated)
        return found.rows[-1]

    def predict(self, *paths: str | os.PathLike[str]) -> dict[Path, tuple[str, float]]:
        """The label and confidence of each image, over all classes. A folder stands for its images."""
        from ipo_tui.vision.scorers.prediction import predict

        state, result, images = self._folder.state(), self.result, find_images(list(map(Path, paths)))
        if state.settings.kind == "segmentation":
            raise UserError("This run segments; `ipo-tui predict` writes its masks.")
        with memory_advice():
            embedder = self._loaded.embedder_for(state.settings, self._progress)
            found = predict(embedder, state.classes, result, images, 1, reference_of(embedder, state))
        if error := next((each.error for each in found if each.error), None):
            raise UserError(error)
        return {Path(each.path): each.top[0] for each in found}

    def _send(self, command: Command, searching: bool = False) -> Driven:
        driven = drive(self._folder, [command], searching, self._progress, loaded=self._loaded)
        driven.raise_refusal()
        return driven

    def _candidates_of(self, go: Command) -> list[Prompt]:
        before, state = self._folder.state().last.seq, self._go(go)
        return _prompts(
            state, (each for each in state.candidates.values() if each.id > before and each != state.seed)
        )

    def _go(self, go: Command) -> RunState:
        for line in what_is_sent(self._folder.state().settings):
            if line not in self._told:
                self._told.add(line)
                logging.getLogger("ipo_tui").warning(line)
        state = self._send(go, searching=True).state
        if state.run.mendable:
            raise UserError(state.run.reason)
        if state.run.status is RunStatus.FAILED:
            raise RuntimeError(state.run.reason)
        return state


def _prompts(state: RunState, candidates: Iterable[Candidate]) -> list[Prompt]:
    rows = (prompt_row(state, each) for each in candidates)
    return [Prompt(**{key: row[key] for key in Prompt.__annotations__}) for row in rows]
