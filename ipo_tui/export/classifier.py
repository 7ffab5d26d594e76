"""A result as weights, with a script that labels images without this package."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ipo_tui.core.classifier import Classifier, Floats
from ipo_tui.errors import UserError
from ipo_tui.export.script import script_text
from ipo_tui.export.source import Source
from ipo_tui.export.writers import settings_for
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
    notes: Sequence[str] = (),
    decision: Decision | None = None,
    origin: Mapping[str, str] | None = None,
    model_files: Sequence[Path] = (),
) -> None:
    """Writes `classifier.safetensors`, `classify.py` and what to install.

    Only plain words have `class_embeddings`, so a program that knows only those stops, and is not wrong.
    `origin` says where on the hub the model is, and `model_files` are those of a local one, which are copied.
    """
    (weights, offsets), words = classifier.linear, classifier.words
    tensors, format = {"class_weights": weights, "class_offsets": offsets}, 2
    if classifier.examples:
        tensors |= {"words_only_weights": words.weights, "words_only_offsets": words.offsets}
        format = 3 if weights.shape != words.weights.shape else 2
    elif not prompt_set.centring:
        tensors, format = {"class_embeddings": weights / logit_scale}, 1
    metadata = {
        "format": f"ipo-tui classifier {format}",
        "logit_scale": repr(float(logit_scale)),
        **result_metadata(model, facts, fit, classes, prompt_set, notes, decision),
        **(origin or {}),
    }
    tensors |= decision_tensors(decision) if decision else {}
    file = save({name: np.ascontiguousarray(each, np.float32) for name, each in tensors.items()}, metadata)
    library = ("open_clip_torch", "torchvision") if model == "clip" or model.startswith("open_clip:") else ()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_export(folder / "classifier.safetensors", file)
        save_export(folder / "classify.py", script_text("torch_classify").encode())
        for source in model_files:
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
    decision: Decision | None,
) -> dict[str, str]:
    return {
        "model": short_path(model),
        "weights": facts.weights,
        "precision": facts.precision,
        "fit": fit,
        "preprocessing": facts.preprocessing,
        "labels": json.dumps([name.label for name in classes]),
        "names": json.dumps([name.name for name in classes]),
        "prompt_set": json.dumps(prompt_set.as_json()),
        "notes": json.dumps([*notes, *(decision.notes if decision else ())]),
    } | ({"keep": repr(decision.keep)} if decision else {})


def decision_tensors(decision: Decision) -> dict[str, Floats]:
    """A number is a tensor of one value."""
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
    """With what reads images. A project's own requirements.txt stays, and this list takes another name."""
    path = folder / "requirements.txt"
    if path.exists() and not path.read_bytes().startswith(_REQUIREMENTS_HEADER.encode()):
        path = folder / "classify-requirements.txt"
    # What follows a + names a build, which only its maker's own index has.
    pins = (f"{x}=={version(x).partition('+')[0]}\n" for x in (*packages, "numpy", "pillow", "pillow-heif"))
    save_export(path, "".join((_REQUIREMENTS_HEADER, *pins)).encode())


@dataclass(frozen=True)
class Loaded:
    source: Source
    model: str
    embedder: Embedder
    result: Result
    decision: Decision | None  # None for masks

    @classmethod
    def of(cls, source: Source) -> "Loaded":
        state, options, _ = source.state, source.options, source.result  # which refuses a run without one
        embedder = load_model(settings_for(source), source.progress)
        model = absolute_model(options.model) if options.model else state.settings.model
        result, masks = Result.to_ship(embedder, state), state.settings.kind == "segmentation"
        return cls(source, model, embedder, result, None if masks else result.decision)

    @property
    def evidence(self) -> list[str]:
        state = self.source.state
        return [*fit_lines(state, state.best), *shortcut_warnings(state)] if state.best else []

    @property
    def notices(self) -> tuple[str, ...]:
        return *model_notices(self.embedder, self.source.state), *(
            self.decision.notes if self.decision else ()
        )


def classifier(source: Source, folder: Path) -> tuple[str, ...]:
    state, result = source.state, source.result
    folder.mkdir(exist_ok=True)
    if state.settings.kind == "segmentation":
        from ipo_tui.export.onnx import onnx_folder

        return onnx_folder(source, folder)
    loaded = Loaded.of(source)
    write_classifier(
        folder,
        model=loaded.model,
        facts=loaded.embedder.facts,
        fit=state.settings.fit,
        logit_scale=loaded.embedder.logit_scale,
        classes=state.classes,
        prompt_set=result,
        classifier=loaded.result.classifier,
        notes=loaded.evidence,
        decision=loaded.decision,
        origin=hub_origin(loaded.model),
        model_files=local_files(loaded.model),
    )
    return loaded.notices
