"""Prompt sets, scores and the protocols that the other layers meet at."""
