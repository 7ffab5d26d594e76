"""Audits, confusion matrices and explanations as JSON."""

from dataclasses import asdict

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.exports.summary import Json
from ipo_tui.prompts.scores import Explanation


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
