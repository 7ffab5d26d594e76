"""What one job does: an ordinary run, then its test figures with their protocol."""

import hashlib
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from ipo_tui import __version__
from ipo_tui.analysis.evaluation import Evaluated, Figures, harmonic_mean
from ipo_tui.api import Run
from ipo_tui.data.readers.coop import split_departure
from ipo_tui.data.selection import Sample, Selection
from ipo_tui.data.selector import select
from ipo_tui.errors import UserError
from ipo_tui.experiments.controls import described, random_words
from ipo_tui.experiments.coop import WORDS, ContextVectors
from ipo_tui.experiments.jobs import JobResult, Measured, Protocol, SweepJob
from ipo_tui.kinds import Feature
from ipo_tui.operations.analyses import CountTry
from ipo_tui.operations.prompts import Submit
from ipo_tui.operations.search import Go
from ipo_tui.paths import runs_folder
from ipo_tui.plugins import PREFIX
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import CLASS, SEED, PromptSet
from ipo_tui.run.creation import create_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus
from ipo_tui.search.models import KeptModels
from ipo_tui.search.scoring import Scoring, scoring_of
from ipo_tui.settings import Settings
from ipo_tui.stored import digest
from ipo_tui.vision.embedder import Embedder, load_encoder

_LIBRARIES = ("torch", "transformers", "open_clip_torch")


@dataclass(frozen=True)
class _Tested:
    """A set's test images under a loaded model."""

    settings: Settings
    selection: Selection
    embedder: Embedder

    def evaluate(
        self,
        prompt_sets: Sequence[PromptSet],
        linear_head: bool = False,
        examples: ExamplesFitted | None = None,
    ) -> Evaluated:
        return self._scoring.on_test(prompt_sets, linear_head, examples)

    def row(
        self, method: str, figures: Figures, words: PromptSet, examples: ExamplesFitted | None = None
    ) -> Measured:
        """The row of a prompt set that `evaluate` gave `figures` for."""
        selection, right = self.selection, []
        if selection.kind.has(Feature.ONE_LABEL):
            for labels in filter(None, (selection.base, selection.novel)):
                outcomes = self._scoring.among_on_test(labels).beside(examples).outcomes(words)
                right.append(bytes(each.correct for each in outcomes))
        return Measured(method, figures.prompt, figures.base, figures.novel, figures.h, tuple(right))

    @cached_property
    def _scoring(self) -> Scoring:
        return scoring_of(self.embedder, self.selection, self.selection.classes, self.settings.metric)

    def examples(self, samples: Sequence[Sample]) -> tuple[Tensor, Tensor]:
        """Embeddings [samples, dim] and labels [samples]."""
        images = self.embedder.images(Path(self.selection.root), samples).clone()
        return images, torch.tensor([sample.label for sample in samples], device=images.device)

    def result(self, rows: Sequence[Measured], run: str) -> JobResult:
        selection = self.selection
        test = sorted((each.digest, each.mask.digest if each.mask else each.label) for each in selection.test)
        protocol = Protocol(
            self.settings,
            self.embedder.facts,
            self.embedder.device,
            selection.kind.unlike_the_paper or split_departure(Path(self.settings.dataset), len(test)),
            digest(test),
            {"train": len(selection.train), "val": len(selection.val), "test": len(test)},
            tuple(each.name for each in selection.classes),
            selection.novel,
            {"ipo-tui": __version__, "python": platform.python_version()}
            | {name: version(name) for name in _LIBRARIES},
        )
        return JobResult(protocol, tuple(rows), run)


# From a set, and whether it is the job's own: the figures to record, and each method's row.
_Measure = Callable[[_Tested, bool], tuple[Evaluated, list[Measured]]]


def measure(job: SweepJob, progress: Progress, models: KeptModels | None = None) -> list[JobResult]:
    """Finishes the job's run, and tests its result. `models` may hold the model from an earlier job."""
    models, folder = models or KeptModels(), RunFolder(runs_folder() / job.run)
    first = None if folder.database.exists() else select(job.settings, progress)
    job.require_unchanged(progress)
    if first:
        create_run(job.settings, first, job.run)
    prompts = _baseline_prompts(job)
    _finish(folder, list(prompts.values()), progress, models)
    state = folder.state()
    embedder = models.embedder_for(state.settings, progress)
    own = _Tested(state.settings, replace(state.selection, classes=state.classes), embedder)
    if job.kind == "coop":
        method = _coop(own, job.updates, progress)
    elif job.kind == "search":
        method = _searched(_method(state.settings), state.result or SEED, state.examples)
    elif job.kind == "descriptions":
        method = _descriptions
    else:
        method = _fixed(prompts, "linear-head" in job.baselines)
    evaluated, rows = method(own, True)
    Run(folder.name).do(CountTry(evaluated))
    results = [own.result(rows, job.run)]
    for settings in job.targets:
        selection = select(settings, progress, test_only=True)
        settings = selection.pixels.onto(settings)
        target = _Tested(settings, selection, models.embedder_for(settings, progress))
        results.append(target.result(method(target, False)[1], job.run))
    job.require_unchanged(progress)
    return results


