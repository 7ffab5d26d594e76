"""`ipo-tui replay`: watch a run or a history file, with no model, key or data."""

from argparse import Namespace
from pathlib import Path

from ipo_tui.cli.home import require_terminal
from ipo_tui.run.creation import read_recording
from ipo_tui.run.folder import NAME, RunFolder
from ipo_tui.run.history_file import read_history


def main(args: Namespace) -> int:
    source = args.source
    if source is None:
        name, records = read_recording()
    elif Path(source).is_file() or source.endswith(".jsonl") or not NAME.fullmatch(source):
        name, records = read_history(Path(source))
    else:
        name, records = source, RunFolder.named(source).records()
    require_terminal("use `ipo-tui show`")
    from ipo_tui.ui.app import IpoApp
    from ipo_tui.ui.screens.replay import ReplayScreen

    return IpoApp(lambda: ReplayScreen(name, records)).launch()
