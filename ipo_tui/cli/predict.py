"""`ipo-tui predict`: label new images with a run's result, over all classes."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ipo_tui.cli.output import Reporter, printable
from ipo_tui.cli.predict_masks import write_masks
from ipo_tui.cli.result import load_result
from ipo_tui.cli.streaming import stream_csv, stream_json
from ipo_tui.data.checks import pixel_warnings
from ipo_tui.data.files import find_images
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.export.class_folders import REST, Sorter
from ipo_tui.export.scripts.labels import VERDICTS, verdict
from ipo_tui.prompts.text import one_line
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json

if TYPE_CHECKING:
    from ipo_tui.vision.prediction import Labelled

_COLUMNS = ("path", "label", "confidence", "rank", "probability", "known", "accepted", "verdict")
_SENTENCES = 3  # in a table or CSV; JSON has them all


def main(args: Namespace) -> None:
    if args.json and args.csv:
        raise UserError("Give --json or --csv, not both.")
    if args.copy and not args.sort_into:
        raise UserError("--copy goes with --sort-into FOLDER.")
    state = RunFolder.named(args.run).state()
    paths = find_images(args.paths)
    if state.settings.kind != "segmentation":
        _label(state, paths, args)
        return
    for flag, given in {
        "--top-k": args.top_k > 1,
        "--sort-into": args.sort_into,
        "--explain": args.explain,
    }.items():
        if given:
            raise UserError(
                f"{flag} is for classification; the JSON of a segmentation has every class's share."
            )
    write_masks(state, paths, args)


def _label(state: RunState, paths: Sequence[Path], args: Namespace) -> None:
    if args.out:
        raise UserError("--out takes the masks of a segmentation run; redirect the output to keep labels.")
    labels = [each.label for each in state.classes]
    sorter = args.sort_into and Sorter(args.sort_into, labels, args.copy, args.force)
    if sorter and not (paths := [path for path in paths if not sorter.holds(path)]):
        raise UserError(f"These images are already sorted into {args.sort_into}; give another folder.")
    with Reporter() as reporter:
        result = load_result(state, args, reporter)
        reporter.note(*result.decision.notes)
        found, counts = result.label(paths, args.top_k, args.explain), Counter[str]()
        rows = _rows(found, sorter, counts, reporter)
        if args.json:
            stream_json(rows)
        elif args.csv:
            columns = (*_COLUMNS, "reasons") if args.explain else _COLUMNS
            stream_csv(columns, (cells for row in rows for cells in _csv_rows(row)))
        else:
            _print_table(rows, labels)
        if not counts:
            raise UserError("None of these images could be read.")
        reporter.note(*pixel_warnings(paths, result.embedder.pixel_rule))
        tally = [f"{counts[each]:,} {each}" for each in VERDICTS if counts[each]]
        tally += [f"{skipped:,} skipped"] if (skipped := len(paths) - counts.total()) else []
        reporter.note(f"{counted(len(paths), 'image')}: {', '.join(tally)}.")
        if sorter:
            rest = f"; those not accepted are in {REST}" if counts.total() > counts["accepted"] else ""
            reporter.note(f"{'Copied' if args.copy else 'Linked'} them into {args.sort_into}{rest}.")


def _rows(
    predictions: Iterable["Labelled"], sorter: Sorter | None, counts: Counter[str], reporter: Reporter
) -> Iterator[Json]:
    for each in predictions:
        if each.error:
            reporter.note(f"Skipped: {each.error}")
            continue
        top = [{"label": label, "confidence": share} for label, share in each.top]
        row: Json = {"path": printable(each.path), **top[0], "top": top}
        row |= {"probability": each.probability, "known": each.known, "accepted": each.accepted}
        row["verdict"] = verdict(bool(each.known), bool(each.accepted))
        if said := each.explanation:
            row["runner_up"] = said.top[1][0] if len(said.top) > 1 else None
            row["reasons"] = [asdict(reason) for reason in said.reasons]
        if sorter:
            target = sorter.put(Path(each.path), row["label"] if each.accepted else None)
            row["sorted_to"] = printable(str(target))
        counts[row["verdict"]] += 1
        reporter.clear()
        yield row


def _reasons(row: Json) -> list[str]:
    reasons = sorted(row.get("reasons", ()), key=lambda each: -abs(each["lead"]))
    strongest = [each for each in reasons if each["kind"] == "sentence"][:_SENTENCES]
    strongest += [each for each in reasons if each["kind"] != "sentence"]
    return [
        f"{each['lead']:+.1f} "
        + (f"{each['label']}: “{each['text']}”" if each["kind"] == "sentence" else each["text"])
        + (f", such as {', '.join(map(printable, each['images']))}" if each["images"] else "")
        for each in sorted(strongest, key=lambda each: -each["lead"])
    ]


def _csv_rows(row: Json) -> Iterator[list[object]]:
    """`probability` and the reasons are of the first label alone."""
    for rank, each in enumerate(row["top"], 1):
        trust = [row["probability"] if rank == 1 else None, *(str(row[x]).lower() for x in _COLUMNS[-3:])]
        reasons = f"over {row.get('runner_up')}: {'; '.join(_reasons(row))}" if rank == 1 else None
        yield [
            row["path"],
            each["label"],
            each["confidence"],
            rank,
            *trust,
            *[reasons] * ("reasons" in row),
        ]


def _print_table(rows: Iterable[Json], labels: Sequence[str]) -> None:
    width = max(len(one_line(each)) for each in ("label", *labels))

    def line(confidence: str, label: str, probability: str, verdict: str, path: str) -> None:
        print(
            f"{confidence:>10}  {one_line(label):{width}}  {probability:>11}  {verdict:13}  {one_line(path)}"
        )

    for count, row in enumerate(rows):
        if not count:
            line("confidence", "label", "probability", "verdict", "path")
        line(
            f"{row['confidence']:.3f}", row["label"], f"{row['probability']:.3f}", row["verdict"], row["path"]
        )
        for each in row["top"][1:]:
            line(f"{each['confidence']:.3f}", each["label"], "", "", row["path"])
        if reasons := _reasons(row):
            print(f"{'':12}{one_line(row['label'])} rather than {one_line(row['runner_up'])}:")
            for reason in reasons:
                print(f"{'':14}{one_line(reason)}")
