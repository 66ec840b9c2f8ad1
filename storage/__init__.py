"""The store: tables, migrations and the format of a model's state."""

from .store import Store

__all__ = ["Store"]
