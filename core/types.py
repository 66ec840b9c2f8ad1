"""Names for the shapes of plain data that cross layers."""

from typing import Any

type Json = dict[str, Any]
# Like Json, but a value at any depth may also be an array.
type State = dict[str, Any]
