"""Names for the shapes of plain data that cross layers."""

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
# Like Json, but a value at any depth may also be an array.
State: TypeAlias = dict[str, Any]
