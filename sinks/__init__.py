"""The files and SQL tables that take predictions."""
