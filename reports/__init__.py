"""Versions as people see them: in the terminal, and as artifacts with charts."""
