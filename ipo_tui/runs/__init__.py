"""Runs as folders: create, find and talk to them."""
