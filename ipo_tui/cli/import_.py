"""`ipo-tui import`: add the run in a history file."""

import shlex
from argparse import Namespace

from ipo_tui.cli.output import Reporter
from ipo_tui.cli.show import print_run
from ipo_tui.run.catalogue import import_run
from ipo_tui.settings import is_service


def main(args: Namespace) -> None:
    folder = import_run(args.file, args.name)
    state = folder.state()
    if is_service(state.created.settings.llm) or any(is_service(step.asked.llm) for step in state.steps):
        command = shlex.join(["ipo-tui", "resume", folder.name, "--llm"])
        Reporter().note(f"This run used a service. It calls none until you name one: {command} …")
    print_run(folder, args.json)
