"""A run's images with their corrected labels, as a table that `ipo-tui run` reads."""

from pathlib import Path

from ipo_tui.exports.tables import csv_text
from ipo_tui.history.state import RunState


def manifest_csv(state: RunState) -> str:
    """Without the images that are excluded or have no label. Paths are absolute."""
    selection = state.selection
    rows = (
        (str(Path(selection.root, each.path)), selection.classes[each.label].label, side)
        for side in ("train", "val", "test")
        for each in getattr(selection, side)
    )
    return csv_text(("path", "label", "split"), rows)
