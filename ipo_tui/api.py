"""`Run`: the one way to act on a run, for Python programs, the command line and the screen alike.

`Run.do` carries out an operation. Each other method builds one from plain arguments, and shapes its result.
"""

import io
import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ipo_tui.analysis.evaluation import Figures
from ipo_tui.core import Classifier, fit
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.export.predictions import Predicted
from ipo_tui.export.source import ExportOptions
from ipo_tui.kinds import Feature
from ipo_tui.operations import analyses, arrays, data, deployment, history, prompts, search
from ipo_tui.operations.base import Operation
from ipo_tui.operations.context import Changed
from ipo_tui.plugins import POINTS, Plugin, allow, name_of
from ipo_tui.prompts.protocols import Ask, Progress, silent
from ipo_tui.prompts.scores import Reason, Score
from ipo_tui.prompts.sets import PromptSet, Sentence
from ipo_tui.prompts.text import mend_set, one_line
from ipo_tui.run import documents
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.changes import changes_document
from ipo_tui.run.codec import converted, is_sequence
from ipo_tui.run.creation import checked, create_run, select_for, what_is_sent
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import as_in_paper, as_options, refuse_without_effect, with_departures, with_options
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.steering import Tuned
from ipo_tui.run.summary import Json, prompt_row, request_row, run_summary
from ipo_tui.search.arrays import ARRAY_OPTIONS, ArrayScorer, search_arrays
from ipo_tui.search.methods import Brief, Scored
from ipo_tui.search.models import KeptModels
from ipo_tui.settings import TUNABLE, Settings
from ipo_tui.worker.link import Caller, Link, carry_out

__all__ = [
    "Arrays",
    "Ask",
    "Brief",
    "Classifier",
    "Figures",
    "Prediction",
    "Predictions",
    "Prompt",
    "PromptSet",
    "Request",
    "Run",
    "Score",
    "Scored",
    "Sentence",
    "StepReport",
    "UserError",
    "create",
    "fit",
    "predict",
    "search_embeddings",
]

R = TypeVar("R")
File = str | PathLike[str]
Files = File | Iterable[File]

_log = logging.getLogger("ipo_tui")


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
class StepReport:
    """What `on_step` is told when a step has ended."""

    step: int
    best: Prompt  # the best single prompt so far
    candidates: list[Prompt]


@dataclass(frozen=True, eq=False)
class Arrays:
    """A row for each image of a split. Training and validation images know the base classes alone."""

    values: NDArray[np.float32]  # embeddings [images, dim], or logits [images, classes]
    labels: NDArray[np.int64]  # [images], into `classes`
    classes: tuple[str, ...]  # their names
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Request:
    """The files to give an LLM."""

    text: Path
    images: tuple[Path, ...]


class Prediction(tuple[str, float]):
    """Unpacks as (label, confidence)."""

    label: str
    confidence: float
    # In a classification run:
    probability: float | None
    known: bool | None
    accepted: bool | None
    verdict: str | None  # "accepted", "unsure" or "none of these"
    reasons: tuple[Reason, ...]
    # In a run of tags, where `label` joins them:
    tags: tuple[str, ...] | None
    probabilities: dict[str, float] | None  # of every tag
    # In a segmentation run:
    mask: NDArray[Any] | None  # [height, width], with the indices of the data's own masks
    shares: dict[str, float] | None

    @classmethod
    def of(cls, found: Predicted) -> "Prediction":
        made = cls(found.top[0])
        made.label, made.confidence = made
        made.probability, made.known, made.accepted = found.probability, found.known, found.accepted
        made.verdict, made.shares = found.verdict, found.shares
        made.tags, made.probabilities = found.tags, found.probabilities
        made.reasons = found.explanation.reasons if found.explanation else ()
        made.mask = np.array(Image.open(io.BytesIO(found.mask))) if found.mask else None
        return made


class Predictions(dict[Path, Prediction]):
    skipped: dict[Path, str]  # the files that could not be read, each with the reason


