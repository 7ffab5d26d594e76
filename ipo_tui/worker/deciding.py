"""A run's rule for "none of these" and for what is left to a person, under a loaded model."""

from typing import TYPE_CHECKING

import numpy as np

from ipo_tui.errors import OutOfMemory, UserError
from ipo_tui.history.state import RunState
from ipo_tui.prompts.classifier import Reference
from ipo_tui.prompts.decision import Decision
from ipo_tui.prompts.sets import SEED
from ipo_tui.worker.estimating import estimated_of
from ipo_tui.worker.scoring import reference_of

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def decision_of(embedder: "Embedder", state: RunState) -> Decision:
    """For the result of a classification run, over all of `state.classes`.

    A run of the first release recorded no embeddings. Without its images, the notes say what is lost.
    """
    reference, temperature, notes = None, 1.0, []
    try:
        reference = reference_of(embedder, state)()
        estimated = estimated_of(embedder, state)
        temperature = estimated.temperature
        if not estimated.outcomes:
            notes.append(f"`probability` is not calibrated, since {estimated.estimate.note}.")
    except OutOfMemory:
        raise
    except UserError as error:
        notes.append(f"`probability` is not calibrated, since it needs the training images. {error}")
    if reference is None:
        reference = Reference(np.zeros((0, embedder.texts([SEED.text]).shape[1]), np.float32), ())
    thresholds, labels = state.steering.thresholds, [each.label for each in state.classes]
    return Decision.of(reference, labels, temperature, thresholds.keep, thresholds.probability, notes)
