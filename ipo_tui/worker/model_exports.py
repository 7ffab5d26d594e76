"""The exports that load a run's model."""

from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.exports.classifier import write_classifier
from ipo_tui.exports.sentences import fit_lines, shortcut_warnings
from ipo_tui.exports.source import Source
from ipo_tui.runs.options import with_options
from ipo_tui.vision.scorers.classification import class_embeddings, classifier_of
from ipo_tui.vision.specs import absolute_model
from ipo_tui.worker.scoring import load_model, model_notices, reference_of


def classifier(source: Source, folder: Path) -> tuple[str, ...]:
    state, result, options = source.state, source.result, source.options
    if state.settings.kind == "segmentation":
        raise UserError(
            "A segmentation run has no classifier; `predict` writes masks, and JSON has its prompts."
        )
    folder.mkdir(exist_ok=True)
    given = {name: value for name in ("model", "device") if (value := getattr(options, name))}
    embedder = load_model(with_options(state.settings, given), source.progress)
    if result.centring:
        reference = reference_of(embedder, state)
        sets = {"class": result} | ({"words_only": result.words_only} if result.residual else {})
        tensors = {
            f"{name}_{part}": tensor
            for name, each in sets.items()
            for part, tensor in classifier_of(embedder, state.classes, each, reference)._asdict().items()
        }
    else:
        tensors = {"class_embeddings": class_embeddings(embedder, state.classes, result)}
    write_classifier(
        folder,
        model=absolute_model(options.model) if options.model else state.settings.model,
        facts=embedder.facts,
        fit=state.settings.fit,
        logit_scale=embedder.logit_scale,
        classes=state.classes,
        prompt_set=result,
        embeddings={name: each.float().cpu().numpy() for name, each in tensors.items()},
        notes=[*fit_lines(state, state.best), *shortcut_warnings(state)] if state.best else [],
    )
    return model_notices(embedder, state)
