"""Ways to run, share out and stop work. Nothing here knows of translation."""
