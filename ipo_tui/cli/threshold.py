"""`ipo-tui threshold`: coverage against precision, and what is left for a person."""

from argparse import Namespace

from ipo_tui.analysis.coverage import Coverage, by_class, curve
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.prompts.figures import percent
from ipo_tui.run.commands import Command
from ipo_tui.run.documents import coverage_notes, coverage_summary, held_out, precision_text, thresholds_text
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.worker.foreground import Driven, drive
from ipo_tui.worker.thresholds import set_thresholds


def main(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    with Reporter() as reporter:

        def send(command: Command) -> Driven:
            driven = drive(folder, [command], progress=reporter, note=reporter.note)
            driven.raise_refusal()
            return driven

        state = set_thresholds(folder, send, args.keep, args.probability, args.for_precision)
    if args.json:
        print_json(coverage_summary(state))
        return
    say(thresholds_text(state.steering.thresholds))
    if held_out(state):
        _print_tables(state)
    say("\n".join(["", *coverage_notes(state)]))


def _print_tables(state: RunState) -> None:
    outcomes, present, base = held_out(state), state.steering.thresholds.probability, state.base_classes
    say()
    rows = (
        (f"{each.probability:g}", *_cells(each), "← now" * (each.probability == present))
        for each in curve(outcomes, present)
    )
    print_table(("probability", "coverage", "precision (95%)", ""), rows, numeric=3)
    say()
    classes = zip(base, by_class(outcomes, len(base), present), strict=True)
    rows = ((f"{each.images:,}", *_cells(each), name.label) for name, each in classes)
    print_table(("images", "coverage", "precision (95%)", "class"), rows, numeric=3)


def _cells(coverage: Coverage) -> tuple[str, str]:
    return percent(coverage.coverage), precision_text(coverage)
