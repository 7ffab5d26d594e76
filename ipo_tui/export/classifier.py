"""The classifier export, weights with a script for torch, and the parts that the ONNX export shares."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ipo_tui.core.classifier import Classifier, Floats
from ipo_tui.errors import UserError
from ipo_tui.export.script import script_text
from ipo_tui.export.source import ExportSource
from ipo_tui.paths import save_export
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.run.short_paths import short_path
from ipo_tui.run.summary import fit_lines, shortcut_warnings
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import load_model, model_notices
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.model_files import hub_origin, local_files
from ipo_tui.vision.specs import absolute_model

_REQUIREMENTS_HEADER = "# What classify.py needs, in the versions that made this export.\n"


@dataclass(frozen=True)
class LoadedResult:
    """A run's result with its vision model loaded."""

    source: ExportSource
    prompt_set: PromptSet
    model: str  # as `--model` names it, from any working directory
    embedder: Embedder
    result: Result

    @classmethod
    def of(cls, source: ExportSource) -> "LoadedResult":
        """A run without a result is refused before the model loads."""
        state, options, prompt_set = source.state, source.options, source.result
        embedder = load_model(source.settings, source.progress)
        model = absolute_model(options.model) if options.model else state.settings.model
        return cls(source, prompt_set, model, embedder, Result.to_ship(embedder, state))

    @property
    def evidence(self) -> list[str]:
        """Lines for the exported file: how the result was fitted, and the shortcuts that it may rely on."""
        state = self.source.state
        return [*fit_lines(state, state.best), *shortcut_warnings(state)] if state.best else []

    @property
    def notices(self) -> tuple[str, ...]:
        """Lines about the loaded model, for the person who exports."""
        return model_notices(self.embedder, self.source.state)


def classifier_folder(source: ExportSource, folder: Path) -> tuple[str, ...]:
    """Writes the classifier export into `folder`, and returns notes for the user."""
    source.make_folder(folder)
    loaded, state = LoadedResult.of(source), source.state
    decision = loaded.result.decision
    write_classifier(
        folder,
        model=loaded.model,
        facts=loaded.embedder.facts,
        fit=state.settings.fit,
        logit_scale=loaded.embedder.logit_scale,
        classes=state.classes,
        prompt_set=loaded.prompt_set,
        classifier=loaded.result.classifier,
        decision=decision,
        notes=loaded.evidence,
        thresholds=loaded.result.tags.thresholds if loaded.result.tags else None,
    )
    return *loaded.notices, *decision.notes


def write_classifier(
    folder: Path,
    *,
    model: str,
    facts: ModelFacts,
    fit: str,
    logit_scale: float,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    classifier: Classifier,
    decision: Decision,
    notes: Sequence[str],
    thresholds: Floats | None = None,
) -> None:
    """Writes `classifier.safetensors`, `classify.py`, the requirements, and a copy of a local model.

    Only plain words get `class_embeddings`. A program that reads only those then fails on any other
    classifier, and gives no wrong labels. `thresholds` are those of tags, whose `classifier` is calibrated.
    """
    (weights, offsets), words = classifier.linear, classifier.words
    tensors, format = {"class_weights": weights, "class_offsets": offsets}, 2
    if classifier.examples:
        tensors |= {"words_only_weights": words.weights, "words_only_offsets": words.offsets}
        format = 3 if weights.shape != words.weights.shape else 2
    elif not prompt_set.centring and thresholds is None:
        tensors, format = {"class_embeddings": weights / logit_scale}, 1
    if thresholds is not None:
        tensors["thresholds"] = thresholds
    metadata = {
        "format": f"ipo-tui {'classifier' if thresholds is None else 'tags'} {format}",
        "logit_scale": repr(float(logit_scale)),
        **result_metadata(model, facts, fit, classes, prompt_set, [*notes, *decision.notes]),
        "keep": repr(decision.keep),
    }
    tensors |= decision_tensors(decision)
    file = save({name: np.ascontiguousarray(each, np.float32) for name, each in tensors.items()}, metadata)
    library = ("open_clip_torch", "torchvision") if model == "clip" or model.startswith("open_clip:") else ()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_export(folder / "classifier.safetensors", file)
        save_export(folder / "classify.py", script_text("torch_classify").encode())
        for source in local_files(model):
            (target := folder / source.parent.name / source.name).parent.mkdir(exist_ok=True)
            with suppress(shutil.SameFileError):
                shutil.copyfile(source, target)
        write_requirements(folder, ("torch", *library, "transformers", "safetensors"))
    except OSError as error:
        raise UserError(f"Cannot write to {folder} ({error.strerror}); choose another folder.") from error


def result_metadata(
    model: str,
    facts: ModelFacts,
    fit: str,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    notes: Sequence[str],
) -> dict[str, str]:
    """The entries that every exported model's file has: its vision model, classes, prompts and notes."""
    return {
        "model": short_path(model),
        "weights": facts.weights,
        "precision": facts.precision,
        "fit": fit,
        "preprocessing": facts.preprocessing,
        "labels": json.dumps([name.label for name in classes]),
        "names": json.dumps([name.name for name in classes]),
        "prompt_set": json.dumps(prompt_set.as_json()),
        "notes": json.dumps(notes),
        **hub_origin(model),
    }


def decision_tensors(decision: Decision) -> dict[str, Floats]:
    """The decision's fields by their names in an exported file. A number becomes a tensor of one value."""
    tensors = {
        "anchors": decision.novelty.anchors,
        "anchor_scales": decision.novelty.scales,
        "neighbours": decision.novelty.neighbours,
        "limits": decision.limits,
        "temperature": decision.temperature,
        "least_probability": decision.least_probability,
    }
    return {name: np.array(each, np.float32, ndmin=1) for name, each in tensors.items()}


def write_requirements(folder: Path, packages: Iterable[str]) -> None:
    """Pins `packages` and the image libraries. Beside a project's own list, this one takes another name."""
    path = folder / "requirements.txt"
    if path.exists() and not path.read_bytes().startswith(_REQUIREMENTS_HEADER.encode()):
        path = folder / "classify-requirements.txt"
    # What follows a + names a build, which only its maker's own index has.
    pins = (f"{x}=={version(x).partition('+')[0]}\n" for x in (*packages, "numpy", "pillow", "pillow-heif"))
    save_export(path, "".join((_REQUIREMENTS_HEADER, *pins)).encode())
