"""The released import path of `ipo_tui.waiting`."""

from ipo_tui.waiting import as_finished, wait_for

__all__ = ["as_finished", "wait_for"]
