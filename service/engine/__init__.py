"""Continuous batching, in a process of its own. Nothing here imports FastAPI or pydantic."""
