"""A run at rest: its settings, records, state and database, and the catalogue of runs."""
