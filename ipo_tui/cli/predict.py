"""`ipo-tui predict`: label new images with a run's result, over all classes."""

import sys
from argparse import Namespace

from ipo_tui.cli.output import Reporter, print_json, print_table, printable
from ipo_tui.cli.predict_masks import write_masks
from ipo_tui.cli.result import load_classifier
from ipo_tui.datasets.files import find_images
from ipo_tui.errors import UserError
from ipo_tui.exports.tables import csv_text
from ipo_tui.runs.folder import RunFolder
from ipo_tui.worker.scoring import reference_of


def main(args: Namespace) -> None:
    if args.json and args.csv:
        raise UserError("Give --json or --csv, not both.")
    state = RunFolder.named(args.run).state()
    paths = find_images(args.paths)
    if state.settings.kind == "segmentation":
        if args.top_k > 1:
            raise UserError(
                "--top-k is for classification; the JSON of a segmentation has every class's share."
            )
        write_masks(state, paths, args)
        return
    if args.out:
        raise UserError("--out takes the masks of a segmentation run; redirect the output to keep labels.")
    with Reporter() as reporter:
        embedder, result = load_classifier(state, args, reporter)
        from ipo_tui.vision.scorers.prediction import predict

        predictions = predict(
            embedder, state.classes, result, paths, args.top_k, reference_of(embedder, state)
        )
        reporter.note(*(f"Skipped: {each.error}" for each in predictions if each.error))
    labelled = [each for each in predictions if each.top]
    if not labelled:
        raise UserError("None of these images could be read.")
    rows = [(each.path, rank, *pair) for each in labelled for rank, pair in enumerate(each.top, 1)]
    if args.json:
        tops = [[{"label": label, "confidence": p} for label, p in each.top] for each in labelled]
        print_json(
            [
                {"path": printable(each.path), **top[0], "top": top}
                for each, top in zip(labelled, tops, strict=True)
            ]
        )
    elif args.csv:
        sys.stdout.write(
            csv_text(("path", "label", "confidence", "rank"), ((p, c, q, r) for p, r, c, q in rows))
        )
    else:
        print_table(("confidence", "label", "path"), ((f"{q:.3f}", c, p) for p, _, c, q in rows), numeric=1)
