"""Audits, confusion matrices, explanations and thresholds as JSON and in words."""

from collections.abc import Sequence
from dataclasses import asdict

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.analysis.coverage import Coverage, among_known, by_class, curve, of_tag, overall
from ipo_tui.data.edits import Added
from ipo_tui.data.spelling import some
from ipo_tui.kinds import TAGS
from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.scores import Explanation, Outcome
from ipo_tui.run.changes import between, changes_document
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Thresholded
from ipo_tui.run.summary import Json, estimate_row, image_counts


def audit_document(audited: Audited) -> Json:
    return {
        "labels": [asdict(each) for each in audited.labels],
        "duplicates": [list(each.paths) for each in audited.duplicates],
        "duplicate_splits": [list(each.sides) for each in audited.duplicates],
    }


def confusion_document(found: ConfusionMatrix) -> Json:
    """A row of the matrix is a true class, and a column a predicted one."""
    labels = found.labels
    matrix = [[0] * len(labels) for _ in labels]
    for cell in found.cells:
        matrix[cell.truth][cell.predicted] = cell.images
    return {
        "split": found.split,
        "classes": [
            {"label": label, "precision": precision, "recall": recall}
            for label, (precision, recall) in zip(labels, found.precision_and_recall(), strict=True)
        ],
        "matrix": matrix,
        "mistakes": [
            {
                "path": x.path,
                "label": labels[x.truth],
                "predicted": labels[x.predicted],
                "confidence": x.confidence,
            }
            for x in found.outcomes
            if not x.correct
        ],
    }


def explanation_document(explanation: Explanation) -> Json:
    return {
        "top": [{"label": label, "probability": probability} for label, probability in explanation.top],
        "reasons": [asdict(each) for each in explanation.reasons],
    }


def held_out(state: RunState) -> tuple[Outcome, ...]:
    return among_known(state.estimated.outcomes, state.steering.thresholds.keep) if state.estimated else ()


def tag_rows(state: RunState) -> list[Json]:
    """Each tag's threshold, with its figures on held-out images."""
    if not (estimated := state.estimated):
        return []
    by_hand, rows = dict(state.steering.thresholds.tags), []
    for index, (name, fit) in enumerate(zip(state.classes, estimated.tags, strict=False)):
        own, threshold = of_tag(estimated.outcomes, index), by_hand.get(name.label, fit.threshold)
        said, images = overall(own, threshold), sum(each.correct for each in own)
        low, high = said.interval or (None, None)
        rows.append(
            {
                "label": name.label,
                "threshold": threshold,
                "by_hand": name.label in by_hand,
                "images": images,
                "average_precision": fit.average_precision if own else None,
                "recall": 100 * said.right / images if images else None,
                "precision": said.precision,
                "low": low,
                "high": high,
            }
        )
    return rows


def coverage_summary(state: RunState) -> Json:
    if state.kind is TAGS:
        return {
            "keep": state.steering.thresholds.keep,
            "method": state.estimate.method,
            "tags": tag_rows(state),
        }
    thresholds, outcomes, base = state.steering.thresholds, held_out(state), state.base_classes
    classes = zip(base, by_class(outcomes, len(base), thresholds.probability), strict=True)
    return {
        "keep": thresholds.keep,
        "probability": thresholds.probability,
        "method": state.estimate.method,
        "overall": _row(overall(outcomes, thresholds.probability)) if outcomes else None,
        "curve": [_row(each) for each in curve(outcomes, thresholds.probability) if outcomes],
        "classes": [{"label": name.label, **_row(each)} for name, each in classes if outcomes],
        "notes": coverage_notes(state),
    }


def coverage_notes(state: RunState) -> list[str]:
    if not (outcomes := held_out(state)):
        return [f"There is no coverage to show: {state.estimate.note}."]
    how = "validation images" if state.estimate.method == "validation" else "training images, each held out"
    notes = [
        f"Coverage is the share that is known and accepted, of {len(outcomes):,} {how}. "
        "Precision is the share of those that are right."
    ]
    if novel := [state.classes[index].label for index in state.selection.novel]:
        notes.append(
            f"The novel classes ({some(novel, 3, 20)}) are left out, so real precision may be lower."
        )
    return notes


def thresholds_text(thresholds: Thresholded) -> str:
    turned = (
        f"“None of these” keeps {100 * thresholds.keep:g}% of images like the training images."
        if thresholds.keep < 1
        else "“None of these” is off."
    )
    if not thresholds.probability:
        return f"{turned}\nAny probability is accepted."
    return f"{turned}\nBelow probability {thresholds.probability:g}, an image is left for a person."


def precision_text(coverage: Coverage) -> str:
    """Such as 96.2 (89–99)."""
    if not coverage.interval:
        return percent(None)
    return "{} ({:.0f}–{:.0f})".format(percent(coverage.precision), *coverage.interval)


def _row(coverage: Coverage) -> Json:
    low, high = coverage.interval or (None, None)
    return {
        "probability": coverage.probability,
        "images": coverage.images,
        "accepted": coverage.accepted,
        "coverage": coverage.coverage,
        "precision": coverage.precision,
        "low": low,
        "high": high,
    }


def change_document(before: RunState, state: RunState, done: str | None) -> Json:
    """What a change did, the run's figures after it, and which held-out predictions it changed."""
    refitted = before.estimated and state.estimated and before.estimated != state.estimated
    return {
        "done": done,
        "changes": changes_document(between(before, state, done or "")) if refitted else None,
        "estimate": estimate_row(state),
        "images": image_counts(state),
        "result": state.result and state.result.text,
    }


def addition_document(state: RunState, records: Sequence[int]) -> Json:
    """Counts what the `Added` among `records` brought."""
    edits = (state.actions.get(seq) for seq in records)
    added = next((each for each in edits if isinstance(each, Added)), Added(0))
    counts = {side: len(getattr(added, side)) for side in ("train", "val", "test", "to_review", "replaced")}
    return counts | {"classes": [each.label for each in added.classes]}
