"""A table's numbers, categories and texts as hashed features."""
