"""K-means clusters of a growing table."""
