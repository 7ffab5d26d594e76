"""A run's result on new images, for the command and the API alike."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.history.state import RunState
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.explaining import Explainer
from ipo_tui.vision.embedder import Embedder
from ipo_tui.vision.scorers.classification import classifier_of
from ipo_tui.vision.scorers.mask_prediction import Segmented, predict_masks
from ipo_tui.vision.scorers.prediction import Prediction, predictions
from ipo_tui.worker.scoring import reference_of


def label_images(
    embedder: Embedder,
    state: RunState,
    decision: Decision,
    paths: Sequence[Path],
    top_k: int = 1,
    explain: bool = False,
) -> Iterator[Prediction]:
    result = state.result
    assert result
    reference, explainer = reference_of(embedder, state), None
    if explain:
        explainer = Explainer.of(
            result,
            state.classes,
            lambda texts: embedder.texts(texts).cpu().numpy(),
            embedder.logit_scale,
            reference,
        )
    classifier = classifier_of(embedder, state.classes, result, reference)
    return predictions(embedder, state.classes, classifier, paths, top_k, decision, explainer)


def segment_images(
    embedder: Embedder, state: RunState, paths: Sequence[Path]
) -> Iterator[Segmented | UserError]:
    assert state.result
    return predict_masks(embedder, state.classes, state.result, paths, reference_of(embedder, state))
