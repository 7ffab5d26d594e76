"""Exports a run, in any of the formats of `exports/formats.py`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from ipo_tui.errors import UserError
from ipo_tui.export.formats import choose_format
from ipo_tui.export.markdown import markdown_report
from ipo_tui.export.source import ExportOptions, Source
from ipo_tui.export.tables import manifest_csv, memory_csv
from ipo_tui.paths import save_export
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.set_file import set_text
from ipo_tui.run.fold import fold
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.history_file import history_text
from ipo_tui.run.options import with_options
from ipo_tui.run.summary import json_text, result_document, run_summary
from ipo_tui.settings import Settings

STANDARD_OUTPUT = Path("-")
_DEFAULTS = ExportOptions()


@dataclass(frozen=True)
class Exported:
    format: str
    path: Path
    warnings: tuple[str, ...]  # of the run, for whoever relies on its result
    notes: tuple[str, ...]  # of the export itself


def export_run(
    folder: RunFolder,
    path: Path,
    format: str | None = None,
    options: ExportOptions = _DEFAULTS,
    progress: Progress = silent,
) -> Exported:
    """Without `format`, the path's ending chooses it."""
    chosen = choose_format(path, format)
    if options.precision and chosen.name != "onnx":
        raise UserError(f"--precision is for an ONNX file, and this export is {chosen.name}; leave it out.")
    piped = path == STANDARD_OUTPUT
    if piped and chosen.has_model:
        raise UserError(f"The {chosen.name} export is several files; give a folder or a file's name.")
    records = folder.records()
    state = fold(records)
    summary = run_summary(folder.name, folder.status(state), state)
    source = Source(folder.name, records, state, summary, options, progress)
    writer, notes = resolve_name(f"ipo_tui.{chosen.writer}"), ()
    if piped:
        sys.stdout.write(writer(source))
    else:
        try:
            require_free(path, options)
            if chosen.has_model:
                notes = writer(source, path)
            else:
                save_export(path, writer(source).encode())
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    warnings = () if chosen.name == "history" else tuple(summary["warnings"])
    return Exported(chosen.name, path, warnings, notes)


def settings_for(source: Source) -> Settings:
    """The run's, with the model and device that the export was given."""
    given = {name: value for name in ("model", "device") if (value := getattr(source.options, name))}
    return with_options(source.state.settings, given)


def require_free(path: Path, options: ExportOptions) -> None:
    taken = any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size
    if taken and not options.force:
        raise UserError(f"{path} exists; give another name, or --force to overwrite it.")


def history(source: Source) -> str:
    return history_text(source.name, source.records)


def result_json(source: Source) -> str:
    return json_text(result_document(source.summary))


def scored_prompts(source: Source) -> str:
    return memory_csv(source.state)


def markdown(source: Source) -> str:
    return markdown_report(source.name, source.state)


def prompts(source: Source) -> str:
    return set_text(source.result, source.state.classes)


def manifest(source: Source) -> str:
    if source.state.settings.kind == "segmentation":
        raise UserError("A manifest has one label an image, and this run has masks; choose another format.")
    return manifest_csv(source.state, source.progress)
