"""Requests and results: the same classes for HTTP, the command line and Python."""
