"""`ipo-tui export`: a run's history, or its result in a form that other programs read."""

from argparse import Namespace

from ipo_tui.cli.output import Reporter, print_json
from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import export_run
from ipo_tui.run.folder import RunFolder


def main(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    options = ExportOptions(args.force, args.precision, args.model, args.device)
    with Reporter() as reporter:
        done = export_run(folder, args.file, args.format, options, reporter)
        reporter.note(*(f"Warning: {each}" for each in done.warnings), *done.notes)
    if done.text is not None:
        print(done.text, end="")
    elif args.json:
        print_json({"name": folder.name, "format": done.format, "path": str(done.path), "notes": done.notes})
    else:
        reporter.note(f"Wrote {done.path} ({done.format}).")
