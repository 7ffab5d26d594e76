"""A run's result in forms that other programs read."""
