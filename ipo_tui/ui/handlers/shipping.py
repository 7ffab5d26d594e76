"""Set the thresholds, predict and export."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ipo_tui.data.files import existing
from ipo_tui.errors import UserError
from ipo_tui.export.formats import FORMATS, PRECISIONS, choose_format
from ipo_tui.export.source import ExportOptions
from ipo_tui.operations.deployment import Export, Predict
from ipo_tui.paths import typed_path
from ipo_tui.run.documents import require_classification
from ipo_tui.ui.dialogs.fields import FieldsDialog
from ipo_tui.ui.dialogs.reading import Question
from ipo_tui.ui.dialogs.shipping import OutputDialog, PredictionsDialog
from ipo_tui.ui.dialogs.thresholds import ThresholdsDialog
from ipo_tui.ui.session import Session

Values = dict[str, str]

_BY_ENDING = [x for x in FORMATS.values() if x.endings and choose_format(Path(f"x{x.endings[0]}")) == x]
_HINTS = {
    "images": "An image, or a folder of images.",
    "sort_into": "If you give a folder, it gets one for each class, and _rest for what is left to a person.",
    "sort_by": "link, or copy.",
    "masks_into": "The folder for masks and overlays.",
    "save_as": "If you give a file, the predictions are also saved there as CSV.",
    "file": "Its ending picks the format:\n"
    + "\n".join(f"{each.endings[0]:7}{each.about}" for each in _BY_ENDING),
    "format": "Leave it empty to go by the file's ending, or give one of:\n"
    + "\n".join(f"{each.name:12}{each.about}" for each in FORMATS.values()),
    "precision": f"For ONNX alone: {' or '.join(PRECISIONS)}. int8 is checked against the run's images.",
}


def thresholds(session: Session) -> None:
    require_classification(session.state)
    session.screen.app.push_screen(ThresholdsDialog(session))


def predict(session: Session) -> None:
    name, segments = session.link.folder.name, session.state.settings.kind == "segmentation"

    def arguments(values: Values) -> Predict:
        images = existing(values["images"].strip(), "an image or a folder of images")
        if (file := _path(values, "save_as")) and (file.is_dir() or not file.parent.is_dir()):
            raise UserError(f"{file} cannot be saved; name a file in a folder that exists.")
        out = str(_path(values, "masks_into") or typed_path(f"{name}-masks")) if segments else None
        folder, how = _path(values, "sort_into"), values.get("sort_by", "").strip().lower()
        if folder and how not in ("link", "copy"):
            raise UserError("Sort by link, or by copy.")
        return Predict(
            (str(images),),
            1,
            not segments,
            str(folder) if folder else None,
            bool(folder and how == "copy"),
            out,
        )

    def start(values: Values) -> None:
        targets = [_path(values, each) for each in ("sort_into", "masks_into", "save_as")]
        _once_free(
            session,
            targets,
            lambda force: PredictionsDialog(session, replace(arguments(values), force=force), targets[-1]),
        )

    own = {"masks_into": f"{name}-masks"} if segments else {"sort_into": "", "sort_by": "link"}
    fields = {"images": "", **own, "save_as": ""}
    session.screen.app.push_screen(FieldsDialog("Predict", fields, start, _HINTS, arguments))


def export(session: Session) -> None:
    name = session.link.folder.name

    def arguments(values: Values, force: bool = False) -> Export:
        if not (file := _path(values, "file")):
            raise UserError("Give the name of the file to write.")
        chosen, precision = choose_format(file, values["format"].strip() or None), values["precision"].strip()
        if chosen.name == "onnx" and precision not in PRECISIONS:
            raise UserError(f"The precision is {' or '.join(PRECISIONS)}.")
        return Export(
            str(file), chosen.name, ExportOptions(force, precision if chosen.name == "onnx" else None)
        )

    def start(values: Values) -> None:
        targets = [_path(values, "file")]
        _once_free(session, targets, lambda force: OutputDialog("Export", session, arguments(values, force)))

    fields = {"file": f"{name}.html", "format": "", "precision": PRECISIONS[0]}
    session.screen.app.push_screen(FieldsDialog("Export", fields, start, _HINTS, arguments))


def _path(values: Values, name: str) -> Path | None:
    return typed_path(text) if (text := values.get(name, "").strip()) else None


def _once_free(session: Session, targets: list[Path | None], dialog: Callable[[bool], OutputDialog]) -> None:
    """Asks before it writes where something is."""
    push = session.screen.app.push_screen
    if taken := [f"{x} exists." for x in targets if x and (any(x.glob("*")) if x.is_dir() else x.exists())]:
        answers = {"y": ("write there all the same", lambda: push(dialog(True)))}
        push(Question("Write there?", "\n".join(taken), answers))
    else:
        push(dialog(False))


HANDLERS: dict[str, Callable[[Session], None]] = {
    "thresholds": thresholds,
    "predict": predict,
    "export": export,
}
