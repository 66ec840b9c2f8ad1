"""Bot, minor and new, for the edits of a wiki."""
