"""LLMs behind a server."""
