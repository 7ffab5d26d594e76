"""What one job does: an ordinary run, then its test figures with their protocol."""

import hashlib
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from ipo_tui.experiments.coop import WORDS, ContextVectors
from ipo_tui.experiments.jobs import JobResult, Measured, Protocol, SweepJob
from ipo_tui.operations.analyses import CountTry
from ipo_tui.operations.prompts import Submit
from ipo_tui.operations.search import Go
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.scores import ExamplesFitted
from ipo_tui.prompts.sets import CLASS, SEED, PromptSet
from ipo_tui.run.creation import create_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import RunStatus
from ipo_tui.search.scoring import Scoring, load_model
from ipo_tui.settings import Settings
from ipo_tui.stored import digest
from ipo_tui.vision.embedder import Embedder, load_encoder

_LIBRARIES = ("torch", "transformers", "open_clip_torch")
_NO_MASKS = "the paper's figures for masks are those of trained segmenters"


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
        scoring = Scoring(self.embedder, self.selection, self.selection.classes, self.settings.metric)
        return scoring.on_test(prompt_sets, linear_head, examples)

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
            _NO_MASKS if selection.mask_indices else split_departure(Path(self.settings.dataset), len(test)),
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


def measure(job: SweepJob, progress: Progress) -> list[JobResult]:
    folder = RunFolder(runs_folder() / job.run)
    first = None if folder.database.exists() else select(job.settings, progress)
    job.require_unchanged(progress)
    if first:
        create_run(job.settings, first, job.run)
    prompts = _baseline_prompts(job)
    _finish(folder, list(prompts.values()), progress)
    state = folder.state()
    own = _Tested(
        state.settings, replace(state.selection, classes=state.classes), load_model(state.settings, progress)
    )
    if job.kind == "coop":
        method = _coop(own, job.updates, progress)
    elif job.kind == "search":
        method = _searched(state.settings.strategy, state.result or SEED, state.examples)
    else:
        method = _fixed(prompts, "linear-head" in job.baselines)
    evaluated, rows = method(own, True)
    Run(folder.name).do(CountTry(evaluated))
    results = [own.result(rows, job.run)]
    for settings in job.targets:
        selection = select(settings, progress, test_only=True)
        settings = selection.pixels.onto(settings)
        same_model = selection.pixels == state.selection.pixels and all(
            getattr(settings, x) == getattr(job.settings, x) for x in ("model", "fit", "precision")
        )
        embedder = own.embedder if same_model else load_model(settings, progress)
        target = _Tested(settings, selection, embedder)
        results.append(target.result(method(target, False)[1], job.run))
    job.require_unchanged(progress)
    return results


def _finish(folder: RunFolder, prompt_sets: Sequence[PromptSet], progress: Progress) -> None:
    state = folder.state()
    if state.run.status is RunStatus.FINISHED:
        return
    run = Run(folder.name, progress=progress, note=progress)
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
    return {name: prompts[name] for name in job.baselines if name in prompts}


def _row(method: str, figures: Figures) -> Measured:
    return Measured(method, figures.prompt, figures.base, figures.novel, figures.h)


def _fixed(prompts: dict[str, PromptSet], with_linear_head: bool) -> _Measure:
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        evaluated = tested.evaluate(list(prompts.values()) or [SEED], with_linear_head)
        rows = list(map(_row, prompts, evaluated.rows))
        if evaluated.linear_head is not None:
            rows.append(Measured("linear head", "", evaluated.linear_head))
        return evaluated, rows

    return method


def _searched(strategy: str, result: PromptSet, examples: ExamplesFitted | None) -> _Measure:
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        if is_own:
            evaluated = tested.evaluate([SEED, result], examples=examples)
        else:  # sentences and examples belong to classes, so only the templates go to another set
            evaluated = tested.evaluate([PromptSet(result.templates)])
        last = evaluated.rows[-1]
        words = [_row(f"{strategy}, words alone", last.words_only)] if last.words_only else []
        return evaluated, [_row(strategy, last), *words]

    return method


def _coop(own: _Tested, updates: int | None, progress: Progress) -> _Measure:
    settings, base = own.settings, own.selection.base
    context = ContextVectors(load_encoder(settings.model, progress), own.embedder.device)
    shots = [replace(each, label=base.index(each.label)) for each in own.selection.train]
    names = [own.selection.classes[index].name for index in base]
    done = context.learn(names, *own.examples(shots), updates, settings.seed, progress)

    @torch.no_grad()
    def method(tested: _Tested, is_own: bool) -> tuple[Evaluated, list[Measured]]:
        selection, names = tested.selection, [each.name for each in tested.selection.classes]
        images, labels = tested.examples(selection.test)
        rows, figures = [], []
        for without in (None, *range(len(WORDS) * is_own)):
            name = "CoOp" if without is None else f"CoOp without vector {without + 1}"
            logits = images @ context.classes(names, without).T
            figures.append(_figures(f"({name}, after {done:,} updates)", logits, labels, selection))
            rows.append(_row(name, figures[-1]))
        novel = sum(each.label in selection.novel for each in selection.test)
        return Evaluated(len(labels) - novel, novel, tuple(figures)), rows

    return method


def _figures(prompt: str, logits: Tensor, labels: Tensor, selection: Selection) -> Figures:
    """From logits [images, classes]."""

    def accuracy(classes: Sequence[int]) -> float | None:
        if len(classes) < 2:
            return None
        chosen = labels.new_tensor(classes)
        own = torch.isin(labels, chosen)
        return 100 * int((chosen[logits[own][:, chosen].argmax(1)] == labels[own]).sum()) / int(own.sum())

    base, novel = accuracy(selection.base), accuracy(selection.novel)
    h = None if base is None or novel is None else harmonic_mean(base, novel)
    key = hashlib.sha256(prompt.encode()).hexdigest()[:16]
    return Figures(prompt, key, base, novel, h, accuracy(range(logits.shape[1])), None)
