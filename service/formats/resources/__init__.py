"""XLIFF, and the resources of Android, Apple and Java programs."""
