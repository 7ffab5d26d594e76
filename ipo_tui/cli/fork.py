"""`ipo-tui fork`: start a new run from a step of another."""

from argparse import Namespace

from ipo_tui.cli.show import print_run
from ipo_tui.run.catalogue import fork_run, through_step
from ipo_tui.run.folder import RunFolder


def main(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    records = folder.records()
    if args.step is not None:
        records = through_step(records, args.step)
    print_run(fork_run(folder.name, records, args.name), args.json)
