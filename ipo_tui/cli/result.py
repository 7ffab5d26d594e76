"""A run's result with its model, for the commands that use it on other images."""

from argparse import Namespace
from typing import TYPE_CHECKING

from ipo_tui.cli.flags import flagged
from ipo_tui.cli.output import Reporter
from ipo_tui.errors import UserError
from ipo_tui.exports.summary import unfinished_notes
from ipo_tui.history.state import RunState
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.worker.scoring import load_model, model_notices

if TYPE_CHECKING:
    from ipo_tui.vision.embedder import Embedder


def load_classifier(state: RunState, args: Namespace, reporter: Reporter) -> "tuple[Embedder, PromptSet]":
    if state.result is None or state.context is None:
        raise UserError(f"The run {args.run!r} has scored nothing yet; resume it first.")
    embedder = load_model(flagged(state.settings, args), reporter)
    reporter.note(*model_notices(embedder, state), *unfinished_notes(state))
    return embedder, state.result
