"""Masks, and the images that have them."""
