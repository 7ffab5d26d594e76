"""The process that owns a run's models and serves its commands."""
