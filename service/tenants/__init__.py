"""Whose a request is, and what it may take: keys, limits, rates and usage."""
