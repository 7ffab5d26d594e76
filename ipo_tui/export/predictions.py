"""What a run's result says of new images, and those predictions as JSON and CSV."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

from ipo_tui.export.tables import csv_text
from ipo_tui.prompts.scores import Explanation
from ipo_tui.run.summary import Json

_LABEL_COLUMNS = ("path", "label", "confidence", "rank", "probability", "known", "accepted", "verdict")
_MASK_COLUMNS = ("path", "label", "confidence", "mask", "overlay")
_SENTENCES = 3  # in a table or CSV; JSON has them all


@dataclass(frozen=True)
class Predicted:
    """What the result says of one image."""

    path: str
    error: str | None = None  # why the image could not be read; nothing else is then set
    top: tuple[tuple[str, float], ...] = ()  # labels with their confidence, best first
    # In a classification run:
    probability: float | None = None
    known: bool | None = None
    accepted: bool | None = None
    verdict: str | None = None
    explanation: Explanation | None = None
    sorted_to: str | None = None
    # In a run of tags, whose set is the one label in `top`:
    tags: tuple[str, ...] | None = None
    probabilities: dict[str, float] | None = None  # of every tag
    # In a segmentation run:
    shares: dict[str, float] | None = None  # of the pixels, by label
    mask: bytes | None = None  # an indexed PNG, unless it was written to `mask_file`
    mask_file: str | None = None
    overlay_file: str | None = None

    @property
    def runner_up(self) -> str | None:
        """The label that `explanation` argues against."""
        return self.explanation.top[1][0] if self.explanation and len(self.explanation.top) > 1 else None


def prediction_document(found: Predicted) -> Json:
    top = [{"label": label, "confidence": share} for label, share in found.top]
    row: Json = {"path": printable(found.path), **top[0]}
    if found.mask_file and found.overlay_file:
        files = {"mask": printable(found.mask_file), "overlay": printable(found.overlay_file)}
        return row | {"shares": found.shares} | files
    row |= {"top": top, "probability": found.probability, "known": found.known}
    row |= {"accepted": found.accepted, "verdict": found.verdict}
    if found.tags is not None:
        row |= {"tags": list(found.tags), "probabilities": found.probabilities}
    if found.explanation:
        row |= {"runner_up": found.runner_up, "reasons": [asdict(each) for each in found.explanation.reasons]}
    if found.sorted_to:
        row["sorted_to"] = printable(found.sorted_to)
    return row


def joint_document(by_run: Mapping[str, Predicted]) -> Json:
    """One image's predictions by several runs."""
    rows = {name: prediction_document(each) for name, each in by_run.items()}
    [path] = {row.pop("path") for row in rows.values()}
    return {"path": path, "runs": rows}


def joint_csv_lines(images: Iterable[Mapping[str, Predicted]]) -> Iterator[str]:
    """Yields the header, then a row for each image with each run's label, probability and verdict."""
    for count, row in enumerate(map(joint_document, images)):
        cells = {
            f"{name}.{key}": own[key]
            for name, own in row["runs"].items()
            for key in ("label", "probability", "verdict")
        }
        text = csv_text(columns := ("path", *cells), [(row["path"], *cells.values())])
        yield text[len(csv_text(columns, ())) :] if count else text


def reason_lines(found: Predicted) -> list[str]:
    """The strongest sentences and the other reasons, each after its lead."""
    reasons = sorted(found.explanation.reasons if found.explanation else (), key=lambda x: -abs(x.lead))
    strongest = [each for each in reasons if each.kind == "sentence"][:_SENTENCES]
    strongest += [each for each in reasons if each.kind != "sentence"]
    lines = []
    for each in sorted(strongest, key=lambda each: -each.lead):
        text = f"{each.label}: “{each.text}”" if each.kind == "sentence" else each.text
        examples = f", such as {', '.join(map(printable, each.images))}" if each.images else ""
        lines.append(f"{each.lead:+.1f} {text}{examples}")
    return lines


def csv_lines(predictions: Iterable[Predicted]) -> Iterator[str]:
    """Yields CSV text as the predictions come, the header first. Unread images are left out."""
    for count, found in enumerate(each for each in predictions if not each.error):
        columns, rows = _csv_rows(found)
        text = csv_text(columns, rows)
        yield text[len(csv_text(columns, ())) :] if count else text


def _csv_rows(found: Predicted) -> tuple[tuple[str, ...], list[list[object]]]:
    """A row for each of the top labels. `probability` and the reasons are of the first alone."""
    row = prediction_document(found)
    if found.mask_file:
        return _MASK_COLUMNS, [[row[column] for column in _MASK_COLUMNS]]
    verdict = [str(row[column]).lower() for column in ("known", "accepted", "verdict")]
    rows: list[list[object]] = [
        [row["path"], label, share, rank, found.probability if rank == 1 else None, *verdict]
        for rank, (label, share) in enumerate(found.top, 1)
    ]
    shares = found.probabilities or {}
    columns = (*_LABEL_COLUMNS, *(f"probability.{tag}" for tag in shares))
    rows[0] += shares.values()
    if not found.explanation:
        return columns, rows
    reasons = f"over {found.runner_up}: {'; '.join(reason_lines(found))}"
    return (*columns, "reasons"), [[*rows[0], reasons], *([*each, None] for each in rows[1:])]


def printable(path: str) -> str:
    """Replaces the bytes of a file's name that are not UTF-8, since JSON cannot hold them."""
    return os.fsencode(path).decode(errors="replace")
