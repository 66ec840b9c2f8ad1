"""A wiki's feeds of recent changes."""
