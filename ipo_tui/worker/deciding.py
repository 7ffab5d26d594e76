"""A run's rule for "none of these" and for what is left to a person, under a loaded model."""

from typing import TYPE_CHECKING

from ipo_tui.history.state import RunState
from ipo_tui.prompts.decision import Decision
from ipo_tui.worker.scoring import reference_of

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def decision_of(embedder: "Embedder", state: RunState) -> Decision:
    """For the result of a classification run, over all of `state.classes`."""
    thresholds, labels = state.steering.thresholds, [each.label for each in state.classes]
    temperature = state.estimated.temperature if state.estimated else 1.0
    reference = reference_of(embedder, state)()
    return Decision.of(reference, labels, temperature, thresholds.keep, thresholds.probability)
