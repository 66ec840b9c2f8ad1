"""What a table's columns hold, and their cells as typed values."""
