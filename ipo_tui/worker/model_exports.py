"""The classifier export, and what it shares with the ONNX export: a run's model, loaded."""

from dataclasses import dataclass
from pathlib import Path

from ipo_tui.exports.classifier import write_classifier
from ipo_tui.exports.sentences import fit_lines, shortcut_warnings
from ipo_tui.exports.source import Source
from ipo_tui.prompts.decision import Decision
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.revision import hub_origin, local_files
from ipo_tui.vision.specs import absolute_model
from ipo_tui.worker.exporting import settings_for
from ipo_tui.worker.result import Result
from ipo_tui.worker.scoring import load_model, model_notices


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
        from ipo_tui.worker.onnx_export import onnx_folder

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
