"""Errors and the few types that every layer shares."""
