"""The loop from Python, without the screen. Its runs are the same as those of the command line."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipo_tui import api_arguments as given
from ipo_tui.analysis.evaluation import Evaluate, Evaluated, Figures
from ipo_tui.api_data import RunData
from ipo_tui.api_predictions import Prediction, Predictions, predicted
from ipo_tui.core import Classifier, fit
from ipo_tui.data.files import find_images
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import export_run
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.set_file import read_set
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.commands import Command, Go, Submit, Update
from ipo_tui.run.creation import checked, create_run, select_for, what_is_sent
from ipo_tui.run.documents import coverage_summary
from ipo_tui.run.fold import fold
from ipo_tui.run.options import refuse_without_effect, with_options
from ipo_tui.run.records import PromptStatus, RunStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.steering import Judged, Tuned
from ipo_tui.run.summary import prompt_row, request_row, run_summary
from ipo_tui.search.replies import response
from ipo_tui.settings import Settings
from ipo_tui.worker.thresholds import set_thresholds

__all__ = [
    "Classifier",
    "Figures",
    "Prediction",
    "Predictions",
    "Prompt",
    "PromptSet",
    "Request",
    "Run",
    "Sentence",
    "UserError",
    "create",
    "fit",
]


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
    dataset: given.PathLike,
    name: str | None = None,
    *,
    progress: Progress = silent,
    **options: object,
) -> "Run":
    """A new, paused run. `options` are the flags of `ipo-tui run`; the config file is not read."""
    texts = given.options(options) | {"dataset": given.path_text(dataset, "dataset")}
    progress = given.progress(progress)
    if name is not None:
        check_name(name := given.text(name, "name"))
    settings = checked(with_options(Settings(""), texts))
    refuse_without_effect(settings, texts)
    return Run(create_run(settings, select_for(settings, None, progress), name).name, progress=progress)


class Run(RunData):
    """Keeps its models loaded between calls, and holds the run's lock only during one."""

    def __init__(self, name: str, *, progress: Progress = silent) -> None:
        super().__init__(name, progress=progress)
        self._told: set[str] = set()

    @property
    def memory(self) -> list[Prompt]:
        """The accepted prompts, best first."""
        state = self._folder.state()
        return self._prompts(state, state.memory)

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
            self._send(Tuned.of(with_options(self._folder.state().settings, given.options({"steps": steps}))))
        self._go(Go(auto=True))
        return self.result

    @property
    def request(self) -> Request | None:
        """With `llm="manual"`: what the run waits for a `reply` to."""
        row = request_row(self.name, self._folder.state())
        return Request(Path(row["text"]), tuple(map(Path, row["images"]))) if row else None

    def reply(self, text: str) -> list[Prompt]:
        """Stores an LLM's answer to `request`, and goes on as the `step` or `search` that made it."""
        return self._candidates_of(response(self._folder.state(), given.text(text, "The reply")))

    def accept(self, *prompts: Prompt | int | Iterable[Prompt | int]) -> None:
        if ids := self._ids(prompts):
            self._send(Judged(accept=ids))

    def reject(self, *prompts: Prompt | int | Iterable[Prompt | int]) -> None:
        if ids := self._ids(prompts):
            self._send(Judged(reject=ids))

    def inject(self, *prompts: str | PromptSet | Iterable[str | PromptSet]) -> list[Prompt]:
        """Scores them, and adds the valid ones to the memory."""
        driven = self._send(Submit(tuple(map(given.prompt_set, given.flat(prompts)))))
        return self._prompts(driven.state, driven.submitted)

    def edit(self, result: PromptSet | given.PathLike) -> PromptSet:
        """Makes this set, or the one in an exported text file, the result, whatever it scores."""
        state = self._send(Update()).state
        assert state.best
        if not isinstance(result, PromptSet):
            result = read_set(read_text(given.path(result, "result")), state.classes)
        [added] = self._send(Submit((given.prompt_set(result),), state.best.id, as_result=True)).submitted
        if added.proposal.status in (PromptStatus.INVALID, PromptStatus.BANNED):
            raise UserError(f"The edit was not taken: {added.proposal.reason}.")
        return self.result

    def export(
        self,
        path: given.PathLike,
        format: str | None = None,
        precision: str | None = None,
        force: bool = False,
    ) -> Path:
        """As `ipo-tui export`. Without `format`, the path's ending chooses it."""
        format, precision = (x if x is None else given.text(x, "An option") for x in (format, precision))
        options = ExportOptions(bool(force), precision)
        done = export_run(self._folder, given.path(path, "path"), format, options, self._progress)
        for line in (*done.warnings, *done.notes):
            logging.getLogger("ipo_tui").warning(line)
        return done.path

    def evaluate(self) -> Figures:
        """The result on the test images. The run counts this try."""
        return self._found(Evaluate(self.result, linear_head=False), Evaluated).rows[-1]

    def predict(
        self, *paths: given.PathLike | Iterable[given.PathLike], explain: bool = False
    ) -> Predictions:
        """The label and confidence of each image, over all classes. A folder stands for its images."""
        images, _ = find_images(given.paths(paths, "An image")), self.result
        state, explain = self._folder.state(), given.switch(explain, "explain")
        with memory_advice():
            return predicted(
                self._loaded.embedder_for(state.settings, self._progress), state, images, explain
            )

    def threshold(
        self, keep: float | None = None, probability: float | None = None, for_precision: float | None = None
    ) -> dict[str, Any]:
        """Sets those that are given, and returns what `ipo-tui threshold --json` prints."""
        values = {"keep": keep, "probability": probability, "for_precision": for_precision}
        shares = {name: given.number(x, name) for name, x in values.items() if x is not None}
        return coverage_summary(set_thresholds(self._folder, self._send, **shares))

    def _candidates_of(self, go: Command) -> list[Prompt]:
        before, state = self._folder.state().last.seq, self._go(go)
        return self._prompts(
            state, (each for each in state.candidates.values() if each.id > before and each != state.seed)
        )

    def _go(self, go: Command) -> RunState:
        for line in what_is_sent(self._folder.state().settings):
            if line not in self._told:
                self._told.add(line)
                logging.getLogger("ipo_tui").warning(line)
        state = self._send(go).state
        if state.run.mendable:
            raise UserError(state.run.reason)
        if state.run.status is RunStatus.FAILED:
            raise RuntimeError(state.run.reason)
        return state

    def _prompts(self, state: RunState, candidates: Iterable[Candidate]) -> list[Prompt]:
        rows, records = [prompt_row(state, each) for each in candidates], self._folder.records()
        prompts = [Prompt(**{key: row[key] for key in Prompt.__annotations__}) for row in rows]
        for prompt in prompts:
            # Its record's time tells it from another run's, and survives a rename or a fork. It is no
            # field, so that `asdict` and `==` see only what is documented.
            vars(prompt)["_recorded"] = records[prompt.id - 1].time
        return prompts

    def _ids(self, prompts: Iterable[object]) -> tuple[int, ...]:
        records, ids = self._folder.records(), []
        candidates = fold(records).candidates
        for each in given.flat(prompts):
            id_ = given.whole(
                each.id if isinstance(each, Prompt) else each, "A candidate", "a Prompt or its id"
            )
            if isinstance(each, Prompt):
                same = id_ in candidates and candidates[id_].prompt_set.text == each.prompt
                if not same or vars(each).get("_recorded") not in (None, records[id_ - 1].time):
                    raise UserError(
                        f"“{each.prompt[:80]}” is a candidate of another run, not of {self.name!r}."
                    )
            elif id_ not in candidates:
                raise UserError(f"The run {self.name!r} has no candidate with the id {id_}.")
            ids.append(id_)
        return tuple(dict.fromkeys(ids))
