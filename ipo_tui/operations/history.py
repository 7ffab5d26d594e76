"""Operations on a run's history: undo, redo, and bringing the fit up to date."""

from ipo_tui.errors import UserError
from ipo_tui.operations.base import Change, Operation
from ipo_tui.operations.context import Changed, Context
from ipo_tui.run.narration import narrate, search_since
from ipo_tui.run.records import Redone, Undone
from ipo_tui.stored import stored


@stored("undo")
class Undo(Change):
    """Takes back the user's last change. The message also names any later work of the search, which stays."""

    def run(self, context: Context) -> Changed:
        if not context.state.undoable:
            raise UserError("There is nothing to undo.")
        event = Undone(context.state.undoable[-1])
        message, since = narrate(event, context.state), search_since(context.state, event.seq)
        return context.record(
            [event], f"{message}. The search's later work stays: {since}" if since else message
        )


@stored("redo")
class Redo(Change):
    def run(self, context: Context) -> Changed:
        if not context.state.redoable:
            raise UserError("There is nothing to redo.")
        event = Redone(context.state.redoable[-1])
        return context.record([event], narrate(event, context.state))


@stored("update")
class Update(Operation[Changed]):
    """Fits the result to the run's present data, and makes its estimate. Each part is recorded when ready."""

    def run(self, context: Context) -> Changed:
        context.update()
        return Changed()
