"""The classifier export, and what it shares with the ONNX export: a run's model, loaded."""

from dataclasses import dataclass
from pathlib import Path

from ipo_tui.exports.classifier import write_classifier
from ipo_tui.exports.sentences import fit_lines, shortcut_warnings
from ipo_tui.exports.source import Source
from ipo_tui.prompts.classifier import Classifier, Floats
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.revision import hub_origin
from ipo_tui.vision.scorers.classification import class_embeddings, classifier_of
from ipo_tui.vision.specs import absolute_model
from ipo_tui.worker.deciding import decision_of
from ipo_tui.worker.exporting import settings_for
from ipo_tui.worker.scoring import load_model, model_notices, reference_of


@dataclass(frozen=True)
class Loaded:
    source: Source
    model: str
    embedder: Embedder
    result: PromptSet
    decision: Decision | None  # None for masks

    @classmethod
    def of(cls, source: Source) -> "Loaded":
        state, result, options = source.state, source.result, source.options
        embedder = load_model(settings_for(source), source.progress)
        model = absolute_model(options.model) if options.model else state.settings.model
        masks = state.settings.kind == "segmentation"
        return cls(source, model, embedder, result, None if masks else decision_of(embedder, state))

    def classifier(self, prompt_set: PromptSet) -> Classifier[Floats]:
        state = self.source.state
        tensors = classifier_of(self.embedder, state.classes, prompt_set, reference_of(self.embedder, state))
        return Classifier(*(each.float().cpu().numpy() for each in tensors))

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
        from ipo_tui.worker.onnx_export import onnx_folder

        return onnx_folder(source, folder)
    loaded = Loaded.of(source)
    if result.centring:
        sets = {"class": result} | ({"words_only": result.words_only} if result.residual else {})
        tensors = {
            f"{name}_{part}": tensor
            for name, each in sets.items()
            for part, tensor in loaded.classifier(each)._asdict().items()
        }
    else:
        vectors = class_embeddings(loaded.embedder, state.classes, result)
        tensors = {"class_embeddings": vectors.float().cpu().numpy()}
    origin = hub_origin(loaded.model)
    write_classifier(
        folder,
        model=loaded.model,
        facts=loaded.embedder.facts,
        fit=state.settings.fit,
        logit_scale=loaded.embedder.logit_scale,
        classes=state.classes,
        prompt_set=result,
        embeddings=tensors,
        notes=loaded.evidence,
        decision=loaded.decision,
        origin=origin,
    )
    local = f"classify.py loads {loaded.model}, which must stay there. An ONNX export holds its model."
    return loaded.notices if origin else (*loaded.notices, local)
