"""Everything that a user can do to a run. `base.py` says how to write an operation."""

from ipo_tui.operations import analyses, data, deployment, history, prompts, search

__all__ = ["analyses", "data", "deployment", "history", "prompts", "search"]
