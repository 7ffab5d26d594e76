"""What `Run.predict` returns: pairs of label and confidence by path, with the rest as their attributes."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ipo_tui.data.checks import pixel_warnings
from ipo_tui.data.masks import indexed
from ipo_tui.errors import UserError
from ipo_tui.export.scripts.labels import verdict
from ipo_tui.prompts.scores import Reason
from ipo_tui.run.state import RunState
from ipo_tui.search.result import Result

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ipo_tui.vision.embedder import Embedder

_log = logging.getLogger("ipo_tui")


class Prediction(tuple[str, float]):
    """Unpacks as (label, confidence)."""

    label: str
    confidence: float
    # In a classification run:
    probability: float | None = None
    known: bool | None = None
    accepted: bool | None = None
    verdict: str | None = None  # "accepted", "unsure" or "none of these"
    reasons: tuple[Reason, ...] = ()
    # In a segmentation run:
    mask: "NDArray[Any] | None" = None  # [height, width], with the indices of the data's own masks
    shares: dict[str, float] | None = None

    @classmethod
    def of(cls, label: str, confidence: float, **rest: object) -> "Prediction":
        made = cls((label, confidence))
        vars(made).update(label=label, confidence=confidence, **rest)
        return made


class Predictions(dict[Path, Prediction]):
    skipped: dict[Path, str]  # the files that could not be read, each with the reason


def predicted(embedder: "Embedder", state: RunState, paths: Sequence[Path], explain: bool) -> Predictions:
    found = Predictions()
    found.skipped = {}
    if state.settings.kind != "segmentation":
        _label(embedder, state, paths, explain, found)
    elif explain:
        raise UserError("explain is for classification, and this run segments.")
    else:
        _segment(embedder, state, paths, found)
    if not found:
        raise UserError(next(iter(found.skipped.values())))
    for reason in found.skipped.values():
        _log.warning("Skipped: %s", reason)
    for warning in pixel_warnings(paths, embedder.pixel_rule):
        _log.warning("%s", warning)
    return found


def _label(
    embedder: "Embedder", state: RunState, paths: Sequence[Path], explain: bool, found: Predictions
) -> None:
    result = Result.to_ship(embedder, state)
    for note in result.decision.notes:
        _log.warning(note)
    for path, each in zip(paths, result.label(paths, 1, explain), strict=True):
        if each.error:
            found.skipped[path] = each.error
            continue
        found[path] = Prediction.of(
            *each.top[0],
            probability=each.probability,
            known=each.known,
            accepted=each.accepted,
            verdict=verdict(bool(each.known), bool(each.accepted)),
            reasons=each.explanation.reasons if each.explanation else (),
        )


def _segment(embedder: "Embedder", state: RunState, paths: Sequence[Path], found: Predictions) -> None:
    for path, each in zip(paths, Result.to_ship(embedder, state).segment(paths), strict=True):
        if isinstance(each, UserError):
            found.skipped[path] = str(each)
            continue
        label, confidence, shares = each.summary(state.selection)
        mask = np.array(indexed(each.labels, state.selection))
        found[path] = Prediction.of(label, confidence, mask=mask, shares=shares)
