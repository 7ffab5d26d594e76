"""Prompt sets, their scores, and the protocols that the other packages share."""
