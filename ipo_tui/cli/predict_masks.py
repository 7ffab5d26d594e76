"""`ipo-tui predict` on a segmentation run: a mask and an overlay for each image."""

import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.cli.output import Reporter, print_json, print_table, printable
from ipo_tui.cli.result import load_classifier
from ipo_tui.datasets.segmentation.painting import class_colours, indexed, overlay
from ipo_tui.datasets.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.exports.summary import Json
from ipo_tui.exports.tables import csv_text
from ipo_tui.history.state import RunState
from ipo_tui.worker.scoring import reference_of

if TYPE_CHECKING:
    from ipo_tui.vision.scorers.mask_prediction import Segmented

_COLUMNS = ("path", "label", "confidence", "mask", "overlay")


def write_masks(state: RunState, paths: Sequence[Path], args: Namespace) -> None:
    out, selection = args.out or Path(f"{args.run}-masks"), state.selection
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; give --out a folder.")
    if out.resolve() == Path(selection.root).resolve():
        raise UserError(f"{out} holds the run's own masks; give --out another folder.")
    written_to = [(out / name).resolve() for name in ("masks", "overlays")]
    paths = [path for path in paths if not any(map(path.resolve().is_relative_to, written_to))]
    if not paths:
        raise UserError(f"These images are where the masks would go; give --out a folder other than {out}.")
    if out.is_dir() and any(out.iterdir()) and not args.force:
        raise UserError(f"{out} is not empty; give --out another folder, or --force to write into it.")
    rows, colours = [], class_colours(selection)
    with Reporter() as reporter:
        embedder, result = load_classifier(state, args, reporter)
        from ipo_tui.vision.scorers.mask_prediction import predict_masks

        predictions = predict_masks(embedder, state.classes, result, paths, reference_of(embedder, state))
        for path, name, found in zip(paths, _names(paths), predictions, strict=True):
            if isinstance(found, UserError):
                reporter.note(f"Skipped: {found}")
                continue
            files = {"mask": out / "masks" / f"{name}.png", "overlay": out / "overlays" / f"{name}.jpg"}
            for file in files.values():
                file.parent.mkdir(parents=True, exist_ok=True)
            indexed(found.labels, selection).save(files["mask"])
            overlay(found.image, found.labels, colours).save(files["overlay"], quality=90)
            written = {key: printable(str(file)) for key, file in files.items()}
            rows.append({"path": printable(str(path)), **_summary(found, selection), **written})
        if not rows:
            raise UserError("None of these images could be read.")
        lines = zip(selection.mask_indices, selection.classes, strict=True)
        (out / "classes.txt").write_text(
            "".join(f"{i} {each.label}\n" for i, each in lines), encoding="utf-8"
        )
        reporter.note(f"Wrote masks/, overlays/ and classes.txt in {out}.")
    if args.json:
        print_json(rows)
    elif args.csv:
        sys.stdout.write(csv_text(_COLUMNS, ([row[column] for column in _COLUMNS] for row in rows)))
    else:
        cells = ((f"{row['shares'][row['label']]:.0%}", row["label"], row["mask"]) for row in rows)
        print_table(("area", "largest class", "mask"), cells, numeric=1)


def _summary(found: "Segmented", selection: Selection) -> Json:
    """An image's label is its largest class but the background."""
    import numpy as np

    shares = np.bincount(found.labels.ravel()) / found.labels.size
    present = sorted(np.flatnonzero(shares).tolist(), key=lambda label: -shares[label])
    largest = next((label for label in present if label != selection.background), present[0])
    return {
        "label": selection.classes[largest].label,
        "confidence": float(found.confidence[found.labels == largest].mean()),
        "shares": {selection.classes[label].label: float(shares[label]) for label in present},
    }


def _names(paths: Sequence[Path]) -> list[Path]:
    """Below the folder that the images share. Those that differ only in their ending keep it."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (drops `..` and follows no link)
    shared = os.path.commonpath([path.parent for path in whole])
    uses = Counter(name for path in whole for name in {path.with_suffix(""), path})
    return [
        (path if uses[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(shared)
        for path in whole
    ]
