"""`ipo-tui pause`: pause a run, wherever it is running."""

from argparse import Namespace

from ipo_tui.cli.show import print_run
from ipo_tui.run.commands import Pause
from ipo_tui.run.folder import RunFolder
from ipo_tui.worker.foreground import drive


def main(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    drive(folder, [Pause()])
    print_run(folder, args.json)
