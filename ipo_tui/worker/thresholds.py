"""Sets a run's thresholds, for the command and the API alike."""

from collections.abc import Callable
from dataclasses import replace

from ipo_tui.analysis.coverage import among_known, parse_keep, parse_share, probability_for
from ipo_tui.errors import UserError
from ipo_tui.run.commands import Command, Update
from ipo_tui.run.documents import held_out, require_classification
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.worker.foreground import Driven

Share = str | float | None


def set_thresholds(
    folder: RunFolder,
    send: Callable[[Command], Driven],
    keep: Share = None,
    probability: Share = None,
    for_precision: Share = None,
) -> RunState:
    """Those that are given. The state that it returns has the result's estimate."""
    state = folder.state()
    require_classification(state)
    wanted = state.steering.thresholds
    if keep is not None:
        wanted = replace(wanted, keep=parse_keep(keep, "keep"))
    if probability is not None:
        if for_precision is not None:
            raise UserError("Give a probability or a precision, not both.")
        wanted = replace(wanted, probability=parse_share(probability, "The probability"))
    precision = None if for_precision is None else parse_share(for_precision, "The precision")
    if not state.estimated:
        state = send(Update()).state
    if precision is not None:
        if not held_out(state):
            raise UserError(f"No precision is known: {state.estimate.note}; set the probability itself.")
        assert state.estimated
        groups = {x.path: x.group or x.digest for x in state.selection.train + state.selection.val}
        objects = {groups[each.path]: each for each in among_known(state.estimated.outcomes, wanted.keep)}
        wanted = replace(wanted, probability=probability_for(list(objects.values()), precision))
    return state if wanted == state.steering.thresholds else send(wanted).state
