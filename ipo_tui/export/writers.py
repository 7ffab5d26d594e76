"""Exports a run in any of the formats of `export/formats.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.export.formats import choose_format
from ipo_tui.export.markdown import markdown_report
from ipo_tui.export.source import ExportOptions, ExportSource
from ipo_tui.export.tables import manifest_csv, memory_csv
from ipo_tui.kinds import MASKS, Feature
from ipo_tui.paths import save_export
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.set_file import set_text
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.history_file import history_text
from ipo_tui.run.summary import json_text, result_document, run_summary

STANDARD_OUTPUT = Path("-")
_DEFAULTS = ExportOptions()


@dataclass(frozen=True)
class Exported:
    format: str
    path: str
    warnings: tuple[str, ...]  # of the run, for whoever relies on its result
    notes: tuple[str, ...]  # of the export itself
    text: str | None = None  # the export, if the path was `STANDARD_OUTPUT`


def export_run(
    folder: RunFolder,
    path: Path,
    format: str | None = None,
    options: ExportOptions = _DEFAULTS,
    progress: Progress = silent,
) -> Exported:
    """Writes the run to `path`, in `format` or else in the format of the path's ending.

    With the path `-`, nothing is written, and the result holds the text.
    """
    chosen = choose_format(path, format)
    if options.precision and chosen.name != "onnx":
        raise UserError(f"--precision is for an ONNX file, and this export is {chosen.name}; leave it out.")
    piped = path == STANDARD_OUTPUT
    if piped and chosen.has_model:
        raise UserError(f"The {chosen.name} export is several files; give a folder or a file's name.")
    records = folder.records()
    state = fold(records)
    summary = run_summary(folder.name, folder.status(state), state)
    source = ExportSource(folder.name, records, state, summary, options, progress)
    warnings = () if chosen.name == "history" else tuple(summary["warnings"])
    if piped:
        return Exported(chosen.name, str(path), warnings, (), _TEXT_WRITERS[chosen.name](source))
    notes: tuple[str, ...] = ()
    try:
        source.require_free(path)
        if chosen.has_model:
            notes = _MODEL_WRITERS[chosen.name](source, path)
        else:
            save_export(path, _TEXT_WRITERS[chosen.name](source).encode())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    return Exported(chosen.name, str(path), warnings, notes)


def _manifest(source: ExportSource) -> str:
    source.state.kind.require(Feature.MANIFEST)
    return manifest_csv(source.state, source.progress)


# These three import their modules when they are called, since jinja2, torch and onnx are slow to load.
def _html(source: ExportSource) -> str:
    from ipo_tui.export.html.report import html_report

    return html_report(source)


def _classifier(source: ExportSource, folder: Path) -> tuple[str, ...]:
    # No model library gives patch embeddings, so a segmenter takes its image tower along as ONNX.
    if source.state.kind is MASKS:
        from ipo_tui.export.onnx import onnx_folder

        return onnx_folder(source, folder)
    from ipo_tui.export.classifier import classifier_folder

    return classifier_folder(source, folder)


def _onnx(source: ExportSource, path: Path) -> tuple[str, ...]:
    from ipo_tui.export.onnx import onnx_file

    return onnx_file(source, path)


# By the format's name. A text writer returns the text. A model writer writes its files, and returns notes.
_TEXT_WRITERS: dict[str, Callable[[ExportSource], str]] = {
    "history": lambda source: history_text(source.name, source.records),
    "json": lambda source: json_text(result_document(source.summary)),
    "csv": lambda source: memory_csv(source.state),
    "markdown": lambda source: markdown_report(source.name, source.state),
    "html": _html,
    "prompts": lambda source: set_text(source.result, source.state.classes),
    "manifest": _manifest,
}
_MODEL_WRITERS = {"classifier": _classifier, "onnx": _onnx}
