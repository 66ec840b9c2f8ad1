"""The store: tables, migrations and the format of a model's state."""

from .store import Head, NewVersion, Store

__all__ = ["Head", "NewVersion", "Store"]
