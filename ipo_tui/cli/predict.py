"""`ipo-tui predict`: label new images with a run's result, over all classes."""

import os
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from ipo_tui.cli.flags import flagged
from ipo_tui.cli.output import Reporter, print_json, print_table
from ipo_tui.datasets.files import find_images
from ipo_tui.errors import UserError
from ipo_tui.exports.tables import csv_text
from ipo_tui.history.state import RunState
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.runs.folder import RunFolder
from ipo_tui.worker.scoring import load_model

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def main(args: Namespace) -> None:
    if args.json and args.csv:
        raise UserError("Give --json or --csv, not both.")
    state = RunFolder.named(args.run).state()
    paths = find_images(args.paths)
    with Reporter() as reporter:
        embedder, result = load_classifier(state, args, reporter)
        from ipo_tui.vision.prediction import predict

        predictions = predict(embedder, state.classes, result, paths, args.top_k)
        reporter.note(*(f"Skipped: {each.error}" for each in predictions if each.error))
    labelled = [each for each in predictions if each.top]
    if not labelled:
        raise UserError("None of these images could be read.")
    rows = [(each.path, rank, *pair) for each in labelled for rank, pair in enumerate(each.top, 1)]
    if args.json:
        tops = [[{"label": label, "confidence": p} for label, p in each.top] for each in labelled]
        print_json(
            [
                {"path": _printable(each.path), **top[0], "top": top}
                for each, top in zip(labelled, tops, strict=True)
            ]
        )
    elif args.csv:
        sys.stdout.write(
            csv_text(("path", "label", "confidence", "rank"), ((p, c, q, r) for p, r, c, q in rows))
        )
    else:
        print_table(("confidence", "label", "path"), ((f"{q:.3f}", c, p) for p, _, c, q in rows), numeric=1)


def _printable(path: str) -> str:
    """JSON has no way to write a byte of a file's name that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def load_classifier(state: RunState, args: Namespace, reporter: Reporter) -> "tuple[Embedder, PromptSet]":
    if state.result is None or state.context is None:
        raise UserError(f"The run {args.run!r} has scored nothing yet; resume it first.")
    embedder = load_model(flagged(state.settings, args), reporter)
    reporter.note(*embedder.notices)
    if embedder.facts.weights != state.context.facts.weights:
        reporter.note(f"The weights of {state.settings.model} are not those that this run was scored with.")
    return embedder, state.result
