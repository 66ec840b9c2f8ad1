"""Principal components of a growing table."""
