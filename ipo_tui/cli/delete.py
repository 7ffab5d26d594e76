"""`ipo-tui delete`: remove runs for good."""

import sys
from argparse import Namespace

from ipo_tui.cli.output import print_json, say
from ipo_tui.errors import UserError
from ipo_tui.run.catalogue import delete_runs
from ipo_tui.run.folder import RunFolder


def main(args: Namespace) -> None:
    folders = [RunFolder.named(name) for name in dict.fromkeys(args.runs)]
    names = [folder.name for folder in folders]
    if sys.stdin.isatty() and not args.yes:
        print(f"Delete {', '.join(names)} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was deleted.")
    delete_runs(*folders)
    if args.json:
        print_json({"deleted": names})
    else:
        say(f"Deleted {', '.join(names)}.")