def create(
    dataset: File,
    name: str | None = None,
    *,
    preset: str | None = None,
    progress: Progress | None = None,
    **options: object,
) -> "Run":
    """Makes a new, paused run. The config file is not read.

    Args:
        dataset: A folder of class folders, a table of images and labels, or the name of a known set.
        name: The run's name. By default it is the data's name and a number.
        preset: `paper` starts from the paper's settings, which `options` override.
        progress: Called with a text, a count and a total while the run works.
        options: The flags of `ipo-tui run`, with `_` for `-`. `proposer`, `llm` and `score` take functions.
    """
    if preset not in (None, "paper"):
        raise UserError(f"preset is {preset!r}; give 'paper', or leave it out.")
    texts = as_options(options) | {"dataset": converted(dataset, str, "dataset")}
    progress = _checked_progress(progress)
    if name is not None:
        check_name(name := converted(name, str, "name"))
    functions = _handed_over(options)
    settings = checked(with_options(as_in_paper(Settings("")) if preset else Settings(""), texts))
    refuse_without_effect(settings, texts)
    selection = select_for(settings, None, progress)
    selection = with_departures(selection, settings) if preset else selection
    run = Run(create_run(settings, selection, name).name, progress=progress)
    run._functions = functions
    return run


def search_embeddings(
    images: ArrayLike,
    labels: Sequence[Hashable],
    embed: Callable[[list[str]], ArrayLike],
    *,
    logit_scale: float = 100.0,
    on_step: Callable[[StepReport], None] | None = None,
    **options: object,
) -> list[Prompt]:
    """Runs the paper's loop on your own embeddings, and gives the memory, best first. No run is stored.

    Args:
        images: Image embeddings [images, dim].
        labels: The name of each image's class, which fills `<CLASS>`.
        embed: Your text encoder, from texts to embeddings [texts, dim].
        logit_scale: What your model multiplies a cosine by.
        on_step: Called after each step.
        options: `proposer` or `llm`, and any of the loop's other settings, as for `create`.
    """
    if unknown := [key for key in options if key not in ARRAY_OPTIONS]:
        raise UserError(f"{unknown[0]} has no effect on embeddings; choose among {', '.join(ARRAY_OPTIONS)}.")
    settings = checked(with_options(Settings(""), texts := as_options(options)))
    refuse_without_effect(settings, texts)
    scorer, kept = (
        ArrayScorer(images, labels, embed, logit_scale),
        KeptModels(functions=_handed_over(options)),
    )
    for state in search_arrays(scorer, settings, kept.plugin):
        if on_step and state.steps_done:
            on_step(_report(state, state.steps_done))
    return [_prompt(state, each) for each in state.memory]


def predict(
    runs: Iterable["Run | str"], *paths: Files, explain: bool = False
) -> dict[Path, dict[str, Prediction]]:
    """Gives each image's prediction by each of several runs, by the run's name.

    Runs that share a model load it once, and embed each image once. Unreadable files are logged and left out.

    Args:
        runs: The runs, or their names.
        paths: Images, or folders of them.
        explain: Also give the `reasons` for each label.
    """
    opened = [each if isinstance(each, Run) else Run(each) for each in _flat([runs])]
    with memory_advice():
        rows = predict_together(opened, deployment.Predict(_flat(paths), explain=explain))
        return {
            Path(row[0].path): {run.name: Prediction.of(x) for run, x in zip(opened, row, strict=True)}
            for row in rows
            if not any(each.error for each in row)
        }


def predict_together(runs: Sequence["Run"], operation: deployment.Predict) -> Iterator[tuple[Predicted, ...]]:
    """Yields what each of `runs` says of an image, for each image of `operation`. Runs come to share models.

    The runs go through the images in step, so all but the first with a model find its features in the cache.
    """
    if not runs or len({run.name for run in runs}) < len(runs):
        raise UserError("Give one run or more, each of them once.")
    kept: dict[object, KeptModels] = {}
    for run in runs:
        settings = with_options(run.state.settings, operation.overrides)
        run.state.kind.require(Feature.JOINT_PREDICTION, f"The run {run.name!r}")
        models = kept.setdefault((KeptModels.key(settings), settings.precision), run._caller.kept)
        run._caller = replace(run._caller, kept=models)
    first, operation = runs[0], converted(operation, deployment.Predict, "Predict")
    paths = tuple(map(str, operation.images(first.state, first._caller.progress, first._tell)))
    return zip(*(run.do(replace(operation, paths=paths)) for run in runs), strict=True)


