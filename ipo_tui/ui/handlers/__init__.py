"""What the keys of a live run do, by subject."""
