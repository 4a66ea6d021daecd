"""Tables that are read but not translated: glossaries and training pairs."""
