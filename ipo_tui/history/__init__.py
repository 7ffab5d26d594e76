"""Records, commands and the fold that turns records into a run's state."""
