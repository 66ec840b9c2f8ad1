"""Streaming principal components."""
