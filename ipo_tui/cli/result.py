"""A run's result with its model, for the commands that use it on other images."""

from argparse import Namespace

from ipo_tui.cli.flags import flagged
from ipo_tui.cli.output import Reporter
from ipo_tui.errors import UserError
from ipo_tui.run.state import RunState
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import load_model, model_notices


def load_result(state: RunState, args: Namespace, reporter: Reporter) -> Result:
    if state.result is None or state.context is None:
        raise UserError(f"The run {args.run!r} has scored nothing yet; resume it first.")
    embedder = load_model(flagged(state.settings, args), reporter)
    result = Result.to_ship(embedder, state)
    reporter.note(*model_notices(embedder, state))
    return result
