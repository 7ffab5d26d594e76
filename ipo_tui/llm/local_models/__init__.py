"""LLMs and captioners that run in this process."""
