"""Which images are for training and which for testing, and which classes are novel."""
