"""Prompt sets as classifiers and segmenters."""
