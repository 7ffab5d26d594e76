"""Progress from one of Textual's thread workers."""

from collections.abc import Callable

from textual.worker import get_current_worker

from ipo_tui.errors import Cancelled
from ipo_tui.prompts.figures import progress_text
from ipo_tui.prompts.protocols import Progress


def cancellable(show: Callable[[str], None]) -> Progress:
    """Call it in the worker's thread. The work stops at its next report once the worker is cancelled."""
    worker = get_current_worker()

    def progress(doing: str, done: int = 0, total: int = 0, /) -> None:
        if worker.is_cancelled:
            raise Cancelled
        show(progress_text(doing, done, total))

    return progress
