"""Commands that put a run's result to use: `predict`, `threshold` and `export`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from ipo_tui.analysis.coverage import Coverage, by_class, curve
from ipo_tui.api import Run, predict_together
from ipo_tui.cli.flags import given
from ipo_tui.cli.output import Reporter, opened, print_json, print_table, say, stream_json
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.export.class_folders import REST
from ipo_tui.export.predictions import (
    Predicted,
    csv_lines,
    joint_csv_lines,
    joint_document,
    prediction_document,
    printable,
    reason_lines,
)
from ipo_tui.export.scripts.labels import VERDICTS
from ipo_tui.export.source import ExportOptions
from ipo_tui.kinds import LABELS, MASKS, TAGS
from ipo_tui.operations.deployment import Export, Predict, SetThresholds
from ipo_tui.paths import runs_folder
from ipo_tui.prompts.figures import estimate_sentence, percent
from ipo_tui.prompts.text import one_line
from ipo_tui.run.documents import (
    coverage_notes,
    coverage_summary,
    held_out,
    precision_text,
    tag_rows,
    thresholds_text,
)
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState


def predict(args: Namespace) -> None:
    if args.json and args.csv:
        raise UserError("Give --json or --csv, not both.")
    if (
        "," in args.run and not RunFolder(runs_folder() / args.run).database.exists()
    ):  # a name may hold a comma
        _predict_together(args, [name.strip() for name in args.run.split(",")])
        return
    with Reporter() as reporter:
        run, counts = Run(args.run, progress=reporter, note=reporter.note), Counter[str | None]()
        state = run.state
        labels, segments = [each.label for each in state.classes], state.kind is MASKS
        out = args.out or (f"{args.run}-masks" if segments else None)
        operation = Predict(
            args.paths, args.top_k, args.explain, args.sort_into, args.copy, out, args.force, given(args)
        )

        def readable() -> Iterator[Predicted]:
            for each in run.do(operation):
                counts["skipped" if each.error else each.verdict] += 1
                if not each.error:
                    reporter.clear()
                    yield each

        if args.json:
            stream_json(map(prediction_document, readable()))
        elif args.csv:
            sys.stdout.writelines(csv_lines(readable()))
        else:
            {LABELS: _print_labels, TAGS: _print_tagged, MASKS: _print_masks}[state.kind](readable(), labels)
        if segments:
            reporter.note(f"Wrote masks/, overlays/ and classes.txt in {out}.")
            return
        tally = [f"{counts[each]:,} {each}" for each in (*VERDICTS, "skipped") if counts[each]]
        reporter.note(f"{counted(counts.total(), 'image')}: {', '.join(tally)}.")
        if args.sort_into:
            left = counts.total() - counts["accepted"] - counts["skipped"]
            rest = f"; those not accepted are in {REST}" if left else ""
            reporter.note(f"{'Copied' if args.copy else 'Linked'} them into {args.sort_into}{rest}.")


def _predict_together(args: Namespace, names: Sequence[str]) -> None:
    if args.sort_into or args.out:
        raise UserError("--sort-into and --out take a single run.")
    if not args.json and (args.explain or args.top_k > 1):
        raise UserError("With several runs, --explain and --top-k need --json.")
    with Reporter() as reporter:
        note = cache(reporter.note)  # each run names the same unreadable files
        runs = [Run(name, progress=reporter, note=note) for name in names]
        operation = Predict(args.paths, args.top_k, args.explain, copy=args.copy, overrides=given(args))
        found = predict_together(runs, operation)

        def readable() -> Iterator[dict[str, Predicted]]:
            for row in found:
                if not any(each.error for each in row):
                    reporter.clear()
                    yield dict(zip(names, row, strict=True))

        if args.json:
            stream_json(map(joint_document, readable()))
        elif args.csv:
            sys.stdout.writelines(joint_csv_lines(readable()))
        else:
            _print_together(readable(), runs)


def _print_together(rows: Iterable[dict[str, Predicted]], runs: Sequence[Run]) -> None:
    widths = [
        max(len(run.name), *(len(f"0.000 {x.label} (none of these)") for x in run.state.classes))
        for run in runs
    ]

    def line(cells: Iterable[str], path: str) -> None:
        padded = (one_line(cell).ljust(width) for cell, width in zip(cells, widths, strict=True))
        print(*padded, one_line(printable(path)), sep="  ")

    for count, row in enumerate(rows):
        if not count:
            line(row, "path")
        cells = (
            f"{x.probability:.3f} {x.top[0][0]}" + ("" if x.accepted else f" ({x.verdict})")
            for x in row.values()
        )
        line(cells, row[runs[0].name].path)


def _print_labels(predictions: Iterable[Predicted], labels: Sequence[str]) -> None:
    width = max(len(one_line(each)) for each in ("label", *labels))

    def line(confidence: str, label: str, probability: str, verdict: str, path: str) -> None:
        path = one_line(printable(path))
        print(f"{confidence:>10}  {one_line(label):{width}}  {probability:>11}  {verdict:13}  {path}")

    for count, each in enumerate(predictions):
        if not count:
            line("confidence", "label", "probability", "verdict", "path")
        (label, confidence), *others = each.top
        line(f"{confidence:.3f}", label, f"{each.probability:.3f}", each.verdict or "", each.path)
        for other, share in others:
            line(f"{share:.3f}", other, "", "", each.path)
        if reasons := reason_lines(each):
            print(f"{'':12}{one_line(label)} rather than {one_line(each.runner_up or '')}:")
            for reason in reasons:
                print(f"{'':14}{one_line(reason)}")


def _print_masks(predictions: Iterable[Predicted], labels: Sequence[str]) -> None:
    width = max(len(one_line(each)) for each in ("largest class", *labels))
    for count, row in enumerate(map(prediction_document, predictions)):
        if not count:
            print(f"area  {'largest class':{width}}  mask")
        print(
            f"{row['shares'][row['label']]:4.0%}  {one_line(row['label']):{width}}  {one_line(row['mask'])}"
        )


def threshold(args: Namespace) -> None:
    with opened(args) as run:
        run.do(SetThresholds(args.keep, args.probability, args.for_precision))
    state = run.state
    if args.json:
        print_json(coverage_summary(state))
        return
    if state.kind is TAGS:
        _print_tags(state)
        return
    say(thresholds_text(state.steering.thresholds))
    if held_out(state):
        _print_coverage(state)
    say("\n".join(["", *coverage_notes(state)]))


def _print_tags(state: RunState) -> None:
    say(thresholds_text(state.steering.thresholds).splitlines()[0])
    say("A tag is present from its threshold on, which is that of its best F1 unless you set it (*).\n")
    rows = (
        (
            f"{'*' if each['by_hand'] else ''}{each['threshold']:.2f}",
            *(percent(each[key]) for key in ("precision", "recall", "average_precision")),
            f"{each['images']:,}",
            each["label"],
        )
        for each in tag_rows(state)
    )
    print_table(("threshold", "precision", "recall", "AP", "images", "tag"), rows, numeric=5)
    say(f"\n{estimate_sentence(state.estimate, state.settings.metric)}")


def _print_tagged(predictions: Iterable[Predicted], labels: Sequence[str]) -> None:
    for each in predictions:
        assert each.tags is not None and each.probabilities
        tags = ", ".join(f"{tag} {each.probabilities[tag]:.2f}" for tag in each.tags) or "no tag"
        print(one_line(f"{printable(each.path)}: {tags}" + ("" if each.known else f" ({each.verdict})")))
        for reason in reason_lines(each):
            print(f"    {one_line(reason)}")


def _print_coverage(state: RunState) -> None:
    outcomes, present, base = held_out(state), state.steering.thresholds.probability, state.base_classes
    say()
    rows = (
        (f"{each.probability:g}", *_coverage_cells(each), "← now" if each.probability == present else "")
        for each in curve(outcomes, present)
    )
    print_table(("probability", "coverage", "precision (95%)", ""), rows, numeric=3)
    say()
    classes = zip(base, by_class(outcomes, len(base), present), strict=True)
    rows = ((f"{each.images:,}", *_coverage_cells(each), name.label) for name, each in classes)
    print_table(("images", "coverage", "precision (95%)", "class"), rows, numeric=3)


def _coverage_cells(coverage: Coverage) -> tuple[str, str]:
    return percent(coverage.coverage), precision_text(coverage)


def export(args: Namespace) -> None:
    options = ExportOptions(args.force, args.precision, args.model, args.device)
    with opened(args) as run:
        done = run.do(Export(args.file, args.format, options))
    reporter = Reporter()
    reporter.note(*(f"Warning: {each}" for each in done.warnings), *done.notes)
    if done.text is not None:
        sys.stdout.write(done.text)
    elif args.json:
        print_json({"name": run.name, "format": done.format, "path": done.path, "notes": done.notes})
    else:
        reporter.note(f"Wrote {done.path} ({done.format}).")
