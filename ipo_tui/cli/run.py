"""`ipo-tui run`: start a run."""

import shutil
from argparse import Namespace
from dataclasses import replace

from ipo_tui.cli.flags import flagged, given
from ipo_tui.cli.home import require_terminal
from ipo_tui.cli.output import Reporter
from ipo_tui.errors import UserError
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.creation import checked, create_run, select_for
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.options import default_settings, refuse_without_effect, with_departures
from ipo_tui.run.state import RunState
from ipo_tui.settings import Settings


def main(args: Namespace) -> int:
    source = RunFolder.named(args.source) if args.source else None
    settings = flagged(_inherited(source.state()) if source else default_settings(), args)
    refuse_without_effect(settings, given(args))
    return start(settings, args, source)


def _inherited(state: RunState) -> Settings:
    """The precision and the LLM are those asked for, since `auto` may mean another on this device."""
    asked = state.created.settings
    return replace(state.settings, precision=asked.precision, llm=(state.steering.tuned or asked).llm)


def start(settings: Settings, args: Namespace, source: RunFolder | None = None, go: bool = False) -> int:
    headless = args.headless or args.json
    settings, preset = checked(settings), bool(args.preset)
    if args.name is not None:
        check_name(args.name)
    if not headless:
        require_terminal("add --headless")
        from ipo_tui.ui.app import IpoApp
        from ipo_tui.ui.screens.setup import SetupScreen

        return IpoApp(lambda: SetupScreen(settings, args.name, source, go, preset=preset)).launch()

    from ipo_tui.cli.resume import run_headless
    from ipo_tui.data.summary import summarize

    with Reporter() as reporter:
        selection = select_for(settings, source, reporter)
        selection = with_departures(selection, settings) if preset else selection
        reporter.note(*summarize(selection))
    folder = create_run(settings, selection, args.name, source)
    try:
        return run_headless(folder, args.json)
    except UserError:
        if folder.state().context is None:  # it holds nothing yet, and its name is wanted for the next try
            shutil.rmtree(folder.path)
        raise