def _finish(
    folder: RunFolder, prompt_sets: Sequence[PromptSet], progress: Progress, models: KeptModels
) -> None:
    state = folder.state()
    if state.run.status is RunStatus.FINISHED:
        return
    run = Run(folder.name, progress=progress, note=progress, models=models)
    had = {SEED, *(each.prompt_set for each in state.candidates.values())}
    if new := tuple(each for each in prompt_sets if each not in had):
        run.do(Submit(new))
    run.do(Go(auto=True))
    if (ended := run.state.run).status is not RunStatus.FINISHED:
        raise UserError(ended.reason or "The run was paused.")


def _baseline_prompts(job: SweepJob) -> dict[str, PromptSet]:
    prompts = {"plain": SEED}
    if job.template:
        prompts["hand-written"] = PromptSet.of(job.template)
    if "ensemble" in job.baselines:
        from open_clip import SIMPLE_IMAGENET_TEMPLATES

        templates = [fill(CLASS) for fill in SIMPLE_IMAGENET_TEMPLATES]
        prompts["ensemble"] = PromptSet((*templates, *filter(None, [job.template])))
    if "random-words" in job.baselines:
        prompts["random-words"] = random_words(job.template or SEED.text, job.settings.seed)
    return {name: prompts[name] for name in job.baselines if name in prompts}


def _method(settings: Settings) -> str:
    """The name of a search's row."""
    if settings.proposer == "llm":
        return settings.strategy
    name = "random-search" if settings.proposer == "random" else settings.proposer.removeprefix(PREFIX)
    return name if settings.strategy == "ipo" else f"{settings.strategy} with {name}"


def _fixed(prompts: dict[str, PromptSet], with_linear_head: bool) -> _Measure:
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        evaluated = tested.evaluate(list(prompts.values()) or [SEED], with_linear_head)
        rows = list(map(tested.row, prompts, evaluated.rows, prompts.values()))
        if evaluated.linear_head is not None:
            rows.append(Measured("linear head", "", evaluated.linear_head))
        return evaluated, rows

    return method


def _searched(name: str, result: PromptSet, examples: ExamplesFitted | None) -> _Measure:
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        # Sentences and examples belong to classes, so only the templates go to another set.
        whole, beside = (result, examples) if is_own else (PromptSet(result.templates), None)
        evaluated = tested.evaluate([SEED, whole] if is_own else [whole], examples=beside)
        rows = [tested.row(name, last := evaluated.rows[-1], whole, beside)]
        if last.words_only:
            rows.append(tested.row(f"{name}, words alone", last.words_only, whole.words_only))
        return evaluated, rows

    return method


def _descriptions(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
    vectors = described(tested.selection.classes, tested.embedder)
    file = Path(tested.settings.classes or "").name
    return _of_vectors(
        tested, {"descriptions": (f"(the mean of each class's descriptions in {file})", vectors)}
    )


def _coop(own: _Tested, updates: int | None, progress: Progress) -> _Measure:
    settings, base = own.settings, own.selection.base
    context = ContextVectors(load_encoder(settings.model, progress), own.embedder.device)
    shots = [replace(each, label=base.index(each.label)) for each in own.selection.train]
    names = [own.selection.classes[index].name for index in base]
    done = context.learn(names, *own.examples(shots), updates, settings.seed, progress)

    @torch.no_grad()
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        names, found = [each.name for each in tested.selection.classes], {}
        for without in (None, *range(len(WORDS))) if is_own else (None,):
            name = "CoOp" if without is None else f"CoOp without vector {without + 1}"
            found[name] = f"({name}, after {done:,} updates)", context.classes(names, without)
        return _of_vectors(tested, found)

    return method


def _of_vectors(tested: _Tested, methods: dict[str, tuple[str, Tensor]]) -> tuple[Evaluated, list[Measured]]:
    """Measures methods that each have a line in place of a prompt, and class vectors [classes, dim]."""
    selection, rows, figures = tested.selection, [], []
    images, labels = tested.examples(selection.test)
    for name, (prompt, vectors) in methods.items():
        logits, groups = images @ vectors.T, (selection.base, selection.novel, range(len(vectors)))
        right = [_right(logits, labels, each) if each else b"" for each in groups]
        base, novel, overall = (
            100 * sum(own) / len(own) if len(each) > 1 else None
            for each, own in zip(groups, right, strict=True)
        )
        h = None if base is None or novel is None else harmonic_mean(base, novel)
        key = hashlib.sha256(prompt.encode()).hexdigest()[:16]
        figures.append(Figures(prompt, key, base, novel, h, overall, None))
        rows.append(Measured(name, prompt, base, novel, h, tuple(filter(None, right[:2]))))
    held_out = sum(each.label in selection.novel for each in selection.test)
    return Evaluated(len(labels) - held_out, held_out, tuple(figures)), rows


def _right(logits: Tensor, labels: Tensor, classes: Sequence[int]) -> bytes:
    """For each image of these classes, whether its logits [images, classes] rank its own first among them."""
    chosen = labels.new_tensor(classes)
    own = torch.isin(labels, chosen)
    return bytes((chosen[logits[own][:, chosen].argmax(1)] == labels[own]).tolist())
