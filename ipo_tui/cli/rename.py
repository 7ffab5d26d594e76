"""`ipo-tui rename`: give a run another name."""

from argparse import Namespace

from ipo_tui.cli.output import print_json, say
from ipo_tui.run.catalogue import rename_run
from ipo_tui.run.folder import RunFolder


def main(args: Namespace) -> None:
    folder = rename_run(RunFolder.named(args.run), args.name)
    if args.json:
        print_json({"name": folder.name, "was": args.run})
    else:
        say(f"{args.run} is now {folder.name}.")
