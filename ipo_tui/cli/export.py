"""`ipo-tui export`: a run's history, or its result in a form that other programs read."""

import sys
from argparse import Namespace
from pathlib import Path

from ipo_tui.cli.output import Reporter, print_json
from ipo_tui.errors import UserError
from ipo_tui.exports.report import markdown_report
from ipo_tui.exports.sentences import fit_lines, shortcut_warnings
from ipo_tui.exports.summary import json_text, result_document, run_summary
from ipo_tui.exports.tables import memory_csv
from ipo_tui.history.fold import fold
from ipo_tui.history.state import RunState
from ipo_tui.runs.folder import RunFolder
from ipo_tui.saving import save_export
from ipo_tui.store.history_file import history_text
from ipo_tui.vision.specs import absolute_model

_BY_ENDING = {".json": "json", ".csv": "csv", ".md": "markdown"}


def main(args: Namespace) -> None:
    folder, path = RunFolder.named(args.run), args.file
    form = args.format or _BY_ENDING.get(path.suffix.lower(), "history")
    records = folder.records()
    state = fold(records)
    piped = path == Path("-")
    if piped and form == "classifier":
        raise UserError("A classifier is two files; give a folder for them.")
    if form == "classifier" and state.settings.kind == "segmentation":
        raise UserError(
            "A segmentation run has no classifier; `predict` writes masks, and JSON has its prompts."
        )
    taken = any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size
    if taken and not piped and not args.force:
        raise UserError(f"{path} exists; give another name, or --force to overwrite it.")
    summary = run_summary(folder.name, folder.status(state), state)
    texts = {
        "history": lambda: history_text(folder.name, records),
        "json": lambda: json_text(result_document(summary)),
        "csv": lambda: memory_csv(state),
        "markdown": lambda: markdown_report(folder.name, state),
    }
    if form != "history":
        Reporter().note(*(f"Warning: {each}" for each in summary["warnings"]))
    if piped:
        sys.stdout.write(texts[form]())
        return
    try:
        if form == "classifier":
            _write_classifier(state, args)
        else:
            save_export(path, texts[form]().encode())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    if args.json:
        print_json({"name": folder.name, "format": form, "path": str(path)})
    else:
        Reporter().note(f"Wrote {path} ({form}).")


def _write_classifier(state: RunState, args: Namespace) -> None:
    from ipo_tui.cli.result import load_classifier
    from ipo_tui.exports.classifier import write_classifier
    from ipo_tui.worker.scoring import reference_of

    args.file.mkdir(exist_ok=True)
    with Reporter() as reporter:
        embedder, result = load_classifier(state, args, reporter)
        from ipo_tui.vision.scorers.classification import class_embeddings, classifier_of

        if result.centring:
            reference = reference_of(embedder, state)
            sets = {"class": result} | ({"words_only": result.words_only} if result.residual else {})
            tensors = {
                f"{name}_{part}": tensor
                for name, each in sets.items()
                for part, tensor in classifier_of(embedder, state.classes, each, reference)._asdict().items()
            }
        else:
            tensors = {"class_embeddings": class_embeddings(embedder, state.classes, result)}
    write_classifier(
        args.file,
        model=absolute_model(args.model) if args.model else state.settings.model,
        facts=embedder.facts,
        fit=state.settings.fit,
        logit_scale=embedder.logit_scale,
        classes=state.classes,
        prompt_set=result,
        embeddings={name: each.float().cpu().numpy() for name, each in tensors.items()},
        notes=[*fit_lines(state, state.best), *shortcut_warnings(state)] if state.best else [],
    )
