"""Everything that a user can do to a run. `base.py` says how to write an operation."""

from ipo_tui.operations import analyses, arrays, data, deployment, history, prompts, search

__all__ = ["analyses", "arrays", "data", "deployment", "history", "prompts", "search"]
