"""A file for each version of the schema. One that is released never changes."""
