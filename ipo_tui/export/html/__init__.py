"""A run as one HTML file, for a colleague who does not know the tool."""
