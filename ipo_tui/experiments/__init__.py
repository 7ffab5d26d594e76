"""Sweeps, baselines and downloads of the paper's data sets."""
