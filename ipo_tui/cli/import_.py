"""`ipo-tui import`: add the run in a history file."""

from argparse import Namespace

from ipo_tui.cli.show import print_run
from ipo_tui.runs.catalogue import import_run


def main(args: Namespace) -> None:
    print_run(import_run(args.file, args.name), args.json)
