"""The way of a request: admit, parse, route, split, translate, write. Start at pipeline.py."""