class Run:
    """An existing run. It keeps its models loaded between calls, and holds the run's lock only during one.

    An image of the run is named by its path in the run, by a path on disk, or by a file name that only it
    has. A class is named by its label or its name. Whatever the caller can mend raises `UserError`.

    Args:
        name: The run's name.
        progress: Called with a text, a count and a total while the run works.
        note: Called once with each warning. By default they go to the `ipo_tui` logger.
        watch: Called with the run's state whenever a call that waits sees new records.
        models: Loaded models to share with other `Run` objects.
    """

    def __init__(
        self,
        name: str,
        *,
        progress: Progress | None = None,
        note: Callable[[str], None] = _log.warning,
        watch: Callable[[RunState], None] = lambda _: None,
        models: KeptModels | None = None,
    ) -> None:
        self.name = converted(name, str, "name")
        self.folder = RunFolder.named(self.name)
        self._note, self._told = note, set[str]()
        self._functions: dict[str, Plugin] = {}
        self._caller = Caller(_checked_progress(progress), self._tell, watch, models or KeptModels())

    @overload
    def do(self, operation: Operation[R]) -> R: ...

    @overload
    def do(
        self, operation: Operation[R], then: Callable[[R], None], failed: Callable[[UserError], None]
    ) -> None: ...

    def do(
        self,
        operation: Operation[R],
        then: Callable[[R], None] | None = None,
        failed: Callable[[UserError], None] | None = None,
    ) -> R | None:
        """Carries out an operation, waits for it and for any search that it starts, and returns its result.

        Args:
            operation: One of `ipo_tui.operations`.
            then: For a screen, which must not wait. The call returns at once, the run's detached worker
                does the work, and `link.poll` later calls this with the result.
            failed: Goes with `then`, and gets the error if the operation is refused.
        """
        operation = converted(operation, type(operation), type(operation).__name__)
        if then and failed:
            self.link.send(operation, then, failed)
            return None
        self._caller.kept.functions = self._functions  # the models may be shared with other runs
        return carry_out(self.folder, operation, self._caller)

    @cached_property
    def link(self) -> Link:
        """A lasting connection for a screen, opened at first use. The screen polls it, and closes it."""
        return Link(self.folder, self._note)

    @property
    def state(self) -> RunState:
        """The fold of the run's records, as they are now."""
        return self.folder.state()

    # The loop

    @property
    def memory(self) -> list[Prompt]:
        """The accepted prompts, best first."""
        state = self.state
        return self._prompts(state, state.memory)

    @property
    def result(self) -> PromptSet:
        """The words of the run's classifier."""
        if result := self.state.result:
            return result
        raise UserError(f"The run {self.name!r} has scored nothing yet; take a step, or inject a prompt.")

    def summary(self) -> Json:
        """Gives what `ipo-tui show --json` prints."""
        state = self.state
        return run_summary(self.name, self.folder.status(state), state)

    def step(self) -> list[Prompt]:
        """Accepts what is pending, takes one step, and gives its candidates to `accept` or `reject`."""
        return self._search(search.Go(auto=False))

    def search(
        self, steps: int | None = None, on_step: Callable[[StepReport], None] | None = None
    ) -> PromptSet:
        """Steps until the run finishes or pauses, and gives the result.

        Args:
            steps: The total number of steps, with those already done. By default the run's own.
            on_step: Called after each step, such as to log it.
        """
        if steps is not None:
            self.tune(steps=steps)
        caller, told = self._caller, self.state.steps_done

        def watch(state: RunState) -> None:
            nonlocal told
            caller.watch(state)
            while on_step and told < state.steps_done:
                told += 1
                on_step(_report(state, told))

        self._caller = replace(caller, watch=watch)
        try:
            self._search(search.Go(auto=True))
        finally:
            self._caller = caller
        return self.result

    def tune(self, **options: object) -> None:
        """Changes settings, as the flags of `ipo-tui resume` do. Hands a reopened run its functions again."""
        texts, before = as_options(options), self.state.settings
        if fixed := [name for name in texts if name not in TUNABLE]:
            raise UserError(f"{fixed[0]} cannot change during a run; choose among {', '.join(TUNABLE)}.")
        self._functions |= _handed_over(options)
        if (tune := search.Tune.of(before, texts)).tuned != Tuned.of(before):
            self.do(tune)

    @property
    def request(self) -> Request | None:
        """With `llm="manual"`: the request that the run waits for a `reply` to."""
        row = request_row(self.name, self.state)
        return Request(Path(row["text"]), tuple(map(Path, row["images"]))) if row else None

    def reply(self, text: str) -> list[Prompt]:
        """Stores `text` as the LLM's reply to `request`, and goes on as the `step` or `search` did."""
        return self._search(search.Respond(text))

    def accept(self, *candidates: Prompt | int | Iterable[Prompt | int]) -> None:
        """Puts `candidates`, or those with these ids, into the memory."""
        if ids := self._ids(candidates):
            self.do(prompts.Judge(accept=ids))

    def reject(self, *candidates: Prompt | int | Iterable[Prompt | int]) -> None:
        """Keeps `candidates`, or those with these ids, out of the memory."""
        if ids := self._ids(candidates):
            self.do(prompts.Judge(reject=ids))

    def inject(self, *texts: str | PromptSet | Iterable[str | PromptSet]) -> list[Prompt]:
        """Scores `texts` with `<CLASS>` in them, or prompt sets, and adds the valid ones to the memory."""
        records, state = self.do(prompts.Inject(_flat(texts))).records, self.state
        return self._prompts(state, state.candidates_among(records))

    def edit(self, result: PromptSet | File) -> PromptSet:
        """Makes `result`, a prompt set or an exported text file, the run's result, whatever it scores."""
        self.do(prompts.EditResult(cast(Any, result)))
        return self.result

    def reword(self, label: str, name: str, record: bool = True) -> Json:
        """Gives a class another name in the prompts, and scores its name before and after.

        Args:
            label: The class.
            name: Its new name.
            record: False only scores the name.
        """
        trials: Json = {}
        if self.state.selection.train:
            for when, each in zip(("before", "after"), self.do(prompts.TryName(label, name)), strict=True):
                own = asdict(each.own) if each.own else {}
                trials[when] = {"name": each.name, "accuracy": each.overall.accuracy} | own
        return self._change(prompts.Reword(label, name) if record else history.Update()) | trials

    def ban(self, *words: str | Iterable[str], lift: bool = False) -> Json:
        """Forbids `words`, and drops the result's sentences that hold one. `lift` allows them again."""
        return self._change(prompts.BanWords(lift=_flat(words)) if lift else prompts.BanWords(_flat(words)))

    def undo(self) -> Json:
        """Takes back the last change, with its refit."""
        return self._change(history.Undo())

    def redo(self) -> Json:
        """Repeats the change that was last undone."""
        return self._change(history.Redo())

    # Numbers

    def score(
        self, *prompts: str | PromptSet | Iterable[str | PromptSet], split: str = "train"
    ) -> list[Score]:
        """Gives each prompt's `accuracy` and `loss`, and leaves the memory alone.

        Args:
            prompts: Texts with `<CLASS>`, or prompt sets.
            split: `train` or `val`.
        """
        return self.do(arrays.ScorePrompts(tuple(map(self._set, _flat(prompts))), cast(Any, split)))

    def embed(self, *texts: str | Iterable[str]) -> NDArray[np.float32]:
        """Gives the unit embeddings [texts, dim] of `texts`, as they are."""
        return self.do(arrays.EmbedTexts(_flat(texts))).values

    def embeddings(self, split: str = "train") -> Arrays:
        """Gives the unit embeddings of the images of `split`: `train`, `val` or `test`."""
        return self._arrays(arrays.ReadImages(cast(Any, split)))

    def logits(self, prompt: str | PromptSet | None = None, split: str = "train") -> Arrays:
        """Gives each image's logits.

        Args:
            prompt: A text with `<CLASS>`, or a prompt set. By default the result, with its examples.
            split: `train`, `val` or `test`. The run counts a try on the last.
        """
        if split == "test":
            self.evaluate(prompt)
        return self._arrays(arrays.ReadImages(cast(Any, split), self._set(prompt)))

    def occlude(
        self, prompt: str | PromptSet | None = None, span: int = 1, split: str = "train"
    ) -> list[tuple[str, Score]]:
        """Gives each piece of a prompt with the score without it. The first row leaves nothing out.

        Args:
            prompt: A text with `<CLASS>`, or a prompt set. By default the result's words.
            span: Also remove runs of up to this many words.
            split: `train` or `val`.
        """
        whole = self._set(prompt).among({each.label for each in self.state.base_classes})
        found = self.do(analyses.Occlude(whole, cast(Any, split), span))
        return [("", found.score), *((cut.removed(whole), score) for cut, score in found.rows)]

    # The data

    def audit(self) -> Json:
        """Gives likely wrong labels, the most doubtful first, and near-duplicates."""
        return documents.audit_document(self.do(analyses.Audit()))

    def confusion(self, split: str = "held_out") -> Json:
        """Gives the result's confusion matrix.

        Args:
            split: `held_out`, `train` or `test`. The run counts a try on the last.
        """
        found = self.do(
            analyses.CountConfusions(None, cast(Any, converted(split, str, "split").replace("-", "_")))
        )
        return documents.confusion_document(found) | {"tried_on_test": len(self.state.tested)}

    def explain(self, image: File) -> Json:
        """Gives the sentences that decide the label of `image`, which may be in the run or not."""
        found = self.do(analyses.Explain(cast(str, image)))
        return {"path": found.path} | documents.explanation_document(found.explanation)

    def queue(self, count: int = 1, at_random: bool = False, under: File | None = None) -> list[Json]:
        """Gives the next unlabelled images to label.

        Args:
            count: How many.
            at_random: Draw them at random, so that their labels count in the estimate.
            under: Only images in this folder.
        """
        offers, root = self.do(data.NextImages(count, at_random, cast(Any, under))), self.state.selection.root
        return [
            {
                "path": str(Path(root, each.path)),
                "top": [{"label": label, "probability": p} for label, p in each.top],
                "at_random": each.at_random,
            }
            for each in offers
        ]

    def label(self, images: Files, label: str, at_random: bool = False) -> Json:
        """Gives images a label, or another one.

        Args:
            images: One image of the run, or several.
            label: The class. Where images came without labels, it may be a new one.
                In a run of tags, all of the images' tags, as in `cat,sofa`, or `none`.
            at_random: You drew the images at random, so they may count in the estimate.
        """
        return self._change(data.Label(_flat([images]), label, at_random))

    def exclude(self, images: Files, restore: bool = False) -> Json:
        """Leaves `images` out of the run. `restore` brings them back."""
        return self._change(data.Exclude(_flat([images]), restore))

    def add(
        self, path: File, label: str | None = None, classes: File | None = None, review: bool = False
    ) -> Json:
        """Adds new images and classes, and finds moved or changed files.

        Args:
            path: A data set as for `create`, a folder of images, or one image.
            label: The class of all these images, which may be new.
            classes: A file with the names and descriptions of the new classes.
            review: Put the images in the labelling queue.
        """
        before = self.state
        changed, state = self.do(data.Add(cast(str, path), label, cast(Any, classes), review)), self.state
        added = {"added": documents.addition_document(state, changed.records), "notes": list(changed.notes)}
        return documents.change_document(before, state, changed.message) | added

    def changes(self, other: "Run | str | None" = None) -> Json:
        """Gives each class's held-out accuracy before and after, and the images whose prediction changed.

        Args:
            other: A run on the same images, or its name. By default, this run before your last change.
        """
        return changes_document(self.do(data.ListChanges(other.name if isinstance(other, Run) else other)))

    # The result

    def evaluate(self, prompt: str | PromptSet | None = None) -> Figures:
        """Measures `prompt`, or else the result, on the test images. The run counts this try."""
        return self.do(analyses.Evaluate(self._set(prompt), linear_head=False)).rows[-1]

    def threshold(
        self,
        keep: float | None = None,
        probability: float | str | None = None,
        for_precision: float | None = None,
    ) -> Json:
        """Sets the thresholds that are given, and gives coverage against precision.

        Args:
            keep: The share of held-out training images that count as known.
            probability: The lowest probability to accept. For tags also `cat=0.7,dog=0.4`, or `auto`.
            for_precision: Choose `probability` so that this precision holds on new images.
        """
        self.do(deployment.SetThresholds(keep, probability, for_precision))
        return documents.coverage_summary(self.state)

    def predict(self, *paths: Files, explain: bool = False) -> Predictions:
        """Gives the label and confidence of each image, over all classes.

        Args:
            paths: Images, or folders of them.
            explain: Also give the `reasons` for each label.
        """
        with memory_advice():
            rows = list(self.do(deployment.Predict(_flat(paths), explain=explain)))
        found = Predictions({Path(each.path): Prediction.of(each) for each in rows if not each.error})
        found.skipped = {Path(each.path): each.error for each in rows if each.error}
        return found

    def export(
        self, path: File, format: str | None = None, precision: str | None = None, force: bool = False
    ) -> Path:
        """Writes the run's history or result, and gives the path.

        Args:
            path: The file, or for a classifier the folder.
            format: As for `ipo-tui export`. By default the path's ending chooses it.
            precision: `fp32` or `int8`, for an ONNX file.
            force: Overwrite what is there.
        """
        done = self.do(deployment.Export(cast(str, path), format, ExportOptions(force, precision)))
        for line in (*done.warnings, *done.notes):
            self._note(line)
        if done.text is not None:
            print(done.text, end="")
        return Path(done.path)

    def _set(self, prompt: str | PromptSet | None) -> PromptSet:
        if prompt is None:
            return self.result
        if not isinstance(prompt, str | PromptSet):
            raise UserError(f"A prompt is a text or a PromptSet, not {type(prompt).__name__}.")
        return mend_set(PromptSet.of(one_line(prompt))) if isinstance(prompt, str) else prompt

    def _arrays(self, operation: arrays.ReadImages) -> Arrays:
        rows = self.do(operation)
        return Arrays(rows.matrix.values, np.array(rows.labels), rows.classes, tuple(map(Path, rows.paths)))

    def _tell(self, line: str) -> None:
        if line not in self._told:
            self._told.add(line)
            self._note(line)

    def _change(self, operation: Operation[Changed]) -> Json:
        before, message = self.state, self.do(operation).message
        return documents.change_document(before, self.state, message)

    def _search(self, operation: Operation[Changed]) -> list[Prompt]:
        """Gives the candidates that the search found, or raises the error that stopped it."""
        before = self.state
        for line in what_is_sent(before.settings):
            self._tell(line)
        self.do(operation)
        state = self.state
        if state.run.mendable:
            raise UserError(state.run.reason)
        if state.run.status is RunStatus.FAILED:
            raise RuntimeError(state.run.reason)
        new = (each for each in state.candidates.values() if each.id > before.last.seq and each != state.seed)
        return self._prompts(state, new)

    def _prompts(self, state: RunState, candidates: Iterable[Candidate]) -> list[Prompt]:
        found, records = [_prompt(state, each) for each in candidates], self.folder.records()
        for prompt in found:
            # The record's time tells a candidate from another run's, and survives a rename or a fork.
            # It is no field, so that `asdict` and `==` see only what is documented.
            vars(prompt)["_recorded"] = records[prompt.id - 1].time
        return found

    def _ids(self, given: Iterable[object]) -> tuple[int, ...]:
        records, candidates, ids = self.folder.records(), self.state.candidates, []
        for each in _flat(given):
            id_ = converted(each.id if isinstance(each, Prompt) else each, int, "A candidate or its id")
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


