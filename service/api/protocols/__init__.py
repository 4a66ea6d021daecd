"""A file for each protocol."""
