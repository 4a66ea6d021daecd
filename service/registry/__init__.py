"""Which models there are, which of them serves a pair, and whether it is loaded."""
