"""Files that are translated in the background, by whichever replica has room."""
