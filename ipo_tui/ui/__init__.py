"""The terminal app. It reads records and writes commands."""
