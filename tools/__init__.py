"""Scripts for working on Dragoman. They are not installed with it."""
