"""Frozen vision-language models, their caches and scorers."""
