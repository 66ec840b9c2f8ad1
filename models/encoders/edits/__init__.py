"""Wiki edits as hashed features."""
