"""The parts of the run screen. Each draws itself from a run's state."""
