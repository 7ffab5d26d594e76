"""Whole screens. A screen only composes its panes."""
