"""XLIFF, and the resources of Android, Apple, Flutter and Java programs."""