def _prompt(state: RunState, candidate: Candidate) -> Prompt:
    row = prompt_row(state, candidate)
    return Prompt(**{key: row[key] for key in Prompt.__annotations__})


def _report(state: RunState, step: int) -> StepReport:
    """Of a step that has ended, though later ones may have too."""
    best = next(each for each in state.memory if each.step <= step and each.prompt_set.is_single)
    own = state.candidates_among(state.steps[step - 1].candidates)
    return StepReport(step, _prompt(state, best), [_prompt(state, each) for each in own])


def _handed_over(options: Mapping[str, object]) -> dict[str, Plugin]:
    """The functions among the options, by name. One that is given by its import path is allowed."""
    allow({point: text for point in POINTS if isinstance(text := options.get(point), str)})
    functions = [each for point in POINTS if callable(each := options.get(point))]
    if len({name_of(each) for each in functions}) < len(functions):
        raise UserError("Two of these functions have one name; define each with `def` and a name of its own.")
    return {name_of(each): each for each in functions}


def _flat(values: Iterable[Any]) -> tuple[Any, ...]:
    """Unpacks lists, arrays and generators, to any depth."""
    return tuple(each for value in values for each in (_flat(value) if is_sequence(value) else [value]))


def _checked_progress(progress: Progress | None) -> Progress:
    progress = progress or silent
    try:
        with suppress(ValueError):  # a built-in need not tell its signature
            signature(progress).bind("", 0, 0)
    except TypeError:
        raise UserError(
            f"progress is {progress!r}; give a function of a text, a count and a total."
        ) from None
    return progress
