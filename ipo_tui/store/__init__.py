"""A run's SQLite file, and history files."""
