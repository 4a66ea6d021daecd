"""Measurements against peers. docs/performance.md has the commands and the figures."""
