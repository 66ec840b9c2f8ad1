"""Streaming K-means."""
