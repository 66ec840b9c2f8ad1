"""Typed rows: on disk during a run, and in the store between runs."""
