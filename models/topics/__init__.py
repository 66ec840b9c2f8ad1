"""Topics of a growing pile of text."""
